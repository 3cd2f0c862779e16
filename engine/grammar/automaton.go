package grammar

import (
	"context"

	"shale/engine/grammar/internal/work"
)

// A state is a set of texts: all that may still follow. Reading a byte leads to another state, and nil is the state in
// which nothing may. States are built from smaller ones as they are reached, and equal ones are shared, so a step that
// was worked out once is looked up from then on.
type state struct {
	cursor   cursor
	id       int
	complete bool    // the text may end here
	first    byteSet // holds every byte that may come next

	misses uint8
	row    *[256]*state // the steps of a state that a reply is often in; see automaton.advance
}

// cursor is what a state consists of. Cursors are comparable, and equal ones stand for the same texts.
type cursor interface {
	next(a *automaton, b byte) *state
}

// edge is a state's id and a byte.
type edge uint64

func edgeOf(from *state, b byte) edge { return edge(from.id)<<8 | edge(b) }

type target struct {
	to *state
	// moment is set if the step looked at the text before it. It then holds for that one byte of that one text.
	moment int
}

// blocked stands in a row for a step that leads to nil.
var blocked = &state{}

const (
	rowAfterMisses = 12
	rowSteps       = 32 // what a row's memory counts as
	missSteps      = 2
)

// automaton holds the states of one reply. One goroutine uses it.
type automaton struct {
	meter  *work.Meter
	states map[cursor]*state
	steps  map[edge]target
	rows   []*state // the states that have a row
	starts map[*Rule]*state
	lastID int

	written    []byte // the reply up to and with the byte being read
	moment     int    // tells that byte from every other that was ever read
	lastMoment int
	lookBacks  int

	end      *state // nothing more follows
	anything *state
	gap      *state
}

func newAutomaton() *automaton {
	a := &automaton{
		meter:  work.NewMeter(context.Background()),
		states: map[cursor]*state{}, steps: map[edge]target{}, starts: map[*Rule]*state{},
	}
	a.end = a.intern(literal{}, true, byteSet{})
	a.anything = a.intern(anyText{}, true, allBytes)
	a.gap = a.intern(gap{room: gapStart}, true, bytesOf(" \n"))
	return a
}

func (a *automaton) intern(c cursor, complete bool, first byteSet) *state {
	s := a.states[c]
	if s == nil {
		a.lastID++
		s = &state{cursor: c, id: a.lastID, complete: complete, first: first}
		a.states[c] = s
	}
	return s
}

// step returns the state after b, which is the last byte of the text.
func (a *automaton) step(from *state, b byte) *state {
	if from == nil || !from.first.has(b) {
		return nil
	}
	a.meter.Spend(1)
	if t, known := a.steps[edgeOf(from, b)]; known && (t.moment == 0 || t.moment == a.moment) {
		if t.moment != 0 {
			a.lookBacks++
		}
		return t.to
	}
	a.meter.Spend(missSteps)
	before := a.lookBacks
	t := target{to: from.cursor.next(a, b)}
	if a.lookBacks != before {
		t.moment = a.moment
	}
	a.steps[edgeOf(from, b)] = t
	return t.to
}

// read adds b to the text, and returns the state after it.
func (a *automaton) read(from *state, b byte) *state {
	a.written = append(a.written, b)
	a.lastMoment++
	a.moment = a.lastMoment
	return a.step(from, b)
}

// lookBack returns the text so far, to a cursor that does not remember what it has read.
func (a *automaton) lookBack() []byte {
	a.lookBacks++
	return a.written
}

// known returns a step if it is in a row, and else nil. A step that leads nowhere gives blocked.
func (s *state) known(b byte) *state {
	if s.row == nil {
		return nil
	}
	return s.row[b]
}

// advance is read for the state of the whole reply, which gets a row once many bytes were tried in it.
func (a *automaton) advance(from *state, b byte) *state {
	before := a.lookBacks
	to := a.read(from, b)
	if from.row == nil && to != nil {
		from.misses++
	}
	if from.row == nil && from.misses >= rowAfterMisses {
		a.meter.Spend(rowSteps)
		from.row = new([256]*state)
		a.rows = append(a.rows, from)
	}
	if from.row != nil && a.lookBacks == before {
		from.row[b] = to
		if to == nil {
			from.row[b] = blocked
		}
	}
	return to
}

// walk reads a text, and returns the state after it.
func (a *automaton) walk(s *state, text string) *state {
	for i := 0; i < len(text) && s != nil; i++ {
		switch to := s.known(text[i]); to {
		case nil:
			s = a.advance(s, text[i])
		case blocked:
			s = nil
		default:
			a.written = append(a.written, text[i])
			s = to
		}
	}
	return s
}

// bytes is about how much the tables hold.
func (a *automaton) bytes() int { return 200*len(a.states) + 50*len(a.steps) + 2048*len(a.rows) }

// forget empties the tables. The states that are in use stay valid.
func (a *automaton) forget() {
	for _, s := range a.rows {
		s.row = nil
		s.misses = 0
	}
	a.rows = nil
	a.states = map[cursor]*state{}
	a.steps = map[edge]target{}
}
