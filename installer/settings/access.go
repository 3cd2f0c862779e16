package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

const apiKey = "api.key"

// keyLike matches the names under which people write an API key: api_key, apiKey, key, token, password.
var keyLike = regexp.MustCompile(`(?i)^api|api[-_. ]?k|keys?$|token$|secret|passw|^auth|bearer`)

// strayKey returns the first unknown entry that may be meant as the API key. Passing it over would leave the API open.
func strayKey(unknown []entry) *lineError {
	for _, e := range unknown {
		if holdsKey(e.key, e.value) {
			return &lineError{
				line: e.line, key: apiKey, cause: fmt.Sprintf("There is no setting %.80q, and it may be meant as the API key.", e.key),
				remedy: `Write a key as "api": {"key": "..."}, or else correct or remove the name.`,
			}
		}
	}
	return nil
}

func holdsKey(name string, value hujson.Value) bool {
	if text, err := scalar(value); err == nil && text == "" {
		return false
	}
	if keyLike.MatchString(name) || resemblesKey(name) {
		return true
	}
	object, isGroup := value.Value.(*hujson.Object)
	return isGroup && slices.ContainsFunc(object.Members, func(m hujson.ObjectMember) bool {
		return resemblesKey(name+nameOf(m)) || holdsKey(nameOf(m), m.Value)
	})
}

// resemblesKey reports whether two slips of the hand could have made a name out of "apikey". Each loses or adds one letter at most.
func resemblesKey(name string) bool {
	const letters, slips = "apikey", 2
	name = strings.NewReplacer(".", "", "_", "", "-", "", " ", "").Replace(strings.ToLower(name))
	lost := 0
	for _, letter := range letters {
		if !strings.ContainsRune(name, letter) {
			lost++
		}
	}
	return lost <= slips && utf8.RuneCountInString(name) <= len(letters)+slips
}

// hidesAccess reports whether a mistake leaves it unknown who may use the API.
func (e *lineError) hidesAccess() bool { return e.key == "" || strings.HasPrefix(e.key, "api.") }
