package schema

import (
	"fmt"
	"math/big"
	"slices"

	"shale/engine/grammar/internal/numbers"
	"shale/engine/grammar/internal/regular"
	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

const (
	// maxAlternatives bounds the shapes of one type that a value may have. All are followed at once while it is written.
	maxAlternatives = 256
	// maxPlainProduct is the most shapes that Plain makes by multiplying two choices.
	maxPlainProduct = 16
)

// Constants is a set of JSON's three words.
type Constants uint8

// The constants.
const (
	Null Constants = 1 << iota
	True
	False
)

// set is values: those that have any one of its shapes. It is read-only.
type set struct {
	constants Constants
	numbers   []*numbers.Set
	strings   []*regular.Set
	arrays    []*arrayShape
	objects   []*objectShape

	typed bool          // the schema names its types
	meant jsontree.Kind // if it does not, those that its keywords are about; 0 for any
}

var (
	anyArray  = &arrayShape{most: Unbounded}
	anyObject = &objectShape{most: Unbounded}
)

func everything() set {
	return set{
		constants: Null | True | False, numbers: []*numbers.Set{numbers.All()}, strings: []*regular.Set{regular.All()},
		arrays: []*arrayShape{anyArray}, objects: []*objectShape{anyObject},
	}
}

func kindsOf(constants Constants, numbers, strings, arrays, objects int) (kinds jsontree.Kind) {
	for i, count := range [...]int{int(constants & Null), int(constants &^ Null), numbers, strings, arrays, objects} {
		if count > 0 {
			kinds |= jsontree.Null << i
		}
	}
	return kinds
}

func (s set) kinds() jsontree.Kind {
	return kindsOf(s.constants, len(s.numbers), len(s.strings), len(s.arrays), len(s.objects))
}

// likely returns the types that the schema's author had in mind.
func (s set) likely() jsontree.Kind {
	if kinds := s.kinds() & s.meant; kinds != 0 && !s.typed {
		return kinds
	}
	return s.kinds()
}

// only returns the values of these kinds.
func (s set) only(kinds jsontree.Kind) set {
	if kinds&jsontree.Null == 0 {
		s.constants &^= Null
	}
	if kinds&jsontree.Bool == 0 {
		s.constants &= Null
	}
	if kinds&jsontree.Number == 0 {
		s.numbers = nil
	}
	if kinds&jsontree.String == 0 {
		s.strings = nil
	}
	if kinds&jsontree.Array == 0 {
		s.arrays = nil
	}
	if kinds&jsontree.Object == 0 {
		s.objects = nil
	}
	return s
}

// shapes gathers the alternatives of one type.
type shapes[S comparable] struct {
	c    *compiler
	any  S // the shape that holds all others
	list []S
}

func (g *shapes[S]) add(shapes ...S) {
	var none S
	for _, shape := range shapes {
		g.c.meter.Spend(1 + len(g.list)/32)
		switch {
		case shape == none || slices.Contains(g.list, shape) || slices.Contains(g.list, g.any):
		case shape == g.any || (len(g.list) == maxAlternatives && g.c.Rigor == Plain):
			g.list = []S{g.any}
		case len(g.list) == maxAlternatives:
			work.Stop(fmt.Errorf("its %q unfolds to more than %d alternatives for one value", g.c.blame, maxAlternatives))
		default:
			g.list = append(g.list, shape)
		}
	}
}

func (c *compiler) union(sets ...set) set {
	u := set{typed: true}
	allNumbers := shapes[*numbers.Set]{c: c, any: numbers.All()}
	allStrings := shapes[*regular.Set]{c: c, any: regular.All()}
	arrays := shapes[*arrayShape]{c: c, any: anyArray}
	objects := shapes[*objectShape]{c: c, any: anyObject}
	// Lists of constants are joined, so that any number of them is one alternative.
	var words []string
	var integers, others []*big.Rat
	for _, s := range sets {
		u.constants |= s.constants
		u.typed = u.typed && s.typed
		u.meant |= s.likely()
		for _, n := range s.numbers {
			switch {
			case n.Listed() == nil:
				allNumbers.add(n)
			case n.Integer():
				integers = append(integers, n.Listed()...)
			default:
				others = append(others, n.Listed()...)
			}
			c.meter.Spend(16 * len(n.Listed()))
		}
		for _, text := range s.strings {
			if text.Listed() == nil {
				allStrings.add(text)
			}
			c.meter.Spend(2 * len(text.Listed()))
			words = append(words, text.Listed()...)
		}
		arrays.add(s.arrays...)
		objects.add(s.objects...)
	}
	allNumbers.add(numbers.List(integers, true), numbers.List(others, false))
	allStrings.add(regular.Words(words))
	u.numbers, u.strings, u.arrays, u.objects = allNumbers.list, allStrings.list, arrays.list, objects.list
	return u
}

func intersectShapes[S comparable](c *compiler, anyShape S, as, bs []S, and func(a, b S) S) []S {
	if c.Rigor == Plain && len(as) > 1 && len(bs) > 1 && len(as)*len(bs) > maxPlainProduct {
		return as
	}
	both := shapes[S]{c: c, any: anyShape}
	for _, a := range as {
		for _, b := range bs {
			both.add(and(a, b))
		}
	}
	return both.list
}

func (c *compiler) intersect(a, b set) set {
	c.meter.Spend(4)
	m := c.meter
	both := set{constants: a.constants & b.constants, typed: a.typed || b.typed, meant: a.likely() & b.likely()}
	both.numbers = intersectShapes(c, numbers.All(), a.numbers, b.numbers, func(a, b *numbers.Set) *numbers.Set { return a.And(m, b) })
	both.strings = intersectShapes(c, regular.All(), a.strings, b.strings, func(a, b *regular.Set) *regular.Set { return a.And(m, b) })
	both.arrays = intersectShapes(c, anyArray, a.arrays, b.arrays, c.bothArrays)
	both.objects = intersectShapes(c, anyObject, a.objects, b.objects, c.bothObjects)
	return both
}

func subtractShapes[S comparable](c *compiler, anyShape S, as, bs []S, without func(a, b S) []S) []S {
	for _, b := range bs {
		left := shapes[S]{c: c, any: anyShape}
		for _, a := range as {
			if a != b && b != anyShape {
				left.add(without(a, b)...)
			}
		}
		as = left.list
	}
	return as
}

// subtract returns the values of a that are not in b.
func (c *compiler) subtract(a, b set) set {
	c.meter.Spend(4)
	m := c.meter
	c.negated = c.negated || a.kinds()&b.kinds() != 0
	a.constants &^= b.constants
	a.numbers = subtractShapes(c, numbers.All(), a.numbers, b.numbers, func(a, b *numbers.Set) []*numbers.Set { return a.Without(m, b) })
	a.strings = subtractShapes(c, regular.All(), a.strings, b.strings, func(a, b *regular.Set) []*regular.Set { return a.Without(m, b) })
	a.arrays = subtractShapes(c, anyArray, a.arrays, b.arrays, c.arraysWithout)
	a.objects = subtractShapes(c, anyObject, a.objects, b.objects, c.objectsWithout)
	return a
}

// exactlyOne returns the values that are in one of sets and no other. It goes by halves, so that a long list of
// constants is not compared pair by pair.
func (c *compiler) exactlyOne(sets []set) set {
	if len(sets) <= 1 {
		return c.union(sets...)
	}
	left, right := sets[:len(sets)/2], sets[len(sets)/2:]
	return c.union(c.subtract(c.exactlyOne(left), c.union(right...)), c.subtract(c.exactlyOne(right), c.union(left...)))
}
