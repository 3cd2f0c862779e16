package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"shale/engine/grammar/internal/numbers"
	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/work"
)

const (
	maxDemands = 4  // of one array; an item can meet any subset of them
	maxRegions = 64 // of one object
)

// planner turns nodes into Values.
type planner struct {
	*compiler
	values  map[*node]*Value
	queue   []*node
	arrays  map[*arrayShape]*Array
	objects map[*objectShape][]*Object
}

func (c *compiler) plan(root *node) *Value {
	p := planner{compiler: c, values: map[*node]*Value{}, arrays: map[*arrayShape]*Array{}, objects: map[*objectShape][]*Object{}}
	value := p.value(root)
	var all []*Value
	for len(p.queue) > 0 {
		n := p.queue[0]
		p.queue = p.queue[1:]
		p.fill(n)
		all = append(all, p.values[n])
	}
	prune(c.meter, all)
	return value
}

// value returns a node's Value, which is filled in later.
func (p *planner) value(n *node) *Value {
	if p.values[n] == nil {
		p.meter.Spend(8)
		p.values[n] = &Value{}
		p.queue = append(p.queue, n)
	}
	return p.values[n]
}

func (p *planner) fill(n *node) {
	p.blame = cmp.Or(n.blame, p.blame)
	s, v := p.expand(n), p.values[n]
	if p.Unseen {
		s = s.only(s.likely())
	}
	v.Constants = s.constants
	v.Strings = s.strings
	v.Numbers = slices.DeleteFunc(slices.Clone(s.numbers), func(n *numbers.Set) bool {
		writable, _ := n.Read(p.meter, "", Spelling(p.Unseen))
		return !writable
	})
	for _, shape := range s.arrays {
		if p.arrays[shape] == nil {
			p.arrays[shape] = p.array(shape)
		}
		v.Arrays = append(v.Arrays, p.arrays[shape])
	}
	for _, shape := range s.objects {
		if _, known := p.objects[shape]; !known {
			p.objects[shape] = p.witnessed(p.spellOut(shape, p.regions(shape)))
		}
		v.Objects = append(v.Objects, p.objects[shape]...)
		p.limit(len(v.Objects))
	}
}

// Spelling returns how numbers are written. A model that does not see the schema often wants a number outside it, and
// must not get there by an exponent. Its integers are those that every client can read.
func Spelling(unseen bool) numbers.Spelling {
	if unseen {
		return numbers.Spelling{Digits: 18, Decimals: 24}
	}
	return numbers.Spelling{Digits: 40, Decimals: 40, Scientific: true}
}

// loosen is cannot, for a demand that is dropped after all negations were worked out, and so rules out no value.
func (p *planner) loosen(format string, args ...any) {
	if p.Rigor == Exact {
		p.cannot(format, args...)
	}
}

func (p *planner) limit(alternatives int) {
	if alternatives > maxAlternatives {
		work.Stop(fmt.Errorf("its %q unfolds to more than %d alternatives for one value", p.blame, maxAlternatives))
	}
}

func (p *planner) array(shape *arrayShape) *Array {
	if shape.repeats {
		p.loosen(`it negates "uniqueItems" by its %q`, p.blame)
	}
	demands := shape.contains
	if len(demands) > maxDemands {
		p.loosen(`it demands more than %d items of one array, by "contains" or by its %q`, maxDemands, p.blame)
		demands = demands[:maxDemands]
	}
	last := len(shape.first)
	for _, demand := range demands {
		last = max(last, demand.from)
	}
	a := &Array{Least: shape.least, Most: shape.most, Unique: shape.unique}
	for index := range last + 1 {
		p.meter.Spend(4 << len(demands))
		items := []*node{p.item(shape, index)}
		for _, demand := range demands {
			for _, item := range items {
				if index < demand.from {
					item = p.nothing
				}
				items = append(items, p.and(item, demand.value))
			}
		}
		row := make([]*Value, len(items))
		for met, item := range items {
			row[met] = p.value(item)
		}
		a.Items = append(a.Items, row)
	}
	return a
}

// regions divides the keys that are no properties by the rules that hold for them.
func (p *planner) regions(shape *objectShape) []keyRule {
	regions := []keyRule{{keys: regular.Anything(), value: p.anything}}
	for _, rule := range shape.others {
		var split []keyRule
		for _, r := range regions {
			inside := keyRule{r.keys.And(p.meter, rule.keys), p.and(r.value, rule.value), r.invites || rule.invites}
			r.keys = r.keys.Without(p.meter, rule.keys)
			split = append(split, inside, r)
		}
		p.meter.Spend(2 * len(split))
		regions = slices.DeleteFunc(split, func(r keyRule) bool { return r.keys.Empty() || r.value == p.nothing })
		if len(regions) > maxRegions {
			work.Stop(fmt.Errorf(`its "patternProperties" overlap in more than %d ways`, maxRegions))
		}
	}
	if p.closed(shape) {
		return slices.DeleteFunc(regions, func(r keyRule) bool { return !r.invites })
	}
	return regions
}

// spellOut makes properties of the regions that have few keys, where it matters how many members there can be, or which.
func (p *planner) spellOut(shape *objectShape, regions []keyRule) (*objectShape, []keyRule) {
	if shape.least == 0 && len(shape.witnesses) == 0 {
		return shape, regions
	}
	p.meter.Spend(4 * len(shape.properties))
	spelled := *shape
	spelled.properties, spelled.places = slices.Clone(shape.properties), maps.Clone(shape.places)
	regions = slices.DeleteFunc(regions, func(r keyRule) bool {
		names, few := r.keys.Few(p.meter)
		for i := 0; few && i < len(names); i++ {
			spelled.put(p.property(shape, names[i]))
		}
		return few
	})
	return &spelled, regions
}

// closed reports whether an object gets only the members that its schema asks for.
func (p *planner) closed(shape *objectShape) bool {
	if !p.Unseen || !shape.lists {
		return false
	}
	asked := 0
	for _, property := range shape.properties {
		if property.required || (property.described && !p.empty(property.value)) {
			asked++
		}
	}
	return asked >= shape.least
}

// witnessed returns a shape as objects in each of which required members meet its witnesses.
func (p *planner) witnessed(shape *objectShape, regions []keyRule) []*Object {
	if len(shape.witnesses) == 0 {
		return []*Object{p.object(shape, regions)}
	}
	w, rest := shape.witnesses[0], *shape
	rest.witnesses = shape.witnesses[1:]
	p.blame = w.blame
	p.meter.Spend(8 + len(shape.properties))
	always := func(value *node) bool { return p.empty(p.and(value, p.not(w.value))) }
	if slices.ContainsFunc(shape.properties, func(m property) bool { return m.required && p.covers(w, m.name) && always(m.value) }) {
		return p.witnessed(&rest, regions)
	}
	if slices.ContainsFunc(regions, func(r keyRule) bool {
		return !p.empty(p.and(r.value, w.value)) && !r.keys.And(p.meter, w.keys).Empty()
	}) {
		p.loosen("its %q tells objects apart by properties that it does not list", w.blame)
		return p.witnessed(&rest, regions)
	}
	var objects []*Object
	for _, m := range shape.properties {
		if !p.covers(w, m.name) {
			continue
		}
		if met := p.bothObjects(&rest, objectWith(property{name: m.name, value: w.value, required: true})); met != nil {
			objects = append(objects, p.witnessed(met, regions)...)
			p.limit(len(objects))
		}
	}
	return objects
}

func (p *planner) object(shape *objectShape, regions []keyRule) *Object {
	p.meter.Spend(8 + 4*len(shape.properties))
	o := &Object{Least: shape.least, Most: shape.most}
	closed := p.closed(shape)
	var names []string
	for _, m := range shape.properties {
		names = append(names, m.name)
		if m.required || m.described || !closed {
			o.Properties = append(o.Properties, Property{m.name, p.value(m.value), m.required, m.described})
		}
	}
	o.Reserved = regular.Words(names)
	for _, r := range regions {
		o.Others = append(o.Others, Region{regular.NewSet(p.meter, r.keys, 0, Unbounded), p.value(r.value)})
	}
	return o
}
