package regular

import (
	"sort"
	"unicode"
	"unicode/utf8"
)

// Place is how far a string of a Set has been read. The string can be finished from every place.
type Place struct {
	state    int32 // of the automaton
	from, to int32 // in a list, the words that begin with what was read
	length   int32 // what was read: bytes of a word, or characters as far as they matter
}

// Start is the place before the first character.
func (s *Set) Start() Place { return Place{to: int32(len(s.words))} }

// Ends reports whether a string of the set ends at p.
func (s *Set) Ends(p Place) bool {
	if s.dfa == nil {
		return len(s.words[p.from]) == int(p.length)
	}
	return s.dfa.accepts(p.state) && int(p.length) >= s.least
}

// Step moves past a character, if that may come next.
func (s *Set) Step(p Place, r rune) (Place, bool) {
	if s.dfa != nil {
		to, _ := s.dfa.run(p.state, r)
		return s.enter(p, to)
	}
	next := Place{from: s.firstWord(p, r), to: s.firstWord(p, r+1), length: p.length + int32(utf8.RuneLen(r))}
	return next, next.from < next.to
}

func (s *Set) enter(p Place, state int32) (Place, bool) {
	length := int(p.length) + 1
	if s.most == Unbounded {
		length = min(length, s.least)
	}
	return Place{state: state, length: int32(length)}, state != nowhere && s.canEnd(state, length)
}

// letter returns the character at p of a word, or -1 if the word ends there.
func (s *Set) letter(p Place, word int32) rune {
	r, size := utf8.DecodeRuneInString(s.words[word][p.length:])
	if size == 0 {
		return -1
	}
	return r
}

// firstWord returns the first word whose character at p is r or a later one.
func (s *Set) firstWord(p Place, r rune) int32 {
	return p.from + int32(sort.Search(int(p.to-p.from), func(i int) bool { return s.letter(p, p.from+int32(i)) >= r }))
}

// nextLetter returns the first character from r on that a word has at p. Without one, it is past unicode.MaxRune.
func (s *Set) nextLetter(p Place, r rune) rune {
	if word := s.firstWord(p, r); word < p.to {
		return s.letter(p, word)
	}
	return unicode.MaxRune + 1
}

// AllowsAny reports whether any character from first to last may come next.
func (s *Set) AllowsAny(p Place, first, last rune) bool {
	if first > last {
		return false
	}
	if s.dfa == nil {
		return s.nextLetter(p, first) <= last
	}
	for _, e := range s.dfa.edgesFrom(p.state, first) {
		if e.first > last {
			break
		}
		if _, ok := s.enter(p, e.to); ok {
			return true
		}
	}
	return false
}

// StepAll moves past a character of which only the range is known, if all of the range leads to the same place.
func (s *Set) StepAll(p Place, first, last rune) (Place, bool) {
	if s.dfa == nil {
		return p, false
	}
	to, end := s.dfa.run(p.state, first)
	next, ok := s.enter(p, to)
	return next, ok && end >= last
}

// Room returns how many characters of some ranges may come next, if it does not matter which they are.
func (s *Set) Room(p Place, ranges [][2]rune) (room int, known bool) {
	if s.dfa == nil {
		return 0, false
	}
	loop, _ := s.dfa.run(p.state, ranges[0][0])
	if loop == nowhere {
		return 0, false
	}
	for _, from := range []int32{p.state, loop} {
		for _, span := range ranges {
			if to, last := s.dfa.run(from, span[0]); to != loop || last < span[1] {
				return 0, false
			}
		}
	}
	if s.most == Unbounded {
		return Unbounded, true
	}
	return s.most - int(p.length), s.dfa.accepts(loop)
}

// Span returns a range that holds every character that may come next. Where none may, first is past last.
func (s *Set) Span(p Place) (first, last rune) {
	if s.dfa == nil {
		return s.nextLetter(p, 0), s.letter(p, p.to-1)
	}
	edges := s.dfa.states[p.state].edges
	if len(edges) == 0 {
		return 1, 0
	}
	return edges[0].first, edges[len(edges)-1].last
}
