package format

import (
	"strings"
	"unicode/utf8"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// translator turns a grammar.Notation into JSON, a piece at a time.
type translator struct {
	quote string

	within  within
	nesting []byte // the open brackets
	keyNext bool
	last    byte // of a tagged string's text so far
	nested  bool // that text has a tag which opens a string of its own, as in an example of a call
}

type within int

const (
	noString within = iota
	taggedString
	jsonString
)

// next moves past a piece and translates it, unless that takes more text.
func (t *translator) next(l *lookahead) (piece string, ok bool) {
	if l.rest == "" {
		return "", false
	}
	before := *t
	switch t.within {
	case taggedString:
		piece = t.inTags(l)
	case jsonString:
		piece = t.inQuotes(l)
	case noString:
		piece = t.between(l)
	}
	if l.starved {
		*t = before
	}
	return piece, !l.starved
}

func (t *translator) inTags(l *lookahead) string {
	if !l.sees(t.quote) {
		size := 1 + runUntil(l.rest[1:], "<")
		return t.text(l, size)
	}
	ahead := lookahead{rest: l.rest[len(t.quote):], end: l.end}
	ahead.skipGap()
	ends := ahead.sees(",", "}", "]", ":") || ahead.rest == ""
	l.starved = l.starved || ahead.starved
	switch {
	case t.nested:
		t.nested = false
	case ends:
		l.take(t.quote)
		t.within = noString
		return `"`
	default:
		t.nested = strings.IndexByte(":[,", t.last) >= 0
	}
	return t.text(l, len(t.quote))
}

func (t *translator) text(l *lookahead, size int) string {
	text := l.cut(size)
	t.last = text[size-1]
	quoted := jsontree.Quote(text)
	return quoted[1 : len(quoted)-1]
}

func (t *translator) inQuotes(l *lookahead) string {
	switch {
	case l.rest[0] == '"':
		t.within = noString
	case l.rest[0] != '\\':
		return l.cut(runUntil(l.rest, `"\`))
	case len(l.rest) > 1:
		_, size := utf8.DecodeRuneInString(l.rest[1:])
		return l.cut(1 + size)
	default:
		l.starve()
	}
	return l.cut(1)
}

func (t *translator) between(l *lookahead) string {
	b := l.rest[0]
	if strings.IndexByte(spaces, b) >= 0 {
		return l.cut(1)
	}
	isKey := t.keyNext
	t.keyNext = false
	switch {
	case l.take(t.quote):
		t.within, t.last = taggedString, 0
		return `"`
	case b == '"':
		t.within = jsonString
	case b == '{' || b == '[':
		t.nesting = append(t.nesting, b)
		t.keyNext = b == '{'
	case b == '}' || b == ']':
		t.nesting = t.nesting[:max(0, len(t.nesting)-1)]
	case b == ',':
		t.keyNext = len(t.nesting) > 0 && t.nesting[len(t.nesting)-1] == '{'
	case isKey:
		end := strings.IndexAny(l.rest, grammar.KeyEnds)
		if end < 0 {
			l.starve()
			end = len(l.rest)
		}
		if end > 0 {
			return jsontree.Quote(strings.TrimRight(l.cut(end), spaces))
		}
	}
	_, size := utf8.DecodeRuneInString(l.rest)
	return l.cut(size)
}

// runUntil returns how many bytes of text come before the first of some.
func runUntil(text, bytes string) int {
	if i := strings.IndexAny(text, bytes); i >= 0 {
		return i
	}
	return len(text)
}
