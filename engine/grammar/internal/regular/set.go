package regular

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"shale/engine/grammar/internal/work"
)

// Unbounded is the greatest length or count where there is no limit.
const Unbounded = 1 << 30

// Set is a set of strings: either a list, or those of an automaton whose length is within bounds. Nil is the empty
// set, and no other is empty. A Set is read-only.
type Set struct {
	words       []string // sorted
	dfa         *DFA
	least, most int
	// slack[n][state] is how many characters more than n the shortest ending of at least n has, or Unbounded. The last
	// row holds for all larger n.
	slack [][]int32
}

var all = &Set{dfa: anything, most: Unbounded, slack: [][]int32{{0}}}

// All is every string.
func All() *Set { return all }

// Words is a list of strings, each of them valid UTF-8. It takes over the slice.
func Words(words []string) *Set {
	if len(words) == 0 {
		return nil
	}
	slices.Sort(words)
	return &Set{words: slices.Compact(words)}
}

// Listed returns the words of a list, which the caller must not change, and nil for any other set.
func (s *Set) Listed() []string {
	if s == nil {
		return nil
	}
	return s.words
}

// With returns a list, which may be empty, with one more word.
func (s *Set) With(m *work.Meter, word string) *Set {
	words := s.Listed()
	m.Spend(4 + len(words)/4)
	i, found := slices.BinarySearch(words, word)
	if found {
		return s
	}
	return &Set{words: slices.Insert(slices.Clip(words), i, word)}
}

// NewSet is the strings of d that have from least to most characters.
func NewSet(m *work.Meter, d *DFA, least, most int) *Set {
	switch {
	case d.Empty() || least > most:
		return nil
	case d == anything && least == 0 && most == Unbounded:
		return all
	}
	cost := 1
	for _, state := range d.states {
		cost += 1 + len(state.edges)/4
	}
	m.Spend(4 * cost)
	s := &Set{dfa: d, least: least, most: most, slack: [][]int32{distances(d.states)}}
	for len(s.slack) <= least {
		m.Spend(cost)
		shorter := s.slack[len(s.slack)-1]
		row := make([]int32, len(d.states))
		for i, state := range d.states {
			row[i] = Unbounded
			for _, e := range state.edges {
				row[i] = min(row[i], shorter[e.to])
			}
		}
		if slices.Equal(row, shorter) {
			break
		}
		s.slack = append(s.slack, row)
	}
	if !s.canEnd(0, 0) {
		return nil
	}
	return s
}

// canEnd reports whether a string that has reached a state after so many characters can still be of the set.
func (s *Set) canEnd(state int32, length int) bool {
	missing := max(0, s.least-length)
	slack := int(s.slack[min(missing, len(s.slack)-1)][state])
	return slack != Unbounded && length+missing+slack <= s.most
}

// Has reports whether text is of the set.
func (s *Set) Has(text string) bool {
	switch {
	case s == nil:
		return false
	case s.dfa == nil:
		_, found := slices.BinarySearch(s.words, text)
		return found
	}
	length := utf8.RuneCountInString(text)
	return length >= s.least && length <= s.most && s.dfa.Match(text)
}

// Filter returns the words of a list that keep is true of.
func (s *Set) Filter(m *work.Meter, keep func(string) bool) *Set {
	var words []string
	for _, word := range s.words {
		m.Spend(1 + len(word)/8)
		if keep(word) {
			words = append(words, word)
		}
	}
	if len(words) == 0 {
		return nil
	}
	return &Set{words: words}
}

// And is the strings that are in both sets.
func (s *Set) And(m *work.Meter, other *Set) *Set {
	switch {
	case s == all || s == other:
		return other
	case other == all:
		return s
	case s.dfa == nil && (other.dfa != nil || len(s.words) <= len(other.words)):
		return s.Filter(m, other.Has)
	case other.dfa == nil:
		return other.Filter(m, s.Has)
	}
	return NewSet(m, s.dfa.And(m, other.dfa), max(s.least, other.least), min(s.most, other.most))
}

// Without returns sets that together hold the strings of s that are not in other.
func (s *Set) Without(m *work.Meter, other *Set) []*Set {
	var parts []*Set
	switch {
	case s.dfa == nil:
		parts = []*Set{s.Filter(m, func(word string) bool { return !other.Has(word) })}
	case s.And(m, other) == nil:
		parts = []*Set{s}
	case other.dfa == nil:
		parts = []*Set{NewSet(m, s.dfa.Without(m, other.DFA(m)), s.least, s.most)}
	default:
		parts = []*Set{
			NewSet(m, s.dfa.Without(m, other.dfa), s.least, s.most),
			NewSet(m, s.dfa, s.least, min(s.most, other.least-1)),
			NewSet(m, s.dfa, max(s.least, other.most+1), s.most),
		}
	}
	return slices.DeleteFunc(parts, func(part *Set) bool { return part == nil })
}

// DFA returns the set as one automaton, which has a state for each length that it must tell apart.
func (s *Set) DFA(m *work.Meter) *DFA {
	if s.dfa != nil && s.least == 0 && s.most == Unbounded {
		return s.dfa
	}
	return explore(m, s.Start(), func(from Place) (bool, []edge[Place]) {
		var edges []edge[Place]
		if s.dfa != nil {
			for _, e := range s.dfa.states[from.state].edges {
				if to, ok := s.enter(from, e.to); ok {
					edges = append(edges, edge[Place]{e.first, e.last, to})
				}
			}
			return s.Ends(from), edges
		}
		for r := s.nextLetter(from, 0); r <= unicode.MaxRune; r = s.nextLetter(from, r+1) {
			to, _ := s.Step(from, r)
			edges = append(edges, edge[Place]{r, r, to})
		}
		return s.Ends(from), edges
	})
}
