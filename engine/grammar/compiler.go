package grammar

import (
	"context"
	"errors"

	"shale/engine/grammar/internal/schema"
	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
	"shale/internal/fault"
)

// The work on all schemas of one request. Strict ones, ordinary ones and their simpler readings have a share each, so
// that an ordinary tool is never the reason for a refusal.
const (
	exactSteps   = 8_000_000
	lenientSteps = 3_000_000
	plainSteps   = 5_000_000
	// toolSteps is the most that one ordinary tool takes of a share.
	toolSteps = 1_000_000
)

// Compiler reads the schemas of one request, with a bound on the work for all of them. One goroutine uses it.
type Compiler struct {
	ctx   context.Context
	meter *work.Meter
	left  map[schema.Rigor]int
}

// NewCompiler returns a compiler whose work ends with ctx. Its methods then return the context's error.
func NewCompiler(ctx context.Context) *Compiler {
	return &Compiler{
		ctx: ctx, meter: work.NewMeter(ctx),
		left: map[schema.Rigor]int{schema.Exact: exactSteps, schema.Lenient: lenientSteps, schema.Plain: plainSteps},
	}
}

// spend gives f the steps that one schema may take at a rigor.
func (c *Compiler) spend(rigor schema.Rigor, f func(steps int)) {
	steps, before := c.left[rigor], c.meter.Spent()
	if rigor != schema.Exact {
		steps = min(steps, toolSteps)
	}
	f(steps)
	c.left[rigor] -= c.meter.Spent() - before
}

func (c *Compiler) compile(root *jsontree.Value, o schema.Options) (v *schema.Value, err error) {
	c.spend(o.Rigor, func(steps int) { v, err = schema.Compile(c.meter, steps, root, o) })
	return v, err
}

// Answer returns the texts of a format that is not free. A schema that cannot be enforced is a fault.Invalid.
func (c *Compiler) Answer(f Format) (*Rule, error) {
	text := string(f.Schema)
	if text == "" {
		text = `{"type":"object"}`
	}
	root, err := jsontree.Parse(text)
	if err != nil {
		return nil, fault.New(fault.Invalid, "The response's schema cannot be read: %w.", err).Fix("Send a JSON schema.")
	}
	v, err := c.compile(root, schema.Options{Rigor: schema.Exact, Unseen: true})
	switch {
	case c.ctx.Err() != nil:
		return nil, c.ctx.Err()
	case err != nil:
		return nil, fault.New(fault.Invalid, "The response's schema cannot be enforced: %w.", err).
			Fix("Change that part of it, or ask for any JSON object.")
	}
	return &Rule{func(a *automaton) *state { return a.value(v, answerStyle) }}, nil
}

// Hold says how far a tool's arguments are held to its schema.
type Hold int

// The holds.
const (
	// Unheld arguments are any object. The schema only says which types their values have.
	Unheld Hold = iota
	// Loosely held arguments fit the schema, but for what cannot be enforced. A tool's schema is often not its caller's own.
	Loosely
	// Strictly held arguments fit all of the schema.
	Strictly
)

// ErrNoValue is the error of a schema that nothing fits.
var ErrNoValue = schema.ErrNoValue

// Arguments reads a tool's schema. Its errors continue the sentence "The schema cannot be enforced:", but for the
// context's. A schema that is held loosely fails only with ErrNoValue, and one that is not held never does.
func (c *Compiler) Arguments(root *jsontree.Value, hold Hold) (*Arguments, error) {
	rigors := map[Hold][]schema.Rigor{Unheld: {schema.Plain}, Loosely: {schema.Lenient, schema.Plain}, Strictly: {schema.Exact}}
	for _, rigor := range rigors[hold] {
		v, err := c.compile(root, schema.Options{Rigor: rigor})
		if err == nil && len(v.Objects) == 0 {
			err = ErrNoValue
		}
		switch {
		case c.ctx.Err() != nil:
			return nil, c.ctx.Err()
		case err == nil:
			return newArguments(v.Only(jsontree.Object), hold, rigor), nil
		case hold == Strictly || (hold == Loosely && errors.Is(err, ErrNoValue)):
			return nil, err
		}
	}
	return newArguments(anyObject(), hold, schema.Plain), nil
}
