// Package numbers holds the sets of numbers that a schema can describe, exactly, and says which beginnings of a JSON
// number lead into one.
package numbers

import (
	"math/big"
	"slices"
	"strconv"
	"strings"

	"shale/engine/grammar/internal/work"
)

// arithmetic is the steps that a few operations on fractions count as.
const arithmetic = 16

// Bound is an end of a range. Without a value, the range has no end there.
type Bound struct {
	Value     *big.Rat
	Exclusive bool
}

// Set is a set of numbers. Nil is the empty set, and no other is empty. A Set is read-only.
type Set struct {
	values []*big.Rat // sorted. If there are any, they are the set, and the next five fields are unused.

	low, high Bound
	step      *big.Rat   // if set, each number is a multiple of it
	notSteps  []*big.Rat // none is a multiple of one of these
	holes     []*big.Rat // sorted; these are left out

	integer bool // the numbers are written with digits alone
}

var (
	all      = &Set{}
	integers = &Set{step: big.NewRat(1, 1), integer: true}
)

// All is every number.
func All() *Set { return all }

// Integers is the whole numbers, written with digits alone.
func Integers() *Set { return integers }

// Above is the numbers from a bound on.
func Above(low Bound) *Set { return &Set{low: low} }

// Below is the numbers up to a bound.
func Below(high Bound) *Set { return &Set{high: high} }

// Multiples is the multiples of a positive number.
func Multiples(step *big.Rat) *Set { return &Set{step: step} }

// List is some numbers. It takes over the slice. integer says that they are to be written with digits alone.
func List(values []*big.Rat, integer bool) *Set {
	if len(values) == 0 {
		return nil
	}
	return &Set{values: sorted(values), integer: integer}
}

func sorted(values []*big.Rat) []*big.Rat {
	slices.SortFunc(values, compare)
	return slices.CompactFunc(values, func(a, b *big.Rat) bool { return compare(a, b) == 0 })
}

// compare is Cmp, without the products that it takes even of integers.
func compare(a, b *big.Rat) int {
	if a.IsInt() && b.IsInt() {
		return a.Num().Cmp(b.Num())
	}
	return a.Cmp(b)
}

// Listed returns the numbers of a list, which the caller must not change, and nil for any other set.
func (s *Set) Listed() []*big.Rat {
	if s == nil {
		return nil
	}
	return s.values
}

// Integer reports whether the numbers are written with digits alone.
func (s *Set) Integer() bool { return s.integer }

// Parse returns the value of a JSON number. One of absurd length or size is rounded, far outside what can be written.
func Parse(text string) *big.Rat {
	const most = 400
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	scale, _ := strconv.Atoi(exponent) // 0 without one, and the nearest int for one that is too large
	if len(text) <= most && scale >= -most && scale <= most {
		value, _ := new(big.Rat).SetString(text)
		return value
	}
	rounded, _ := strconv.ParseFloat(text, 64)
	if value := new(big.Rat).SetFloat64(rounded); value != nil {
		return value
	}
	if rounded < 0 {
		return new(big.Rat).Neg(power(most))
	}
	return power(most)
}

// power returns 10 to the nth.
func power(n int) *big.Rat {
	p := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, -n))), nil))
	if n < 0 {
		p.Inv(p)
	}
	return p
}

// admits reports whether x is on the inner side of a bound: side is 1 for a lower bound, and -1 for an upper one.
func (b Bound) admits(x *big.Rat, side int) bool {
	if b.Value == nil {
		return true
	}
	order := compare(x, b.Value)
	return order == side || (order == 0 && !b.Exclusive)
}

func tighter(a, b Bound, side int) Bound {
	if b.Value != nil && a.admits(b.Value, side) {
		return b
	}
	return a
}

func divides(step, x *big.Rat) bool { return new(big.Rat).Quo(x, step).IsInt() }

// commonStep returns the least common multiple. Nil stands for no step.
func commonStep(a, b *big.Rat) *big.Rat {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	ratio := new(big.Rat).Quo(a, b)
	return new(big.Rat).Mul(a, new(big.Rat).SetInt(ratio.Denom()))
}

// Has reports whether x is of the set.
func (s *Set) Has(m *work.Meter, x *big.Rat) bool {
	m.Spend(arithmetic * (1 + len(s.notSteps)))
	if s.values != nil {
		_, found := slices.BinarySearchFunc(s.values, x, compare)
		return found
	}
	_, hole := slices.BinarySearchFunc(s.holes, x, compare)
	return !hole && s.low.admits(x, 1) && s.high.admits(x, -1) && (s.step == nil || divides(s.step, x)) &&
		!slices.ContainsFunc(s.notSteps, func(step *big.Rat) bool { return divides(step, x) })
}

// hasBetween reports whether the set has a number within two bounds that is a multiple of grid, if that is set.
func (s *Set) hasBetween(m *work.Meter, low, high Bound, grid *big.Rat) bool {
	m.Spend(2 * arithmetic)
	if s.values != nil {
		first, _ := slices.BinarySearchFunc(s.values, low.Value, compare)
		for _, x := range s.values[first:] {
			if !high.admits(x, -1) {
				break
			}
			m.Spend(arithmetic)
			if low.admits(x, 1) && (grid == nil || divides(grid, x)) {
				return true
			}
		}
		return false
	}
	low = tighter(low, s.low, 1)
	high = tighter(high, s.high, -1)
	bounded := low.Value != nil && high.Value != nil
	if bounded && compare(low.Value, high.Value) >= 0 {
		return !low.Exclusive && high.admits(low.Value, -1) && s.Has(m, low.Value) && (grid == nil || divides(grid, low.Value))
	}
	step := commonStep(s.step, grid)
	if step == nil {
		return true
	}
	m.Spend(arithmetic * (1 + len(s.notSteps) + (step.Num().BitLen()+step.Denom().BitLen())/64))
	if slices.ContainsFunc(s.notSteps, func(not *big.Rat) bool { return divides(not, step) }) {
		return false
	}
	if !bounded {
		return true
	}
	count := new(big.Rat).Quo(low.Value, step)
	x := new(big.Rat).SetInt(new(big.Int).Div(count.Num(), count.Denom()))
	for x.Mul(x, step); high.admits(x, -1); x.Add(x, step) {
		if low.admits(x, 1) && s.Has(m, x) {
			return true
		}
	}
	return false
}

func (s *Set) filter(keep func(*big.Rat) bool, integer bool) *Set {
	values := slices.DeleteFunc(slices.Clone(s.values), func(x *big.Rat) bool { return !keep(x) })
	if len(values) == 0 {
		return nil
	}
	return &Set{values: values, integer: integer}
}

// And is the numbers that are in both sets.
func (s *Set) And(m *work.Meter, other *Set) *Set {
	integer := s.integer || other.integer
	switch {
	case s == all || s == other:
		return other
	case other == all:
		return s
	case s.values != nil:
		return s.filter(func(x *big.Rat) bool { return other.Has(m, x) }, integer)
	case other.values != nil:
		return other.And(m, s)
	}
	m.Spend(4 * (len(s.holes) + len(other.holes)))
	both := &Set{
		low: tighter(s.low, other.low, 1), high: tighter(s.high, other.high, -1), step: commonStep(s.step, other.step),
		notSteps: slices.Concat(s.notSteps, other.notSteps), holes: sorted(slices.Concat(s.holes, other.holes)), integer: integer,
	}
	if !both.hasBetween(m, Bound{}, Bound{}, nil) {
		return nil
	}
	return both
}

// Without returns sets that together hold the numbers of s that are not in other.
func (s *Set) Without(m *work.Meter, other *Set) []*Set {
	var parts []*Set
	switch {
	case s.values != nil:
		parts = append(parts, s.filter(func(x *big.Rat) bool { return !other.Has(m, x) }, s.integer))
	case other.values == nil && s.And(m, other) == nil:
		parts = append(parts, s)
	default:
		for _, outside := range other.complement() {
			parts = append(parts, s.And(m, outside))
		}
	}
	return slices.DeleteFunc(parts, func(part *Set) bool { return part == nil })
}

func (s *Set) complement() []*Set {
	if s.values != nil {
		return []*Set{{holes: s.values}}
	}
	var parts []*Set
	if s.low.Value != nil {
		parts = append(parts, Below(Bound{s.low.Value, !s.low.Exclusive}))
	}
	if s.high.Value != nil {
		parts = append(parts, Above(Bound{s.high.Value, !s.high.Exclusive}))
	}
	if s.step != nil {
		parts = append(parts, &Set{notSteps: []*big.Rat{s.step}})
	}
	for _, step := range s.notSteps {
		parts = append(parts, Multiples(step))
	}
	if len(s.holes) > 0 {
		parts = append(parts, &Set{values: s.holes})
	}
	return parts
}
