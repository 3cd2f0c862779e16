package grammar

import (
	"context"
	"sync"

	"shale/engine/grammar/internal/numbers"
	"shale/engine/grammar/internal/schema"
	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

// Arguments is the arguments that a tool takes. It is read-only.
type Arguments struct {
	described *schema.Value // the objects that fit the schema
	held      *schema.Value // those that may be written
	rigor     schema.Rigor
	types     map[string]Type // of the properties that the schema lists
	size      int             // the properties and regions of all shapes, which Type searches for another name
}

// Type is the types that a value may have.
type Type struct {
	Kinds     jsontree.Kind
	Fractions bool // a number need not be written as an integer
}

func (t Type) with(v *schema.Value) Type {
	t.Kinds |= v.Kinds()
	for _, set := range v.Numbers {
		t.Fractions = t.Fractions || !set.Integer()
	}
	return t
}

var anyObject = sync.OnceValue(func() *schema.Value {
	v, err := schema.Compile(work.NewMeter(context.Background()), toolSteps, &jsontree.Value{Kind: jsontree.Object}, schema.Options{})
	if err != nil {
		panic(err) // the empty schema always compiles
	}
	return v.Only(jsontree.Object)
})

func newArguments(v *schema.Value, hold Hold, rigor schema.Rigor) *Arguments {
	args := &Arguments{described: v, held: v, rigor: rigor, types: map[string]Type{}}
	if hold == Unheld {
		args.held = anyObject()
	}
	for _, shape := range v.Objects {
		args.size += len(shape.Properties) + len(shape.Others)
		for _, p := range shape.Properties {
			if p.Described {
				args.types[p.Name] = args.types[p.Name].with(p.Value)
			}
		}
	}
	return args
}

// Declares reports whether the schema lists an argument.
func (args *Arguments) Declares(name string) bool {
	_, listed := args.types[name]
	return listed
}

// Type returns an argument's types. One that the schema does not allow may have any.
func (args *Arguments) Type(name string) Type {
	t, listed := args.types[name]
	if listed {
		return t
	}
	for _, shape := range args.described.Objects {
		t = t.with(otherValue(shape, name))
		for _, p := range shape.Properties {
			if p.Name == name {
				t = t.with(p.Value)
			}
		}
	}
	if t.Kinds == 0 {
		return Type{Kinds: jsontree.Any, Fractions: true}
	}
	return t
}

// restrict returns the values of v that are of type t and are no strings.
func (t Type) restrict(v *schema.Value) *schema.Value {
	only := v.Only(t.Kinds &^ jsontree.String)
	if t.Fractions {
		return only
	}
	var integers []*numbers.Set
	for _, set := range only.Numbers {
		if set.Integer() {
			integers = append(integers, set)
		} else if set == numbers.All() {
			integers = append(integers, numbers.Integers())
		}
	}
	only.Numbers = integers
	return only
}

// JSON is the arguments as a JSON object, with its keys in any order.
func (args *Arguments) JSON() *Rule {
	return &Rule{func(a *automaton) *state { return a.value(args.held, argumentsStyle) }}
}

// Fit reports whether a JSON object, written as jsontree writes it, is arguments that may be written. One that takes more
// work than a token may does not fit.
func (args *Arguments) Fit(object string) bool {
	m := args.JSON().NewMatcher(nil)
	return m.Write(object) == len(object) && m.Complete()
}
