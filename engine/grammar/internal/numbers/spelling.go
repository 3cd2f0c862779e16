package numbers

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strings"

	"shale/engine/grammar/internal/work"
)

// The exponents at which a float64 holds any digits.
const minExponent, maxExponent = -324, 307

// maxStepOrders is how many powers of ten above a step its multiples are looked for. Each takes a long division.
const maxStepOrders = 40

// Spelling limits how numbers are written, so that a model cannot count for ever. An exponent follows one digit other
// than 0 and its decimals, as in 2.5e-7.
type Spelling struct {
	Digits   int // before the point
	Decimals int
	// Scientific lets a number begin in a way that only an exponent can bring into the set, such as 5 for one below 1.
	Scientific bool
}

// beginning matches each beginning of a number: its sign, digits, point and decimals, exponent's sign and digits.
var beginning = regexp.MustCompile(`^(-?)(?:(0|[1-9]\d*)(\.\d*)?(?:([eE][+-]?)(\d{0,3}))?)?$`)

// numeral is a number, or the beginning of one.
type numeral struct {
	negative       bool
	digits         string
	decimals       string // with their point
	mark, exponent string // the e with its sign, and the digits after it
}

func (n numeral) takesExponent() bool { return len(n.digits) == 1 && n.digits != "0" }

func (n numeral) whole() bool {
	return n.digits != "" && n.decimals != "." && (n.mark == "" || n.exponent != "")
}

// Read says of a text whether a number of the set begins with it, and whether it is one.
func (s *Set) Read(m *work.Meter, text string, spelling Spelling) (begins, is bool) {
	m.Spend(8)
	parts := beginning.FindStringSubmatch(text)
	if parts == nil {
		return false, false
	}
	n := numeral{negative: parts[1] != "", digits: parts[2], decimals: parts[3], mark: parts[4], exponent: parts[5]}
	switch {
	case len(n.digits) > spelling.Digits || len(n.decimals) > spelling.Decimals+1:
		return false, false
	case s.integer && (n.decimals != "" || n.mark != ""):
		return false, false
	case n.mark != "" && (!n.takesExponent() || n.decimals == "."):
		return false, false
	case n.digits == "":
		return s.beginsAfter(m, text, spelling), false
	case n.mark != "":
		begins = s.hasExponent(m, n)
	case s == all || (s == integers && text != "-0"):
		return true, n.whole()
	default:
		begins = s.hasPlain(m, n, spelling) || (spelling.Scientific && s.hasScientific(m, n, spelling))
	}
	return begins, begins && n.whole() && s.Has(m, Parse(text))
}

// beginsAfter reports whether a digit or a sign can follow a text that has no digit yet.
func (s *Set) beginsAfter(m *work.Meter, text string, spelling Spelling) bool {
	for _, next := range "1023456789-" {
		if begins, _ := s.Read(m, text+string(next), spelling); begins {
			return true
		}
	}
	return false
}

// span returns the range of magnitudes that begin with the digits so far.
func (n numeral) span() (from, to *big.Rat) {
	decimals := strings.TrimPrefix(n.decimals, ".")
	from = Parse(n.digits + "." + decimals + "0")
	return from, new(big.Rat).Add(from, power(-len(decimals)))
}

// hasMagnitude reports whether the set has a number of n's sign from one magnitude up to another, both times 10^scale.
func (s *Set) hasMagnitude(m *work.Meter, n numeral, from, to *big.Rat, scale int, grid *big.Rat) bool {
	m.Spend(arithmetic + max(scale, -scale)/4)
	factor := power(scale)
	if n.negative {
		factor.Neg(factor)
	}
	near := Bound{new(big.Rat).Mul(from, factor), n.negative && from.Sign() == 0}
	far := Bound{new(big.Rat).Mul(to, factor), true}
	if n.negative {
		return s.hasBetween(m, far, near, grid)
	}
	return s.hasBetween(m, near, far, grid)
}

// scales returns the powers of ten, within least and most, that can bring a magnitude of 1 or more into the set.
func (s *Set) scales(n numeral, magnitude *big.Rat, least, most int) (int, int) {
	near, far := s.low.Value, s.high.Value
	if s.values != nil {
		near, far = s.values[0], s.values[len(s.values)-1]
	}
	sign := 1
	if n.negative {
		sign = -1
		near, far = far, near
	}
	if far != nil && far.Sign() != sign {
		return 1, 0
	}
	if far != nil {
		most = min(most, order(far)-order(magnitude)+2)
	}
	if near != nil && near.Sign() == sign {
		least = max(least, order(near)-order(magnitude)-2)
	}
	if s.step != nil {
		least = max(least, order(s.step)-order(magnitude)-2)
		most = min(most, order(s.step)+maxStepOrders)
	}
	return least, most
}

// order is the decimal logarithm of x's magnitude, to within one.
func order(x *big.Rat) int {
	return int(math.Round(float64(x.Num().BitLen()-x.Denom().BitLen()) * math.Log10(2)))
}

// hasPlain reports whether more digits can make n a number of the set.
func (s *Set) hasPlain(m *work.Meter, n numeral, spelling Spelling) bool {
	var grid *big.Rat
	if !s.integer {
		grid = power(-spelling.Decimals)
	}
	from, to := n.span()
	least, most := 0, 0
	if n.decimals == "" && n.digits != "0" {
		least, most = s.scales(n, from, 0, spelling.Digits-len(n.digits))
	}
	for scale := least; scale <= most; scale++ {
		if s.hasMagnitude(m, n, from, to, scale, grid) {
			return true
		}
	}
	return false
}

// hasScientific reports whether more decimals and an exponent can make n a number of the set.
func (s *Set) hasScientific(m *work.Meter, n numeral, spelling Spelling) bool {
	if s.integer || !n.takesExponent() {
		return false
	}
	from, to := n.span()
	least, most := s.scales(n, from, minExponent, maxExponent)
	for scale := most; scale >= least; scale-- {
		if s.hasMagnitude(m, n, from, to, scale, power(scale-spelling.Decimals)) {
			return true
		}
	}
	return false
}

// hasExponent reports whether n's exponent can be finished so that n is of the set.
func (s *Set) hasExponent(m *work.Meter, n numeral) bool {
	mantissa, _ := n.span()
	least, most := s.scales(n, mantissa, minExponent, maxExponent)
	if n.negative {
		mantissa.Neg(mantissa)
	}
	switch {
	case strings.HasSuffix(n.mark, "-"):
		most = min(most, 0)
	case strings.HasSuffix(n.mark, "+") || n.exponent != "":
		least = max(least, 0)
	}
	for scale := most; scale >= least; scale-- {
		m.Spend(1)
		if beginsExponent(n.exponent, max(scale, -scale)) && s.Has(m, new(big.Rat).Mul(mantissa, power(scale))) {
			return true
		}
	}
	return false
}

// beginsExponent reports whether digits begin a way to write n in up to three digits.
func beginsExponent(digits string, n int) bool {
	for text := fmt.Sprintf("%03d", n); !strings.HasPrefix(text, digits); text = text[1:] {
		if len(text) == 1 || text[0] != '0' {
			return false
		}
	}
	return true
}
