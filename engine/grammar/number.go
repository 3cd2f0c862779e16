package grammar

import (
	"math/big"
	"strconv"
	"strings"

	"shale/engine/jsontree"
)

// Numbers have a bounded length, so that a model cannot count for ever and every client can read them.
const (
	maxDigits          = 18
	maxBoundedDecimals = 6
)

func (c *compiler) number(a all, whole bool) *Rule {
	digit := span('0', '9', "")
	low, high := a.bounds("minimum", "exclusiveMinimum"), a.bounds("maximum", "exclusiveMaximum")
	if len(low)+len(high) == 0 {
		integer := Sequence(Optional(Literal("-")), Choice(Literal("0"), Sequence(span('1', '9', ""), Repeat(digit, 0, maxDigits-1))))
		if whole {
			return integer
		}
		return Sequence(integer, Optional(Sequence(Literal("."), Repeat(digit, 1, maxDigits))),
			Optional(Sequence(oneOf("eE"), Optional(oneOf("+-")), Repeat(digit, 1, 2))))
	}
	rule := Choice()
	for decimals := 0; decimals <= maxBoundedDecimals && (decimals == 0 || !whole) && c.spend(4); decimals++ {
		from, to := -tightest(low, decimals, -1), tightest(high, decimals, 1)
		n := numerals{digit, decimals}
		rule.parts = append(rule.parts, n.between(max(from, 0), to), Sequence(Literal("-"), n.between(max(-to, 1), -from)))
	}
	return rule
}

type bound struct {
	value     *big.Rat
	exclusive bool
}

func (a all) bounds(inclusive, exclusive string) []bound {
	var bounds []bound
	for _, t := range a {
		strict := t.schema.Get(exclusive)
		if v := t.schema.Get(inclusive); v.Is(jsontree.Number) {
			bounds = append(bounds, bound{exact(v), strict != nil && strict.Text == "true"}) // draft 4's form
		}
		if strict.Is(jsontree.Number) {
			bounds = append(bounds, bound{exact(strict), true})
		}
	}
	return bounds
}

// exact returns a number's value. It goes by way of a float, which bounds the exponent, unless it is an integer.
func exact(v *jsontree.Value) *big.Rat {
	if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
		return big.NewRat(n, 1)
	}
	f, _ := strconv.ParseFloat(v.Text, 64) // out of range gives an infinity
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(max(-1e30, min(f, 1e30)), 'g', -1, 64))
	return r
}

// tightest returns the largest count of the last decimal's units that stays within upper bounds. With a sign of -1
// it mirrors lower bounds into upper ones.
func tightest(bounds []bound, decimals int, sign int64) int64 {
	const beyond = 1_000_000_000_000_000_000 // the first number of more than maxDigits
	most := big.NewInt(beyond - 1)
	for range decimals {
		sign *= 10
	}
	for _, b := range bounds {
		scaled := new(big.Rat).Mul(b.value, big.NewRat(sign, 1))
		n := new(big.Int).Div(scaled.Num(), scaled.Denom())
		if b.exclusive && scaled.IsInt() {
			n.Sub(n, big.NewInt(1))
		}
		if n.Cmp(most) < 0 {
			most = n
		}
	}
	if most.Cmp(big.NewInt(-beyond)) < 0 {
		return -beyond
	}
	return most.Int64()
}

// numerals spells counts with a point before their last decimals digits.
type numerals struct {
	digit    *Rule
	decimals int
}

func (n numerals) between(from, to int64) *Rule {
	rule := Choice()
	if from > to {
		return rule
	}
	pad := func(v int64) string {
		text := strconv.FormatInt(v, 10)
		return strings.Repeat("0", max(0, n.decimals+1-len(text))) + text
	}
	low, high := pad(from), pad(to)
	for ; len(low) < len(high); low = "1" + strings.Repeat("0", len(low)) {
		rule.parts = append(rule.parts, n.sameLength(low, strings.Repeat("9", len(low))))
	}
	rule.parts = append(rule.parts, n.sameLength(low, high))
	return rule
}

func (n numerals) sameLength(low, high string) *Rule {
	if low == "" {
		return Sequence()
	}
	point := Sequence()
	if len(low) == n.decimals {
		point = Literal(".")
	}
	if low[0] == high[0] {
		return Sequence(point, Literal(low[:1]), n.sameLength(low[1:], high[1:]))
	}
	zeros, nines := strings.Repeat("0", len(low)-1), strings.Repeat("9", len(low)-1)
	rule, first, last := Choice(), low[0], high[0]
	if low[1:] != zeros {
		rule.parts, first = append(rule.parts, Sequence(Literal(low[:1]), n.sameLength(low[1:], nines))), first+1
	}
	if high[1:] != nines {
		rule.parts, last = append(rule.parts, Sequence(Literal(high[:1]), n.sameLength(zeros, high[1:]))), last-1
	}
	rule.parts = append(rule.parts, Sequence(span(first, last, ""), n.anyDigits(len(zeros))))
	return Sequence(point, rule)
}

func (n numerals) anyDigits(count int) *Rule {
	if n.decimals == 0 || count < n.decimals {
		return Repeat(n.digit, count, count)
	}
	return Sequence(Repeat(n.digit, count-n.decimals, count-n.decimals), Literal("."), Repeat(n.digit, n.decimals, n.decimals))
}
