// Package grammar holds a model to a form while it writes: JSON that fits a schema, or a tool call.
package grammar

// Unbounded is the most repeats where there is no limit.
const Unbounded = -1

// Rule is a set of byte strings, built from smaller ones. It is read-only, and so safe for concurrent use.
type Rule struct {
	start func(a *automaton) *state
}

func (a *automaton) start(r *Rule) *state {
	s, known := a.starts[r]
	if !known {
		s = r.start(a)
		a.starts[r] = s
	}
	return s
}

func (a *automaton) startAll(rules []*Rule) []*state {
	states := make([]*state, len(rules))
	for i, r := range rules {
		states[i] = a.start(r)
	}
	return states
}

// Literal is one text.
func Literal(text string) *Rule { return &Rule{func(a *automaton) *state { return a.literal(text) }} }

// Anything is every text, valid UTF-8 or not.
func Anything() *Rule { return &Rule{func(a *automaton) *state { return a.anything }} }

// Gap is a bounded run of white space, or none.
func Gap() *Rule { return &Rule{func(a *automaton) *state { return a.gap }} }

// OneOf is any one of these bytes.
func OneOf(letters string) *Rule { return class(bytesOf(letters)) }

func class(bytes byteSet) *Rule { return &Rule{func(a *automaton) *state { return a.run(bytes, 1) }} }

// Sequence is its parts, one after another.
func Sequence(parts ...*Rule) *Rule {
	return &Rule{func(a *automaton) *state { return a.chain(a.startAll(parts)...) }}
}

// Choice is any one of its parts. Without parts, nothing matches it.
func Choice(parts ...*Rule) *Rule {
	return &Rule{func(a *automaton) *state { return a.either(a.startAll(parts)...) }}
}

// Optional is part, or nothing.
func Optional(part *Rule) *Rule { return Choice(part, Sequence()) }

// Except is the texts of allowed that are not of banned.
func Except(allowed, banned *Rule) *Rule {
	return &Rule{func(a *automaton) *state { return a.except(a.start(allowed), a.start(banned)) }}
}

// Repeat is up to most of part in a row, or none. The part must not match the empty text.
func Repeat(part *Rule, most int) *Rule {
	return &Rule{func(a *automaton) *state { return a.repeat(a.start(part), most) }}
}

type repeat struct {
	part *state
	most int
}

func (a *automaton) repeat(part *state, most int) *state {
	if part == nil || most == 0 {
		return a.end
	}
	return a.intern(repeat{part, most}, true, part.first)
}

func (r repeat) next(a *automaton, b byte) *state {
	return a.prepend(a.step(r.part, b), a.repeat(r.part, max(r.most-1, Unbounded)))
}

// maxIndent bounds white space, in which a model that would rather write something else can get lost.
const (
	maxIndent = 40
	gapStart  = -1
)

// gap is nothing, a space, or a newline and an indent.
type gap struct{ room int }

func (g gap) next(a *automaton, b byte) *state {
	switch {
	case b == '\n':
		g.room = maxIndent
	case g.room <= 1:
		return a.end
	default:
		g.room--
	}
	return a.intern(g, true, bytesOf(" \t"))
}
