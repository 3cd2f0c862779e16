// Package schema works out which values a JSON schema allows. It resolves references and combinations until what is
// left is a choice of plain shapes, each of which can be written from left to right without a dead end.
package schema

import (
	"errors"
	"fmt"

	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

// Rigor is how much of a schema is enforced.
type Rigor int

// The rigors. None rules out a value that fits the schema.
const (
	// Exact refuses a schema with a keyword that cannot be enforced.
	Exact Rigor = iota
	// Lenient passes over such a keyword. It fails where that would rule out values, as under "not".
	Lenient
	// Plain passes over patterns, negations and combinations that multiply, so its work grows with the schema's size.
	Plain
)

// Options say how a schema is read.
type Options struct {
	Rigor Rigor
	// Unseen says that the model does not see the schema, and would fill with inventions whatever room that leaves. An
	// object that lists properties then gets others only where the schema asks for them, and a schema without a type
	// that describes properties or items gets an object or an array.
	Unseen bool
}

// ErrNoValue is the error of a schema that nothing fits.
var ErrNoValue = errors.New("no value fits it")

type compiler struct {
	Options
	meter    *work.Meter
	document *document

	nodes        map[*jsontree.Value]*node
	conjunctions map[string]*node // by the ids of their operands
	nodeCount    int
	anything     *node
	nothing      *node
	depth        int // of the expansions under way
	probes       int // of the tests for emptiness under way
	patterns     map[string]*regular.DFA

	blame      string // the keyword that last made the work grow
	passedOver bool
	negated    bool
}

// Compile returns the values that fit a schema, in at most so many steps. Its errors continue the sentence "The schema
// cannot be enforced:", but for those of the meter's context.
func Compile(m *work.Meter, steps int, root *jsontree.Value, o Options) (value *Value, err error) {
	c := &compiler{
		Options: o, meter: m,
		nodes: map[*jsontree.Value]*node{}, conjunctions: map[string]*node{}, patterns: map[string]*regular.DFA{},
	}
	err = m.Run(steps, func() {
		c.document = newDocument(m, root)
		c.anything = c.known(everything())
		c.nothing = c.known(set{})
		c.anything.opposite, c.nothing.opposite = c.nothing, c.anything
		value = c.plan(c.node(root))
	})
	switch {
	case errors.Is(err, work.ErrSpent) && c.blame != "":
		return nil, fmt.Errorf("%w, last for its %q", err, c.blame)
	case err != nil:
		return nil, err
	case c.passedOver && c.negated:
		return nil, errors.New("it negates what cannot be enforced")
	case value.Kinds() == 0:
		return nil, ErrNoValue
	}
	return value, nil
}

// cannot deals with a part of the schema that cannot be enforced. If it returns, the part is to be passed over.
func (c *compiler) cannot(format string, args ...any) {
	if c.Rigor == Exact {
		work.Stop(fmt.Errorf(format, args...))
	}
	c.passedOver = true
}
