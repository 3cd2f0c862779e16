package bundle

import (
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Private is what a report must not hold.
type Private struct {
	Secrets []string // keys and prompts
	Names   []string // of the user and the PC, in any case
}

const (
	hiddenSecret = "(hidden)"
	hiddenName   = "(name)"
	// Shorter text is replaced only where it is a whole word, since it is also part of others.
	shortBytes = 6
)

// rule replaces a pattern, and keeps its first and second group around the replacement.
type rule struct {
	pattern *regexp.Regexp
	with    string
}

type scrubber struct {
	secrets *strings.Replacer // one pass, since a long prompt has thousands of spellings
	rules   []rule
}

func (p Private) scrubber() (s scrubber) {
	add := func(pattern, with string) {
		s.rules = append(s.rules, rule{regexp.MustCompile(pattern), "${1}" + with + "${2}"})
	}
	var secrets []string
	known := func(texts []string, with string) {
		var all []string
		for _, text := range texts {
			all = append(all, spellings(text)...)
		}
		slices.SortFunc(all, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
		for _, text := range slices.Compact(all) {
			switch {
			case len(text) < shortBytes:
				for range 2 { // two in a row share the character between them
					add(`(?i)(^|[^a-z0-9\\]|\\[^u]?|\\u[0-9a-f]{4}|%[0-9a-f]{2})`+regexp.QuoteMeta(text)+`($|[^a-z])`, with)
				}
			case with == hiddenSecret:
				secrets = append(secrets, text, with)
			default:
				add(`(?i)`+regexp.QuoteMeta(text), with)
			}
		}
	}
	known(p.Secrets, hiddenSecret)
	s.secrets = strings.NewReplacer(secrets...)
	add(`(?i)(\bbearer +|\b(?:api[-_]?key|token|signature|password)=)[\w.~+/%=-]+`, hiddenSecret)
	add(`()\b(?:hf_|sk-)[\w-]{16,}`, hiddenSecret)
	add(`(://)[^/\s"@]+(@)`, hiddenSecret)
	// Anyone's folder, also in Windows' short form. Its name may have spaces if another folder follows.
	const slash, folder = `(?:[\\/]|%2f|%5c)+`, `[^\\/\s"'%:;,<>|]+`
	known(p.Names, hiddenName)
	add(`(?i)(`+slash+`(?:users|home|media)`+slash+`)(?:`+folder+`(?: `+folder+`){1,3}([\\/])|`+folder+`)`, hiddenName)
	return s
}

// spellings lists text as logs, JSON and addresses write it, escaped up to twice, and the same for its long lines.
func spellings(text string) []string {
	text = strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
	if text == "" {
		return nil
	}
	all := []string{text}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); len(line) >= 2*shortBytes && line != text {
			all = append(all, line)
		}
	}
	for range 2 {
		for _, form := range all {
			inJSON, _ := json.Marshal(form) // a string cannot fail
			for _, quoted := range []string{string(inJSON), strconv.Quote(form), strconv.QuoteToASCII(form)} {
				all = append(all, quoted[1:len(quoted)-1])
			}
		}
		slices.Sort(all)
		all = slices.Compact(all)
	}
	return append(all, url.PathEscape(text), url.QueryEscape(text))
}

func (s scrubber) scrub(text []byte) []byte {
	text = []byte(s.secrets.Replace(string(text)))
	for _, r := range s.rules {
		text = r.pattern.ReplaceAll(text, []byte(r.with))
	}
	return text
}
