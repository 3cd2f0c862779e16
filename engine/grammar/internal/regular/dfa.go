// Package regular holds sets of strings as automata: those of a schema's patterns, formats, lengths and constants.
package regular

import (
	"slices"
	"sort"
	"unicode"
	"unicode/utf8"

	"shale/engine/grammar/internal/work"
)

// DFA is a deterministic automaton over characters. It starts in state 0, and every state leads to one that accepts.
// Without states it accepts nothing. It is read-only.
type DFA struct{ states []dfaState }

type dfaState struct {
	accepts bool
	edges   []edge[int32] // in order, without overlap
}

// edge leads on from the characters first to last.
type edge[S any] struct {
	first, last rune
	to          S
}

const nowhere = -1

// explore builds the automaton of all states that can be reached from start.
func explore[S comparable](m *work.Meter, start S, expand func(S) (accepts bool, edges []edge[S])) *DFA {
	queue := []S{start}
	numbers := map[S]int32{start: 0}
	var states []dfaState
	for i := 0; i < len(queue); i++ {
		accepts, edges := expand(queue[i])
		m.Spend(8 + len(edges))
		state := dfaState{accepts: accepts}
		for _, e := range edges {
			if !utf8.ValidRune(e.first) && !utf8.ValidRune(e.last) {
				continue // no string holds half of a surrogate pair
			}
			to, known := numbers[e.to]
			if !known {
				to = int32(len(queue))
				numbers[e.to] = to
				queue = append(queue, e.to)
			}
			state.edges = appendEdge(state.edges, edge[int32]{e.first, e.last, to})
		}
		states = append(states, state)
	}
	return trim(states)
}

// appendEdge joins e to the last of edges if it only continues that.
func appendEdge[S comparable](edges []edge[S], e edge[S]) []edge[S] {
	if n := len(edges); n > 0 && edges[n-1].to == e.to && edges[n-1].last+1 == e.first {
		edges[n-1].last = e.last
		return edges
	}
	return append(edges, e)
}

// distances returns for each state how many characters it needs at least, or nowhere.
func distances(states []dfaState) []int32 {
	sources := make([][]int32, len(states))
	distance := make([]int32, len(states))
	var queue []int32
	for from, state := range states {
		distance[from] = nowhere
		if state.accepts {
			distance[from] = 0
			queue = append(queue, int32(from))
		}
		for _, e := range state.edges {
			sources[e.to] = append(sources[e.to], int32(from))
		}
	}
	for i := 0; i < len(queue); i++ {
		for _, from := range sources[queue[i]] {
			if distance[from] == nowhere {
				distance[from] = distance[queue[i]] + 1
				queue = append(queue, from)
			}
		}
	}
	return distance
}

// trim leaves out the states from which nothing is accepted.
func trim(states []dfaState) *DFA {
	numbers := make([]int32, len(states))
	var kept []dfaState
	for i, distance := range distances(states) {
		numbers[i] = nowhere
		if distance != nowhere {
			numbers[i] = int32(len(kept))
			kept = append(kept, states[i])
		}
	}
	for i := range kept {
		edges := slices.DeleteFunc(kept[i].edges, func(e edge[int32]) bool { return numbers[e.to] == nowhere })
		for k := range edges {
			edges[k].to = numbers[edges[k].to]
		}
		kept[i].edges = edges
	}
	return &DFA{kept}
}

var anything = &DFA{[]dfaState{{accepts: true, edges: []edge[int32]{{0, unicode.MaxRune, 0}}}}}

// Anything accepts every string.
func Anything() *DFA { return anything }

// Empty reports whether nothing is accepted.
func (d *DFA) Empty() bool { return len(d.states) == 0 }

// edgesFrom returns a state's edges, from the first that ends at r or later.
func (d *DFA) edgesFrom(state int32, r rune) []edge[int32] {
	if state == nowhere {
		return nil
	}
	edges := d.states[state].edges
	return edges[sort.Search(len(edges), func(i int) bool { return edges[i].last >= r }):]
}

// run returns where r leads, and the last character from r on that leads there too.
func (d *DFA) run(state int32, r rune) (to int32, last rune) {
	edges := d.edgesFrom(state, r)
	switch {
	case len(edges) == 0:
		return nowhere, unicode.MaxRune
	case edges[0].first > r:
		return nowhere, edges[0].first - 1
	}
	return edges[0].to, edges[0].last
}

func (d *DFA) start() int32 {
	if d.Empty() {
		return nowhere
	}
	return 0
}

func (d *DFA) accepts(state int32) bool { return state != nowhere && d.states[state].accepts }

// Match reports whether text is accepted.
func (d *DFA) Match(text string) bool {
	state := d.start()
	for _, r := range text {
		state, _ = d.run(state, r)
	}
	return d.accepts(state)
}

// Few returns all accepted strings, if they are few and short.
func (d *DFA) Few(m *work.Meter) (words []string, few bool) {
	const most = 64
	var visit func(state int32, text []rune) bool
	visit = func(state int32, text []rune) bool {
		m.Spend(1)
		if d.accepts(state) {
			words = append(words, string(text))
		}
		if len(words) > most || len(text) > most {
			return false
		}
		for _, e := range d.edgesFrom(state, 0) {
			for r := e.first; r <= e.last; r++ {
				if utf8.ValidRune(r) && !visit(e.to, append(text, r)) {
					return false
				}
			}
		}
		return true
	}
	few = visit(d.start(), nil)
	return words, few
}

// product runs two automata side by side. keeps says of a pair whether it may be accepted, given which of the two are.
func product(m *work.Meter, a, b *DFA, keeps func(inA, inB bool) bool) *DFA {
	type pair struct{ a, b int32 }
	return explore(m, pair{a.start(), b.start()}, func(from pair) (bool, []edge[pair]) {
		var edges []edge[pair]
		for first := rune(0); first <= unicode.MaxRune; {
			toA, lastA := a.run(from.a, first)
			toB, lastB := b.run(from.b, first)
			last := min(lastA, lastB)
			aliveA, aliveB := toA != nowhere, toB != nowhere
			if keeps(aliveA, aliveB) || keeps(aliveA, false) {
				edges = append(edges, edge[pair]{first, last, pair{toA, toB}})
			}
			first = last + 1
			m.Spend(1)
		}
		return keeps(a.accepts(from.a), b.accepts(from.b)), edges
	})
}

// And accepts what both accept.
func (d *DFA) And(m *work.Meter, other *DFA) *DFA {
	switch {
	case d == anything || d == other:
		return other
	case other == anything:
		return d
	}
	return product(m, d, other, func(a, b bool) bool { return a && b })
}

// Without accepts what d accepts and other does not.
func (d *DFA) Without(m *work.Meter, other *DFA) *DFA {
	if other == anything || other == d {
		return &DFA{}
	}
	return product(m, d, other, func(a, b bool) bool { return a && !b })
}

// Scan builds the automaton of a scanner that treats all characters past ASCII alike. next reports false where a text
// is refused.
func Scan[S comparable](m *work.Meter, start S, next func(S, byte) (S, bool), accepts func(S) bool) *DFA {
	return explore(m, start, func(from S) (bool, []edge[S]) {
		m.Spend(utf8.RuneSelf)
		var edges []edge[S]
		for r := range rune(utf8.RuneSelf + 1) {
			last := r
			if r == utf8.RuneSelf {
				last = unicode.MaxRune
			}
			if to, ok := next(from, byte(r)); ok {
				edges = appendEdge(edges, edge[S]{r, last, to})
			}
		}
		return accepts(from), edges
	})
}
