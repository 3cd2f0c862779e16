package schema

import "slices"

// arrayShape is a set of arrays without alternatives. It is read-only.
type arrayShape struct {
	first       []*node // the first items, as far as there are any
	rest        *node   // the others; nil for anything
	contains    []contained
	least, most int
	unique      bool
	repeats     bool // two items must be equal, which is how an array breaks "uniqueItems"
}

// contained demands an item that holds value, at index from or later.
type contained struct {
	from  int
	value *node
}

func (c *compiler) item(a *arrayShape, index int) *node {
	switch {
	case index < len(a.first):
		return a.first[index]
	case a.rest == nil:
		return c.anything
	}
	return a.rest
}

// bothArrays returns the arrays that have both shapes, or nil if it finds that there are none.
func (c *compiler) bothArrays(a, b *arrayShape) *arrayShape {
	switch {
	case a == anyArray || a == b:
		return b
	case b == anyArray:
		return a
	}
	count := max(len(a.first), len(b.first))
	c.meter.Spend(8 + count + len(a.contains) + len(b.contains))
	both := &arrayShape{
		rest: c.and(c.item(a, count), c.item(b, count)), contains: slices.Concat(a.contains, b.contains),
		least: max(a.least, b.least), most: min(a.most, b.most), unique: a.unique || b.unique, repeats: a.repeats || b.repeats,
	}
	for i := range count {
		both.first = append(both.first, c.and(c.item(a, i), c.item(b, i)))
	}
	return c.settleArray(both)
}

// settleArray simplifies a shape that is being built, and returns nil if it finds that no array has it.
func (c *compiler) settleArray(a *arrayShape) *arrayShape {
	var open []contained
	for _, wanted := range a.contains {
		a.least = max(a.least, wanted.from+1)
		if c.empty(c.and(c.item(a, wanted.from), c.not(wanted.value))) {
			continue // that item meets it
		}
		possible := false
		for i := wanted.from; i < a.most && i <= max(wanted.from, len(a.first)); i++ {
			possible = possible || !c.empty(c.and(c.item(a, i), wanted.value))
		}
		if !possible {
			return nil
		}
		if !slices.Contains(open, wanted) {
			open = append(open, wanted)
		}
	}
	a.contains = open
	if a.repeats {
		a.least = max(a.least, 2)
	}
	if a.least > a.most || (a.unique && a.repeats) {
		return nil
	}
	for i := range min(a.least, len(a.first)+1) {
		if c.empty(c.item(a, i)) {
			return nil
		}
	}
	return a
}

// arraysWithout returns shapes that together hold the arrays of a that are not of b. Some may be nil.
func (c *compiler) arraysWithout(a, b *arrayShape) []*arrayShape {
	if c.bothArrays(a, b) == nil {
		return []*arrayShape{a}
	}
	var parts []*arrayShape
	breach := func(shape arrayShape) {
		c.meter.Spend(8 + len(shape.first))
		if settled := c.settleArray(&shape); settled != nil {
			parts = append(parts, c.bothArrays(a, settled))
		}
	}
	free := func(count int) []*node { return slices.Repeat([]*node{c.anything}, count) }
	for i, item := range b.first {
		breach(arrayShape{first: append(free(i), c.not(item)), least: i + 1, most: Unbounded})
	}
	breach(arrayShape{contains: []contained{{len(b.first), c.not(c.item(b, len(b.first)))}}, most: Unbounded})
	for _, wanted := range b.contains {
		breach(arrayShape{first: free(wanted.from), rest: c.not(wanted.value), most: Unbounded})
	}
	breach(arrayShape{most: b.least - 1})
	breach(arrayShape{least: b.most + 1, most: Unbounded})
	if b.unique {
		breach(arrayShape{repeats: true, most: Unbounded})
	}
	if b.repeats {
		breach(arrayShape{unique: true, most: Unbounded})
	}
	return parts
}
