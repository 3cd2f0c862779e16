package chat

import (
	"runtime"
	"time"

	"github.com/ardanlabs/jinja"

	"shale/engine/jsontree"
	"shale/units"
)

// Limits on a template. It comes with a downloaded file, and Go cannot recover from a full stack or heap.
const (
	maxSourceBytes = 256 * units.KiB
	maxStackFrames = 4000
	maxRunTime     = 30 * time.Second
	valueBytes     = 32 // what a value weighs beside its text
)

// budget is what one run of a template may use. It grows with the conversation: some templates look through all
// messages for each, or copy the whole prompt for each.
type budget struct {
	steps    int     // rounds of loops and calls of macros
	macros   int     // calls so far
	bytes    int     // of all values made
	largest  int     // of one value
	product  float64 // of the factors since a value was last weighed
	deadline time.Time
}

// overrun says which part of its budget a template used up.
type overrun string

func (o overrun) Error() string { return string(o) }

const errTooLarge overrun = "it builds far more text than the conversation holds"

func newBudget(inputBytes, messages int) *budget {
	largest := units.MiB + 8*inputBytes
	return &budget{
		steps: 20_000 + inputBytes + 4*messages*messages, largest: largest, product: 1,
		bytes: min(largest*(64+messages), 16*largest+2*units.GiB), deadline: time.Now().Add(maxRunTime),
	}
}

func (b *budget) step([]jinja.Value) (jinja.Value, error) {
	b.product = 1
	if b.steps--; b.steps < 0 || time.Now().After(b.deadline) {
		return jinja.None(), overrun("it does not come to an end")
	}
	return jinja.None(), nil
}

func (b *budget) enterMacro(args []jinja.Value) (jinja.Value, error) {
	var frame [1]uintptr
	// Walking the stack costs more than most macros do, and it cannot grow far between two walks.
	if b.macros++; b.macros%16 == 0 && runtime.Callers(maxStackFrames, frame[:]) > 0 {
		return jinja.None(), overrun("its macros call each other without end")
	}
	return b.step(args)
}

func (b *budget) spend(bytes int) error {
	b.product = 1
	if b.bytes -= bytes; b.bytes < 0 || bytes > b.largest {
		return errTooLarge
	}
	return nil
}

// keep passes on a value that is being stored.
func (b *budget) keep(args []jinja.Value) (jinja.Value, error) {
	switch v := args[0]; {
	case v.IsString():
		return v, b.spend(len(v.AsString()))
	case v.IsList():
		return v, b.spend(valueBytes * v.AsList().Len())
	default:
		return v, nil
	}
}

// show passes on a value that is about to become text.
func (b *budget) show(args []jinja.Value) (jinja.Value, error) {
	return args[0], b.spend(weigh(args[0], b.largest, 0))
}

// factor passes on an operand of a product. Templates multiply to indent, never by much.
func (b *budget) factor(args []jinja.Value) (jinja.Value, error) {
	v := args[0]
	if v.IsInt() {
		b.product *= max(1, float64(v.AsInt()))
	} else if v.IsString() {
		b.product *= max(1, float64(len(v.AsString())))
	}
	if b.product > float64(b.largest) {
		return v, errTooLarge
	}
	return v, nil
}

// weigh returns about the bytes of a value with all that it holds, or more than limit once it is past that.
func weigh(v jinja.Value, limit, depth int) int {
	bytes := valueBytes
	switch {
	case depth > 2*jsontree.MaxDepth:
		return limit + 1
	case v.IsString():
		bytes += len(v.AsString())
	case v.IsList():
		for i := 0; i < v.AsList().Len() && bytes <= limit; i++ {
			bytes += weigh(v.AsList().Get(i), limit-bytes, depth+1)
		}
	case v.IsDict():
		for i, d := 0, v.AsDict(); i < d.Len() && bytes <= limit; i++ {
			bytes += len(d.Keys[i]) + weigh(d.Data[d.Keys[i]], limit-bytes, depth+1)
		}
	}
	return bytes
}

func (b *budget) numbers(args []jinja.Value) (jinja.Value, error) {
	start, stop, step := int64(0), args[0].AsInt(), int64(1)
	if len(args) > 1 {
		start, stop = stop, args[1].AsInt()
	}
	if len(args) > 2 {
		step = args[2].AsInt()
	}
	var items []jinja.Value
	for i := start; (step >= 0 && i < stop) || (step < 0 && i > stop); i += step {
		if _, err := b.step(nil); err != nil {
			return jinja.None(), err
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
}
