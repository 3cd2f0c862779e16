package grammar

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"shale/engine/grammar/internal/regular"
)

// maxPlainLength is the most characters of a plain token.
const maxPlainLength = 16

// plainRanges are the characters that have no meaning within a string of JSON or between tags, and that end no line.
var plainRanges = [][2]rune{{' ', '!'}, {'#', ';'}, {'=', '['}, {']', 0x2027}, {0x202A, firstHigh - 1}, {lastLow + 1, unicode.MaxRune}}

// plainBytes are those with which a plain character begins.
var plainBytes = span(' ', '!').or(span('#', ';')).or(span('=', '[')).or(span(']', 0xFF))

func isPlain(piece string) bool {
	special := func(r rune) bool {
		return !slices.ContainsFunc(plainRanges, func(span [2]rune) bool { return r >= span[0] && r <= span[1] })
	}
	return utf8.ValidString(piece) && utf8.RuneCountInString(piece) <= maxPlainLength && !strings.ContainsFunc(piece, special)
}

// plainRoom returns how many plain characters may follow a state, if it does not matter which they are.
func plainRoom(s *state) (room int, known bool) {
	if !s.first.meets(plainBytes) {
		return 0, true
	}
	switch c := s.cursor.(type) {
	case text:
		return c.set.Room(c.at, plainRanges)
	case capture:
		room, known = plainRoom(c.inner)
		return room, known && room >= maxPlainLength
	case chain:
		room, known = plainRoom(c.head)
		return room, known && (room >= maxPlainLength || endsInQuote(c.head) || !c.tail.first.meets(plainBytes))
	case avoidance:
		room, known = plainRoom(c.inner)
		return room, known && c.tail == ""
	case exception:
		// What is banned of a string is a few others, so an endless one can always go on to differ.
		room, known = plainRoom(c.allowed)
		return room, known && room == regular.Unbounded
	case *choice:
		return choiceRoom(c)
	}
	return 0, false
}

func endsInQuote(s *state) bool {
	t, isText := s.cursor.(text)
	return isText && t.quoted
}

func choiceRoom(c *choice) (most int, known bool) {
	known = true
	for _, option := range c.options {
		room, ok := plainRoom(option)
		if ok && room >= maxPlainLength {
			return room, true
		}
		most = max(most, room)
		known = known && ok
	}
	return most, known
}
