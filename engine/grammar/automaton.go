package grammar

import (
	"encoding/binary"
	"slices"
)

// maxWays bounds the readings of a text that are followed at once. Those past it are dropped, which only narrows
// what may be written.
const maxWays = 16384

// A stack is all that is left to match under one reading: an index into automaton.frames. Zero is the empty stack.
type stack int32

// frame is a rule of which at parts, bytes or repeats are done, and what comes after it.
type frame struct {
	rule *Rule
	at   int
	next stack
}

// A state is an index into automaton.states.
type state int32

const (
	unknown state = iota // the step was not worked out yet
	dead
)

// automaton turns a grammar into a table of steps as far as it is walked, so that a byte costs one look-up.
type automaton struct {
	frames   []frame
	stackOf  map[frame]stack
	states   [][]stack // each sorted, and holding only the empty stack and those that want a byte
	stateOf  map[string]state
	steps    [][256]state
	weight   int // roughly the bytes held
	visited  map[stack]bool
	pending  []stack
	reached  []stack
	stateKey []byte
}

func newAutomaton() *automaton {
	return &automaton{
		frames: []frame{{}}, stackOf: map[frame]stack{}, visited: map[stack]bool{},
		states: make([][]stack, 2), stateOf: map[string]state{"": dead}, steps: make([][256]state, 2),
	}
}

func (a *automaton) push(rule *Rule, at int, next stack) stack {
	// A finished rule leaves no frame, so that one which ends in itself does not grow the stack.
	if (rule.kind == sequence && at == len(rule.parts)) || (rule.kind == literal && at == len(rule.text)) {
		return next
	}
	f := frame{rule, at, next}
	s, known := a.stackOf[f]
	if !known {
		s = stack(len(a.frames))
		a.frames, a.stackOf[f], a.weight = append(a.frames, f), s, a.weight+80
	}
	return s
}

func (a *automaton) step(from state, b byte) state {
	if to := a.steps[from][b]; to != unknown {
		return to
	}
	return a.learnStep(from, b)
}

func (a *automaton) learnStep(from state, b byte) state {
	for _, s := range a.states[from] {
		switch f := a.frames[s]; {
		case s == 0:
		case f.rule.kind == class && f.rule.bytes[b]:
			a.pending = append(a.pending, f.next)
		case f.rule.kind == literal && f.rule.text[f.at] == b:
			a.pending = append(a.pending, a.push(f.rule, f.at+1, f.next))
		}
	}
	to := a.settle()
	a.steps[from][b] = to
	return to
}

// settle opens the pending stacks until each wants a byte, and returns the state that they make.
func (a *automaton) settle() state {
	if len(a.pending) == 0 {
		return dead
	}
	clear(a.visited)
	a.reached = a.reached[:0]
	for len(a.pending) > 0 && len(a.reached) < maxWays {
		s := a.pending[len(a.pending)-1]
		a.pending = a.pending[:len(a.pending)-1]
		if !a.visited[s] {
			a.visited[s] = true
			a.open(s)
		}
	}
	a.pending, a.stateKey = a.pending[:0], a.stateKey[:0]
	slices.Sort(a.reached)
	for _, s := range a.reached {
		a.stateKey = binary.AppendVarint(a.stateKey, int64(s))
	}
	to, known := a.stateOf[string(a.stateKey)]
	if !known {
		to = state(len(a.states))
		a.states, a.steps = append(a.states, slices.Clone(a.reached)), append(a.steps, [256]state{})
		a.stateOf[string(a.stateKey)] = to
		a.weight += 1100 + 8*len(a.reached)
	}
	return to
}

func (a *automaton) open(s stack) {
	f := a.frames[s]
	switch r := f.rule; {
	case s == 0 || r.kind == literal || r.kind == class:
		a.reached = append(a.reached, s)
	case r.kind == sequence:
		a.pending = append(a.pending, a.push(r.parts[f.at], 0, a.push(r, f.at+1, f.next)))
	case r.kind == choice:
		for _, part := range r.parts {
			a.pending = append(a.pending, a.push(part, 0, f.next))
		}
	default:
		if f.at >= r.least {
			a.pending = append(a.pending, f.next)
		}
		if r.most == Unbounded {
			a.pending = append(a.pending, a.push(r.parts[0], 0, a.push(r, min(f.at+1, r.least), f.next)))
		} else if f.at < r.most {
			a.pending = append(a.pending, a.push(r.parts[0], 0, a.push(r, f.at+1, f.next)))
		}
	}
}

func (a *automaton) complete(s state) bool { return len(a.states[s]) > 0 && a.states[s][0] == 0 }

func (a *automaton) walk(s state, text string) state {
	for i := 0; i < len(text) && s != dead; i++ {
		s = a.step(s, text[i])
	}
	return s
}

// adopt returns the state that equals one of another automaton.
func (a *automaton) adopt(old *automaton, s state) state {
	copies := map[stack]stack{0: 0}
	var copyOf func(stack) stack
	copyOf = func(s stack) stack {
		if _, done := copies[s]; !done {
			f := old.frames[s]
			copies[s] = a.push(f.rule, f.at, copyOf(f.next))
		}
		return copies[s]
	}
	for _, way := range old.states[s] {
		a.pending = append(a.pending, copyOf(way))
	}
	return a.settle()
}
