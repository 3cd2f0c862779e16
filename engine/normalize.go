package engine

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"shale/engine/chat"
	"shale/engine/gguf"
)

// normalizer prepares a prompt's text as a converted model's own tokenizer would. The zero value changes nothing.
type normalizer struct {
	gguf.TextRules
	markers *regexp.Regexp // nil unless the rules change text
}

func newNormalizer(rules gguf.TextRules, markers []string) (n normalizer, err error) {
	n.TextRules = rules
	if !rules.NFC && len(rules.StripLeft) == 0 && len(rules.StripRight) == 0 {
		return n, nil
	}
	patterns := []string{`[^\s\S]`} // matches nothing, for a model without markers
	for _, marker := range markers {
		if marker != "" {
			patterns = append(patterns, regexp.QuoteMeta(strings.ToValidUTF8(marker, "\uFFFD")))
		}
	}
	if n.markers, err = regexp.Compile(strings.Join(patterns, "|")); err == nil {
		n.markers.Longest()
	}
	return n, err
}

func (n normalizer) apply(pieces []chat.Piece) {
	for i := range pieces {
		pieces[i].Text = n.text(pieces[i].Text)
	}
}

func (n normalizer) text(text string) string {
	if n.markers == nil {
		return text
	}
	return n.normalize(text)
}

// normalize changes only what lies between markers.
func (n normalizer) normalize(text string) string {
	var out strings.Builder
	from, before := 0, ""
	for _, at := range n.markers.FindAllStringIndex(text, -1) {
		marker := text[at[0]:at[1]]
		out.WriteString(n.between(before, text[from:at[0]], marker))
		out.WriteString(marker)
		from, before = at[1], marker
	}
	out.WriteString(n.between(before, text[from:], ""))
	return out.String()
}

func (n normalizer) between(before, text, after string) string {
	if slices.Contains(n.StripRight, before) {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if slices.Contains(n.StripLeft, after) {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	if n.NFC {
		// The Kelvin sign becomes a K, for one, and a user's text must not turn into a marker.
		if composed := norm.NFC.String(text); composed == text || !n.markers.MatchString(composed) {
			return composed
		}
	}
	return text
}
