package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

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
	object, isGroup := value.Value.(*hujson.Object)
	return keyLike.MatchString(name) ||
		isGroup && slices.ContainsFunc(object.Members, func(m hujson.ObjectMember) bool { return holdsKey(nameOf(m), m.Value) })
}

// hidesAccess reports whether a mistake leaves it unknown who may use the API.
func (e *lineError) hidesAccess() bool { return e.key == "" || strings.HasPrefix(e.key, "api.") }
