package schema

import (
	"math/big"
	"slices"

	"shale/engine/grammar/internal/numbers"
	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

// Unbounded is the most items or members where there is no limit.
const Unbounded = regular.Unbounded

// Value is the values that may stand in one place: those of any one of its alternatives. Values may refer to each
// other in circles. They are read-only.
type Value struct {
	Constants Constants
	Numbers   []*numbers.Set
	Strings   []*regular.Set
	Arrays    []*Array
	Objects   []*Object
}

// Kinds returns the types of the values. It is 0 if there are none.
func (v *Value) Kinds() jsontree.Kind {
	return kindsOf(v.Constants, len(v.Numbers), len(v.Strings), len(v.Arrays), len(v.Objects))
}

// Only returns the values of these kinds.
func (v *Value) Only(kinds jsontree.Kind) *Value {
	scalars := set{constants: v.Constants, numbers: v.Numbers, strings: v.Strings}.only(kinds)
	only := &Value{Constants: scalars.constants, Numbers: scalars.numbers, Strings: scalars.strings}
	if kinds&jsontree.Array != 0 {
		only.Arrays = v.Arrays
	}
	if kinds&jsontree.Object != 0 {
		only.Objects = v.Objects
	}
	return only
}

// Array is one shape of arrays.
type Array struct {
	// Items[index][met] is an item that meets a set of the array's demands ("contains"), given as bits. The last index
	// stands for all later ones.
	Items       [][]*Value
	Least, Most int
	Unique      bool

	// needs[index][unmet] is how many items it takes from an index on to meet these demands, or Unbounded.
	needs [][]int
}

// Demands returns the bits of all of the array's demands.
func (a *Array) Demands() int { return len(a.Items[0]) - 1 }

// Item returns the alternatives at an index.
func (a *Array) Item(index int) []*Value { return a.Items[min(index, len(a.Items)-1)] }

// CanEnd reports whether an array of so many items, with these demands unmet, can be finished.
func (a *Array) CanEnd(count, unmet int) bool {
	needs := a.needs[min(count, len(a.needs)-1)][unmet]
	return needs != Unbounded && max(a.Least, count+needs) <= a.Most
}

// Object is one shape of objects.
type Object struct {
	Properties  []Property   // in the schema's order
	Others      []Region     // the members with other keys
	Reserved    *regular.Set // the keys that are no others: those of the properties, and those that are banned
	Least, Most int
}

// Property is a member with a fixed key.
type Property struct {
	Name      string
	Value     *Value
	Required  bool
	Described bool // the schema lists it
}

// Region is members whose keys are of a set. The regions of an object do not overlap.
type Region struct {
	Keys  *regular.Set
	Value *Value
}

// Possible reports whether an object has the shape, given which values exist.
func (o *Object) Possible(exists func(*Value) bool) bool {
	required, room := 0, 0
	for _, p := range o.Properties {
		switch {
		case exists(p.Value):
			room++
		case p.Required:
			return false
		}
		if p.Required {
			required++
		}
	}
	if slices.ContainsFunc(o.Others, func(r Region) bool { return exists(r.Value) }) {
		room = Unbounded
	}
	return max(required, o.Least) <= min(room, o.Most)
}

// Equal returns the values that equal one of known's or v, however they are written.
func Equal(m *work.Meter, known *Value, v *jsontree.Value) *Value {
	m.Spend(16)
	equal := *known
	switch v.Kind {
	case jsontree.Null, jsontree.Bool:
		equal.Constants |= constantOf(v)
	case jsontree.Number:
		values := []*big.Rat{numbers.Parse(v.Text)}
		for _, s := range known.Numbers {
			values = append(values, s.Listed()...)
		}
		m.Spend(len(values))
		equal.Numbers = present(numbers.List(values, false))
	case jsontree.String:
		var words *regular.Set
		if len(known.Strings) > 0 {
			words = known.Strings[0]
		}
		equal.Strings = present(words.With(m, v.Text))
	case jsontree.Array:
		a := &Array{Least: len(v.Items), Most: len(v.Items), needs: [][]int{{0}}}
		for _, item := range v.Items {
			a.Items = append(a.Items, []*Value{Equal(m, &Value{}, item)})
		}
		a.Items = append(a.Items, []*Value{{}})
		equal.Arrays = append(slices.Clip(known.Arrays), a)
	case jsontree.Object:
		o := &Object{Most: Unbounded}
		for i, key := range v.Keys {
			o.Properties = append(o.Properties, Property{Name: key, Value: Equal(m, &Value{}, v.Items[i]), Required: true})
		}
		equal.Objects = append(slices.Clip(known.Objects), o)
	}
	return &equal
}

// WithoutListed returns v without the constants and numbers of known, which comes from Equal, and without its strings
// where v lists strings.
func (v *Value) WithoutListed(m *work.Meter, known *Value) *Value {
	left := *v
	left.Constants &^= known.Constants
	for _, taken := range known.Numbers {
		left.Numbers = nil
		for _, s := range v.Numbers {
			left.Numbers = append(left.Numbers, s.Without(m, taken)...)
		}
	}
	for _, taken := range known.Strings {
		left.Strings = nil
		for _, s := range v.Strings {
			if s.Listed() == nil {
				left.Strings = append(left.Strings, s)
			} else {
				left.Strings = append(left.Strings, s.Without(m, taken)...)
			}
		}
	}
	return &left
}
