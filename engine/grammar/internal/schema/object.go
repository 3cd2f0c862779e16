package schema

import (
	"fmt"
	"slices"

	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/work"
)

// objectShape is a set of objects without alternatives. It is read-only.
type objectShape struct {
	properties  []property
	places      map[string]int // of the properties, by name
	others      []keyRule      // each holds for every member that is not among the properties
	witnesses   []witness
	least, most int
	lists       bool // the schema has "properties"
}

type property struct {
	name      string
	value     *node
	required  bool
	described bool // the schema lists it, and does not merely test it
}

// keyRule is what the members with certain keys must hold.
type keyRule struct {
	keys    *regular.DFA
	value   *node
	invites bool // the schema asks for such members
}

// witness demands a member whose key is among keys and not a property of except, and which holds value. It is how an
// object breaks a keyRule.
type witness struct {
	keyRule
	except *objectShape
	blame  string
}

func (c *compiler) covers(w witness, name string) bool {
	c.meter.Spend(1 + len(name)/8)
	_, excepted := w.except.places[name]
	return !excepted && w.keys.Match(name)
}

// maxNameBytes bounds the name of a property, which is compared and looked up many times.
const maxNameBytes = 1024

func checkName(name string) string {
	if len(name) > maxNameBytes {
		work.Stop(fmt.Errorf("it names a property of more than %d bytes", maxNameBytes))
	}
	return name
}

// put adds a property, or replaces it. Only a shape that is being built may be changed.
func (o *objectShape) put(p property) {
	if i, known := o.places[p.name]; known {
		o.properties[i] = p
		return
	}
	if o.places == nil {
		o.places = map[string]int{}
	}
	o.places[checkName(p.name)] = len(o.properties)
	o.properties = append(o.properties, p)
}

func objectWith(p property) *objectShape {
	o := &objectShape{most: Unbounded}
	o.put(p)
	return o
}

// property returns what a shape says of a member, whether it names it or not.
func (c *compiler) property(o *objectShape, name string) property {
	if i, known := o.places[name]; known {
		return o.properties[i]
	}
	p := property{name: name, value: c.anything}
	for _, rule := range o.others {
		c.meter.Spend(1 + len(name)/8)
		if rule.keys.Match(name) {
			p.value = c.and(p.value, rule.value)
			p.described = p.described || rule.invites
		}
	}
	return p
}

// bothObjects returns the objects that have both shapes, or nil if it finds that there are none.
func (c *compiler) bothObjects(a, b *objectShape) *objectShape {
	switch {
	case a == anyObject || a == b:
		return b
	case b == anyObject:
		return a
	case c.exclude(a, b) || c.exclude(b, a):
		return nil
	}
	c.meter.Spend(12 + 4*(len(a.properties)+len(b.properties)) + 2*(len(a.others)+len(b.others)+len(a.witnesses)+len(b.witnesses)))
	both := &objectShape{
		others: slices.Concat(a.others, b.others), witnesses: slices.Concat(a.witnesses, b.witnesses),
		least: max(a.least, b.least), most: min(a.most, b.most), lists: a.lists || b.lists,
	}
	// The order is that in which the schema lists them, which a mere mention must not change.
	for _, described := range []bool{true, false} {
		for _, p := range slices.Concat(a.properties, b.properties) {
			if _, done := both.places[p.name]; !done && p.described == described {
				inA, inB := c.property(a, p.name), c.property(b, p.name)
				both.put(property{p.name, c.and(inA.value, inB.value), inA.required || inB.required, inA.described || inB.described})
			}
		}
	}
	if !c.possibleObject(both) {
		return nil
	}
	return both
}

// exclude reports whether a requires a member that b cannot have. Most shapes of a oneOf differ so, and this finds it
// without building their intersection.
func (c *compiler) exclude(a, b *objectShape) bool {
	c.meter.Spend(1 + len(a.properties)/8)
	return slices.ContainsFunc(a.properties, func(p property) bool {
		return p.required && c.empty(c.and(p.value, c.property(b, p.name).value))
	})
}

func (c *compiler) possibleObject(o *objectShape) bool {
	required := 0
	for _, p := range o.properties {
		if p.required {
			required++
			if c.empty(p.value) {
				return false
			}
		}
	}
	return max(required, o.least) <= o.most && !slices.ContainsFunc(o.witnesses, func(w witness) bool { return !c.canWitness(o, w) })
}

func (c *compiler) canWitness(o *objectShape, w witness) bool {
	c.meter.Spend(len(o.properties) + len(o.others))
	value := w.value
	for _, rule := range o.others {
		if rule.keys == regular.Anything() || rule.keys == w.keys {
			value = c.and(value, rule.value)
		}
	}
	return !c.empty(value) || slices.ContainsFunc(o.properties, func(p property) bool {
		return c.covers(w, p.name) && !c.empty(c.and(p.value, w.value))
	})
}

// objectsWithout returns shapes that together hold the objects of a that are not of b. Some may be nil.
func (c *compiler) objectsWithout(a, b *objectShape) []*objectShape {
	if c.bothObjects(a, b) == nil {
		return []*objectShape{a}
	}
	var parts []*objectShape
	for _, breach := range c.breaches(b) {
		parts = append(parts, c.bothObjects(a, breach))
	}
	return parts
}

// breaches returns a shape for each way in which an object can fail to have this one.
func (c *compiler) breaches(o *objectShape) []*objectShape {
	c.meter.Spend(16 * (len(o.properties) + 1) * (1 + len(o.others) + len(o.witnesses)))
	var breaches []*objectShape
	for _, p := range o.properties {
		if p.required {
			breaches = append(breaches, objectWith(property{name: p.name, value: c.nothing}))
		}
		if p.value != c.anything {
			breaches = append(breaches, objectWith(property{name: p.name, value: c.not(p.value), required: true}))
		}
	}
	for _, rule := range o.others {
		if rule.value != c.anything {
			breach := c.mentioning(o)
			breach.witnesses = []witness{{keyRule{keys: rule.keys, value: c.not(rule.value)}, o, c.blame}}
			breaches = append(breaches, breach)
		}
	}
	for _, w := range o.witnesses {
		breach := c.mentioning(w.except)
		breach.others = []keyRule{{keys: w.keys, value: c.not(w.value)}}
		breaches = append(breaches, breach)
	}
	if o.least > 0 {
		breaches = append(breaches, &objectShape{most: o.least - 1})
	}
	if o.most != Unbounded {
		breaches = append(breaches, &objectShape{least: o.most + 1, most: Unbounded})
	}
	return breaches
}

// mentioning returns a shape that has the properties of o, and demands nothing of them.
func (c *compiler) mentioning(o *objectShape) *objectShape {
	mention := &objectShape{most: Unbounded}
	for _, p := range o.properties {
		mention.put(property{name: p.name, value: c.anything})
	}
	return mention
}
