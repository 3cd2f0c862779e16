package pyjinja

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// operators also holds the filters of numbers.
func operators() map[string]builtin {
	table := map[string]builtin{
		"~":  {variadic, concatenate},
		"+":  {variadic, add},
		"*":  {variadic, multiply},
		"%":  {variadic, modulo},
		"-":  {variadic, func(c call) value { return calculate(c, func(a, b float64) float64 { return a - b }) }},
		"**": {variadic, func(c call) value { return calculate(c, math.Pow) }},
		"//": {variadic, func(c call) value {
			return calculate(c, func(a, b float64) float64 { return math.Round((a - floorMod(a, b)) / b) })
		}},
		"/": {variadic, func(c call) value { return finite(operand(c.arg(0)) / operand(c.arg(1))) }},
		"|abs": {"", func(c call) value {
			return c.apply("|max", jinja.NewList([]value{c.arg(0), c.apply("-", jinja.NewInt(0), c.arg(0))}))
		}},
		"|round": {"precision", round},
		"|float": {"default", toFloat},
		"|int":   {"default base", toInt},
	}
	for name, holds := range relations() {
		table[name] = builtin{variadic, func(c call) value { return jinja.NewBool(holds(c.arg(0), c.arg(1))) }}
	}
	return table
}

func relations() map[string]func(a, b value) bool {
	return map[string]func(a, b value) bool{
		"==":     equal,
		"!=":     func(a, b value) bool { return !equal(a, b) },
		"<":      func(a, b value) bool { return compare(a, b) < 0 },
		"<=":     func(a, b value) bool { return compare(a, b) <= 0 },
		">":      func(a, b value) bool { return compare(a, b) > 0 },
		">=":     func(a, b value) bool { return compare(a, b) >= 0 },
		"in":     within,
		"not in": func(a, b value) bool { return !within(a, b) },
	}
}

func tests() map[string]builtin {
	isNumeric := func(v value) bool {
		_, ok := number(v)
		return ok
	}
	isFloat := func(v value) bool {
		return v.IsFloat() || (v.IsString() && !isText(v) && strings.ContainsAny(str(v), ".eE"))
	}
	iterable := func(v value) bool { return v.IsList() || v.IsDict() || isText(v) || v.IsUndefined() }
	table := map[string]builtin{}
	for name, holds := range map[string]func(value) bool{
		"undefined": value.IsUndefined, "none": value.IsNone, "boolean": value.IsBool, "mapping": value.IsDict, "callable": value.IsCallable,
		"string": isText, "number": isNumeric, "float": isFloat, "iterable": iterable, "sequence": iterable,
		"defined": func(v value) bool { return !v.IsUndefined() },
		"integer": func(v value) bool { return isNumeric(v) && !isFloat(v) && !v.IsBool() },
		"true":    func(v value) bool { return v.IsBool() && v.AsBool() },
		"false":   func(v value) bool { return v.IsBool() && !v.AsBool() },
		"even":    func(v value) bool { return floorMod(operand(v), 2) == 0 },
		"odd":     func(v value) bool { return floorMod(operand(v), 2) == 1 },
	} {
		table["is "+name] = builtin{"", func(c call) value { return jinja.NewBool(holds(c.arg(0))) }}
	}
	binary := relations()
	binary["sameas"] = value.Equals
	binary["divisibleby"] = func(a, b value) bool { return floorMod(operand(a), operand(b)) == 0 }
	for name, operator := range map[string]string{
		"eq": "==", "equalto": "==", "ne": "!=", "lt": "<", "lessthan": "<", "le": "<=", "gt": ">", "greaterthan": ">", "ge": ">=",
	} {
		binary[name] = binary[operator]
	}
	for name, holds := range binary {
		table["is "+name] = builtin{"other", func(c call) value { return jinja.NewBool(holds(c.arg(0), c.arg(1))) }}
	}
	return table
}

func equal(a, b value) bool {
	x, isNumber := number(a)
	y, bothAre := number(b)
	switch {
	case isNumber && bothAre:
		return x == y
	case a.IsList() && b.IsList():
		return slices.EqualFunc(items(a), items(b), equal)
	}
	return a.Equals(b)
}

func compare(a, b value) int {
	switch {
	case isText(a) && isText(b):
		return strings.Compare(a.AsString(), b.AsString())
	case a.IsList() && b.IsList():
		return slices.CompareFunc(items(a), items(b), compare)
	}
	return cmp.Compare(operand(a), operand(b))
}

func within(part, whole value) bool {
	switch {
	case isText(whole):
		return isText(part) && strings.Contains(whole.AsString(), part.AsString())
	case whole.IsDict():
		return whole.AsDict().Has(keyOf(part))
	}
	return slices.ContainsFunc(items(whole), func(item value) bool { return equal(item, part) })
}

func operand(v value) float64 {
	f, ok := number(v)
	if !ok {
		fail("it takes %.40s for a number", repr(v))
	}
	return f
}

func finite(f float64) value {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		fail("it calculates a number that is not finite")
	}
	return jinja.NewFloat(f)
}

// calculate gives an integer for two integers. Floats hold those exactly up to 2 to the 53rd.
func calculate(c call, f func(a, b float64) float64) value {
	a, b := operand(c.arg(0)), operand(c.arg(1))
	result := finite(f(a, b))
	whole := result.AsFloat()
	if c.apply("is float", c.arg(0)).AsBool() || c.apply("is float", c.arg(1)).AsBool() || whole != math.Trunc(whole) {
		return result
	}
	if max(math.Abs(a), math.Abs(b), math.Abs(whole)) >= 1<<53 {
		fail("it calculates with an integer that is too large")
	}
	return jinja.NewInt(int64(whole))
}

// floorMod has the sign of b.
func floorMod(a, b float64) float64 {
	rest := math.Mod(a, b)
	if rest != 0 && (rest < 0) != (b < 0) {
		return rest + b
	}
	return math.Copysign(rest, b)
}

func concatenate(c call) value { return jinja.NewString(c.text(0) + c.text(1)) }

// add joins a text to a value of any type, where Python raises an error: templates do so with parts of schemas.
func add(c call) value {
	switch a, b := c.arg(0), c.arg(1); {
	case isText(a) || isText(b):
		return concatenate(c)
	case a.IsList() && b.IsList():
		return jinja.NewList(slices.Concat(items(a), items(b)))
	}
	return calculate(c, func(a, b float64) float64 { return a + b })
}

func multiply(c call) value {
	a, b := c.arg(0), c.arg(1)
	if a.IsInt() {
		a, b = b, a
	}
	switch {
	case isText(a):
		return jinja.NewString(strings.Repeat(a.AsString(), int(max(0, b.AsInt()))))
	case a.IsList():
		return jinja.NewList(slices.Repeat(items(a), int(max(0, b.AsInt()))))
	}
	return calculate(c, func(a, b float64) float64 { return a * b })
}

func modulo(c call) value {
	switch {
	case !isText(c.arg(0)):
		return calculate(c, floorMod)
	case c.arg(1).IsList():
		return c.apply("|format", append(c.args[:1:1], items(c.arg(1))...)...)
	}
	return c.apply("|format", c.args...)
}

func round(c call) value {
	precision := c.integer(1, 0)
	if precision < 0 {
		fail("it rounds to tens, which Shale cannot")
	}
	if c.arg(0).IsInt() {
		return c.arg(0)
	}
	return c.apply("|float", jinja.NewString(strconv.FormatFloat(operand(c.arg(0)), 'f', precision, 64)))
}

func toFloat(c call) value {
	if f, ok := number(c.arg(0)); ok {
		return finite(f)
	}
	if f, err := strconv.ParseFloat(strings.TrimSpace(c.text(0)), 64); err == nil {
		return finite(f)
	}
	return c.apply("|default", c.arg(1), jinja.NewFloat(0))
}

func toInt(c call) value {
	if n, err := strconv.ParseInt(strings.TrimSpace(c.text(0)), c.integer(2, 10), 64); err == nil {
		return jinja.NewInt(n)
	}
	if f := c.apply("|float", c.arg(0), jinja.None()); f.IsFloat() {
		return c.apply("+", jinja.NewInt(0), jinja.NewInt(int64(max(-1<<60, min(f.AsFloat(), 1<<60)))))
	}
	return c.apply("|default", c.arg(1), jinja.NewInt(0))
}
