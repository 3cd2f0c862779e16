package grammar

import (
	"math"
	"slices"

	"shale/units"
)

// maxTableBytes is how much a matcher may remember before it starts its tables anew.
const maxTableBytes = 16 * units.MiB

// Matcher follows one reply through a grammar. One goroutine uses it.
type Matcher struct {
	vocabulary *Vocabulary
	automaton  *automaton
	state      state
	masks      map[state][]uint64
}

// NewMatcher starts a reply.
func (g *Grammar) NewMatcher(v *Vocabulary) *Matcher {
	a := newAutomaton()
	a.pending = append(a.pending, a.push(g.root, 0, 0))
	return &Matcher{vocabulary: v, automaton: a, state: a.settle(), masks: map[state][]uint64{}}
}

// Allows reports whether a token may come next. One that ends the turn may where the text is complete.
func (m *Matcher) Allows(token int32) bool { return m.after(token) != dead }

// Accept moves past a token. If that may not come next, it stays and returns false.
func (m *Matcher) Accept(token int32) bool {
	next := m.after(token)
	if next == dead {
		return false
	}
	m.state = next
	if old := m.automaton; old.weight > maxTableBytes {
		m.automaton = newAutomaton()
		m.state = m.automaton.adopt(old, next)
		clear(m.masks)
	}
	return true
}

func (m *Matcher) after(token int32) state {
	v := m.vocabulary
	switch {
	case token < 0 || int(token) >= len(v.pieces):
	case v.pieces[token] != "":
		return m.automaton.walk(m.state, v.pieces[token])
	case m.Complete() && slices.Contains(v.enders, token):
		return m.state
	}
	return dead
}

// Complete reports whether the text may end here.
func (m *Matcher) Complete() bool { return m.automaton.complete(m.state) }

// Mask sets the logit of every token that may not come next to minus infinity, and reports whether one is left.
func (m *Matcher) Mask(logits []float32) bool {
	bits, known := m.masks[m.state]
	if !known {
		bits = m.vocabulary.allowed(m.automaton, m.state)
		m.masks[m.state] = bits
		m.automaton.weight += 8 * len(bits)
	}
	left, never := false, float32(math.Inf(-1))
	for i := range logits {
		if i/64 < len(bits) && bits[i/64]&(1<<(i%64)) != 0 {
			left = true
		} else {
			logits[i] = never
		}
	}
	return left
}
