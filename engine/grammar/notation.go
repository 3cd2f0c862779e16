package grammar

import (
	"bytes"
	"strings"
	"sync"

	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/schema"
)

// Notation is JSON in which a key needs no quotes, and a string may also stand as it is between two tags.
type Notation struct {
	Quote  string                   // the tag
	ToJSON func(text string) string // translates a whole value
}

// KeyEnds are the characters that a key without quotes cannot hold. Nor can it begin or end with a space.
const KeyEnds = "{}[],:\"<"

var bareKeys = sync.OnceValue(func() Texts {
	type scanner struct{ begun, spaced bool }
	return Scan(scanner{},
		func(s scanner, b byte) (scanner, bool) {
			return scanner{true, b == ' '}, b >= ' ' && strings.IndexByte(KeyEnds, b) < 0 && (s.begun || b != ' ')
		},
		func(s scanner) bool { return s.begun && !s.spaced })
})

// In is the arguments as an object of a notation, with its keys in any order.
func (args *Arguments) In(n Notation) *Rule {
	s := &style{numbers: schema.Spelling(false), notation: &n, quotes: tagSet{n.Quote}}
	return &Rule{func(a *automaton) *state { return a.value(args.held, s) }}
}

// taggedString is a string of a set between a notation's tags, after the first byte of those.
func (s *style) taggedString(a *automaton, set *regular.Set) *state {
	quote := s.notation.Quote
	return a.chain(a.literal(quote[1:]), a.avoid(avoidance{inner: a.bare(set), tags: &s.quotes}), a.literal(quote))
}

// key is a key of a set, and its colon.
func (s *style) key(a *automaton, set *regular.Set) *state {
	key := a.quoted(set)
	if s.notation != nil && set != nil {
		key = a.either(key, a.bare(set.And(a.meter, bareKeys().set)))
	}
	return a.prepend(key, a.literal(":"))
}

// lastKey returns where the key begins that a text ends in, with its colon.
func (s *style) lastKey(text []byte) int {
	text = text[:len(text)-len(":")]
	if text[len(text)-1] == '"' {
		return s.lastValue(text)
	}
	return bytes.LastIndexAny(text, "{,") + 1
}

func (s *style) readKey(a *automaton, text string) string {
	text = strings.TrimSuffix(text, ":")
	switch {
	case text[0] != '"':
		return strings.TrimLeft(text, " \t\n")
	case strings.Contains(text, `\`):
		return s.parse(a, text).Text
	}
	return text[1 : len(text)-1]
}
