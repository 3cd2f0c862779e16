package grammar

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/schema"
	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

// Texts is a set of strings. It is read-only.
type Texts struct{ set *regular.Set }

// Scan returns the strings that a small scanner accepts. next reports false where a string is refused. It gets each
// character past ASCII as the one byte 0x80.
func Scan[S comparable](start S, next func(S, byte) (S, bool), accepts func(S) bool) (texts Texts) {
	m := work.NewMeter(context.Background())
	err := m.Run(toolSteps, func() { texts.set = regular.NewSet(m, regular.Scan(m, start, next, accepts), 0, regular.Unbounded) })
	if err != nil {
		panic(err) // the scanner is the caller's own, and is not small
	}
	return texts
}

// Has reports whether text is of the set.
func (t Texts) Has(text string) bool { return t.set.Has(text) }

// Tagging is a way to write arguments one after another: Open, the name, Between, the value and Close. A string stands
// as it is, and any other value as JSON.
type Tagging struct {
	Open, Between, Close string
	Names                Texts // none holds the start of Open or of Between
	Strings              Texts // those that a reader cannot take to end early
	// Ends are what a reader takes for the end of a value, if JSON could hold that. Each begins with "<".
	Ends []string
	// Labels, if there are any, say of which kind each value is. They stand right before it.
	Labels map[jsontree.Kind]string
}

// ReadsAs returns the value that a reader takes a tagged value for, unless that is the text itself. It is JSON of a
// type that the argument may have.
func (t Type) ReadsAs(text string) *jsontree.Value {
	v, _ := jsontree.ParseWhole(text)
	fraction := v.Is(jsontree.Number) && strings.ContainsAny(v.Text, ".eE")
	if !v.Is(t.Kinds&^jsontree.String) || (fraction && !t.Fractions && t.Kinds&jsontree.String != 0) {
		return nil
	}
	return v
}

// tagged is the arguments of one tool in tags.
type tagged struct {
	Tagging
	args    *Arguments
	ends    tagSet
	shapes  []*schema.Object
	strings map[*regular.Set]*regular.Set // of each set, the strings that can stand as they are
}

// Tagged is the arguments that can be written in tags, in any order. Its errors are those of Arguments.
func (c *Compiler) Tagged(args *Arguments, tagging Tagging) (rule *Rule, err error) {
	t := &tagged{Tagging: tagging, args: args, ends: tagging.Ends, strings: map[*regular.Set]*regular.Set{}}
	addAll := func(steps int, shapes []*schema.Object) error {
		t.shapes = nil
		return c.meter.Run(steps, func() {
			trial := newAutomaton()
			trial.meter = c.meter
			for _, shape := range shapes {
				t.add(trial, shape)
			}
		})
	}
	c.spend(args.rigor, func(steps int) { err = addAll(steps, args.held.Objects) })
	if err != nil && args.rigor != schema.Exact {
		err = addAll(toolSteps, anyObject().Objects)
	}
	return &Rule{t.start}, err
}

// add takes of a shape what can be written in tags.
func (t *tagged) add(a *automaton, shape *schema.Object) {
	a.meter.Spend(8 + 4*len(shape.Properties))
	o := *shape
	o.Properties = slices.Clone(shape.Properties)
	o.Others = nil
	for i, p := range o.Properties {
		t.learnStrings(a.meter, p.Value)
		if !t.Names.Has(p.Name) || t.value(a, p.Name, p.Value) == nil {
			o.Properties[i].Value = nil
		}
	}
	for _, region := range shape.Others {
		t.learnStrings(a.meter, region.Value)
		if keys := region.Keys.And(a.meter, t.Names.set); keys != nil {
			o.Others = append(o.Others, schema.Region{Keys: keys, Value: region.Value})
		}
	}
	if o.Possible(func(v *schema.Value) bool { return v != nil }) {
		o.Properties = slices.DeleteFunc(o.Properties, func(p schema.Property) bool { return p.Value == nil })
		t.shapes = append(t.shapes, &o)
	}
}

func (t *tagged) learnStrings(m *work.Meter, v *schema.Value) {
	for _, set := range v.Strings {
		if _, known := t.strings[set]; !known {
			t.strings[set] = set.And(m, t.Strings.set)
		}
	}
}

func (t *tagged) start(a *automaton) *state {
	var options []*state
	for _, shape := range t.shapes {
		options = append(options, t.later(a, newObject(shape, false)))
	}
	return a.either(options...)
}

// later is the rest of the arguments.
func (t *tagged) later(a *automaton, o object) *state {
	name := &sequel{
		start: func(text []byte) int { return bytes.LastIndex(text, []byte(t.Open)) + len(t.Open) },
		after: func(text string) *state {
			name := strings.TrimSuffix(text, t.Between)
			v, after := o.with(a, name)
			return a.chain(t.value(a, name, v), a.literal(t.Close), t.later(a, after))
		},
	}
	return a.later(o.mayEnd(), bytesOf(t.Open[:1]), func() *state {
		return a.prepend(a.literal(t.Open), a.capture(a.prepend(o.keys(a, a.bare), a.literal(t.Between)), name))
	})
}

// value is the texts that a reader takes for one of an argument's values.
func (t *tagged) value(a *automaton, name string, v *schema.Value) *state {
	a.meter.Spend(4)
	if !t.args.Declares(name) {
		a.meter.Spend(t.args.size * (1 + len(name)/32))
	}
	kind := t.args.Type(name)
	var texts []*state
	for _, set := range v.Only(kind.Kinds).Strings {
		texts = append(texts, a.bare(t.strings[set]))
	}
	others := kind.restrict(v)
	if t.Labels == nil {
		return a.either(t.json(a, others), a.except(a.either(texts...), a.lookalikes(kind)))
	}
	options := []*state{a.prepend(a.literal(t.Labels[jsontree.String]), a.either(texts...))}
	for _, k := range []jsontree.Kind{jsontree.Null, jsontree.Bool, jsontree.Number, jsontree.Array, jsontree.Object} {
		options = append(options, a.prepend(a.literal(t.Labels[k]), t.json(a, others.Only(k))))
	}
	return a.either(options...)
}

func (t *tagged) json(a *automaton, v *schema.Value) *state {
	if t.ends == nil {
		return a.value(v, argumentsStyle)
	}
	return a.avoid(avoidance{inner: a.value(v, argumentsStyle), tags: &t.ends})
}
