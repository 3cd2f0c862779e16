package grammar

import (
	"slices"

	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/schema"
)

// maxEarlyOthers bounds the undeclared members that come while a required one is missing. A weak model would else go on
// inventing keys, unable to close the object.
const maxEarlyOthers = 4

// object is an object of one shape, between two members. It is the same whether it is written as JSON or in tags.
type object struct {
	shape   *schema.Object
	ordered bool
	count   int          // of the members so far
	others  int          // those of them that are no properties
	missing int          // the required properties that are not among them
	passed  []bool       // by property, whether it was written or can no longer be
	taken   *regular.Set // the keys that no other member may have
}

func newObject(shape *schema.Object, ordered bool) object {
	o := object{shape: shape, ordered: ordered, passed: make([]bool, len(shape.Properties)), taken: shape.Reserved}
	for _, p := range shape.Properties {
		if p.Required {
			o.missing++
		}
	}
	return o
}

func (o object) mayEnd() bool { return o.missing == 0 && o.count >= o.shape.Least }

// keys is the keys that may come next, each spelled by spell: those after which the object can still be finished.
func (o object) keys(a *automaton, spell func(*regular.Set) *state) *state {
	a.meter.Spend(4 + len(o.passed))
	roomy := o.count+o.missing < o.shape.Most // for a member that is not required
	left := 0
	for _, passed := range o.passed {
		if !passed {
			left++
		}
	}
	var names []string
	for i, p := range o.shape.Properties {
		if o.passed[i] {
			continue
		}
		if (p.Required || roomy) && (len(o.shape.Others) > 0 || o.count+left >= o.shape.Least) {
			names = append(names, p.Name)
		}
		if o.ordered && p.Required {
			break
		}
		if o.ordered {
			left--
		}
	}
	var others []*state
	if roomy && (o.missing == 0 || (!o.ordered && o.others < maxEarlyOthers)) {
		for _, region := range o.shape.Others {
			others = append(others, spell(region.Keys))
		}
	}
	return a.either(spell(regular.Words(names)), a.except(a.either(others...), spell(o.taken)))
}

// with returns the value of a key that may come next, and the object after that member.
func (o object) with(a *automaton, key string) (*schema.Value, object) {
	a.meter.Spend(2 + len(o.passed)/8 + len(o.shape.Others)*(1+len(key)/8))
	o.count++
	o.passed = slices.Clone(o.passed)
	place := slices.IndexFunc(o.shape.Properties, func(p schema.Property) bool { return p.Name == key })
	for i := range o.passed {
		o.passed[i] = o.passed[i] || i == place || (o.ordered && (i < place || place < 0))
	}
	if place < 0 {
		o.others++
		o.taken = o.taken.With(a.meter, key)
		return otherValue(o.shape, key), o
	}
	if o.shape.Properties[place].Required {
		o.missing--
	}
	return o.shape.Properties[place].Value, o
}

// otherValue returns the value of a member that is no property.
func otherValue(shape *schema.Object, key string) *schema.Value {
	for _, region := range shape.Others {
		if region.Keys.Has(key) {
			return region.Value
		}
	}
	return &schema.Value{}
}

func (a *automaton) openObject(shape *schema.Object, s *style) *state {
	return a.members(newObject(shape, s.ordered), s)
}

// members is the rest of a JSON object.
func (a *automaton) members(o object, s *style) *state {
	keys := o.keys(a, func(set *regular.Set) *state { return s.key(a, set) })
	member := a.capture(keys, &sequel{s.lastKey, func(key string) *state {
		v, after := o.with(a, s.readKey(a, key))
		return a.chain(a.either(a.end, a.literal(" ")), a.value(v, s), a.later(false, afterMemberBytes, func() *state { return a.members(after, s) }))
	}})
	return a.closeOrGoOn(o.count == 0, o.mayEnd(), "}", member)
}
