package grammar

import (
	"encoding/binary"
	"slices"
)

// The functions here build states from others. None makes a state from which the text cannot be finished.

type literal struct{ rest string }

func (a *automaton) literal(text string) *state {
	if text == "" {
		return a.end
	}
	return a.intern(literal{text}, false, bytesOf(text[:1]))
}

func (l literal) next(a *automaton, _ byte) *state { return a.literal(l.rest[1:]) }

// run is so many bytes of a set.
type run struct {
	bytes byteSet
	count int
}

func (a *automaton) run(bytes byteSet, count int) *state {
	if count == 0 {
		return a.end
	}
	return a.intern(run{bytes, count}, false, bytes)
}

func (r run) next(a *automaton, _ byte) *state { return a.run(r.bytes, r.count-1) }

type anyText struct{}

func (anyText) next(a *automaton, _ byte) *state { return a.anything }

// chain is one state and then another. Its head is no chain, so a step takes no longer in a deeply nested value.
type chain struct{ head, tail *state }

func (a *automaton) chain(parts ...*state) *state {
	s := a.end
	for _, part := range slices.Backward(parts) {
		s = a.prepend(part, s)
	}
	return s
}

func (a *automaton) prepend(head, tail *state) *state {
	switch {
	case head == nil || tail == nil:
		return nil
	case head == a.end:
		return tail
	case tail == a.end:
		return head
	}
	a.meter.Spend(1)
	if inner, nested := head.cursor.(chain); nested {
		return a.prepend(inner.head, a.prepend(inner.tail, tail))
	}
	first := head.first
	if head.complete {
		first = first.or(tail.first)
	}
	return a.intern(chain{head, tail}, head.complete && tail.complete, first)
}

func (c chain) next(a *automaton, b byte) *state {
	within := a.prepend(a.step(c.head, b), c.tail)
	if !c.head.complete {
		return within
	}
	return a.either(within, a.step(c.tail, b))
}

// choice is any one of several states.
type choice struct{ options []*state }

// choiceKey finds a choice by the ids of its options.
type choiceKey struct {
	cursor
	ids string
}

func (a *automaton) either(options ...*state) *state {
	if len(options) == 2 && (options[0] == nil || options[0] == options[1]) {
		return options[1]
	}
	if len(options) == 2 && options[1] == nil {
		return options[0]
	}
	var flat []*state
	for _, s := range options {
		if s == nil {
			continue
		}
		if inner, nested := s.cursor.(*choice); nested {
			flat = append(flat, inner.options...)
		} else {
			flat = append(flat, s)
		}
	}
	a.meter.Spend(len(flat))
	flat = a.shareHeads(flat)
	switch {
	case len(flat) == 0:
		return nil
	case len(flat) == 1:
		return flat[0]
	case slices.Contains(flat, a.anything):
		return a.anything
	}
	var ids []byte
	var first byteSet
	complete := false
	for _, s := range flat {
		ids = binary.AppendUvarint(ids, uint64(s.id))
		first = first.or(s.first)
		complete = complete || s.complete
	}
	s := a.intern(choiceKey{ids: string(ids)}, complete, first)
	s.cursor = &choice{flat}
	return s
}

// shareHeads sorts options, and joins those that begin alike. Alternatives that wait for the same value then read it
// once, and alternatives within alternatives add up instead of multiplying.
func (a *automaton) shareHeads(options []*state) []*state {
	split := func(s *state) chain {
		if c, ok := s.cursor.(chain); ok {
			return c
		}
		return chain{s, a.end}
	}
	slices.SortFunc(options, func(x, y *state) int { return split(x).head.id - split(y).head.id })
	joined := options[:0]
	for len(options) > 0 {
		first, count := options[0], 1
		for count < len(options) && split(options[count]).head == split(first).head {
			count++
		}
		if slices.ContainsFunc(options[1:count], func(s *state) bool { return s != first }) {
			tails := make([]*state, count)
			for i := range tails {
				tails[i] = split(options[i]).tail
			}
			first = a.prepend(split(first).head, a.either(tails...))
		}
		joined = append(joined, first)
		options = options[count:]
	}
	return joined
}

func (c *choice) next(a *automaton, b byte) *state {
	a.meter.Spend(len(c.options) / 16)
	var alive []*state
	for _, option := range c.options {
		if s := a.step(option, b); s != nil {
			alive = append(alive, s)
		}
	}
	return a.either(alive...)
}

// deferred is a state that is built when its first byte is read.
type deferred struct {
	build func() *state
	built *state
}

// later returns a state of which the caller knows that it is not nil, whether it is complete and how it can begin.
func (a *automaton) later(complete bool, first byteSet, build func() *state) *state {
	a.meter.Spend(2)
	return a.intern(&deferred{build: build}, complete, first)
}

func (d *deferred) next(a *automaton, b byte) *state {
	if d.build != nil {
		d.built = d.build()
		d.build = nil
	}
	return a.step(d.built, b)
}

// capture is a state, and then what a function makes of the text that it matched. The text is found by looking back,
// since a state that held it would be another for every token of the vocabulary.
type capture struct {
	inner *state
	then  *sequel
}

type sequel struct {
	// start returns where the captured text begins in a text that it ends.
	start func(text []byte) int
	after func(captured string) *state
}

// capture takes an inner state that does not match the empty text.
func (a *automaton) capture(inner *state, then *sequel) *state {
	if inner == nil || inner == a.end {
		return nil
	}
	return a.intern(capture{inner, then}, false, inner.first)
}

func (c capture) next(a *automaton, b byte) *state {
	inner := a.step(c.inner, b)
	longer := a.capture(inner, c.then)
	if inner == nil || !inner.complete {
		return longer
	}
	text := a.lookBack()
	captured := text[c.then.start(text):]
	a.meter.Spend(4 + len(captured)/32)
	return a.either(longer, c.then.after(string(captured)))
}
