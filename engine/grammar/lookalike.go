package grammar

import (
	"maps"
	"slices"

	"shale/engine/jsontree"
)

// lookalikes holds every text that Type.ReadsAs takes for a value other than a string.
func (a *automaton) lookalikes(t Type) *state {
	var options []*state
	for _, kind := range []jsontree.Kind{jsontree.Null, jsontree.Bool, jsontree.Array, jsontree.Object} {
		if t.Kinds&kind != 0 {
			options = append(options, a.start(anyJSON.kinds[kind]))
		}
	}
	if t.Kinds&jsontree.Number != 0 && t.Fractions {
		options = append(options, a.start(anyJSON.kinds[jsontree.Number]))
	} else if t.Kinds&jsontree.Number != 0 {
		options = append(options, a.start(anyJSON.integer))
	}
	return a.chain(a.start(anyJSON.spaces), a.either(options...), a.start(anyJSON.spaces))
}

// jsonSyntax is all of JSON as RFC 8259 has it, without the limits on what a model may write.
type jsonSyntax struct {
	kinds           map[jsontree.Kind]*Rule
	integer, spaces *Rule
}

var anyJSON = newJSONSyntax()

func newJSONSyntax() jsonSyntax {
	many := func(part *Rule) *Rule { return Repeat(part, Unbounded) }
	digit, hex := OneOf("0123456789"), class(hexDigits)
	digits, spaces := Sequence(digit, many(digit)), many(OneOf(" \t\r\n"))
	integer := Sequence(Optional(Literal("-")), Choice(Literal("0"), Sequence(OneOf("123456789"), many(digit))))
	escape := Sequence(Literal(`\`), Choice(OneOf(`"\/bfnrt`), Sequence(Literal("u"), hex, hex, hex, hex)))
	plain := class(span(' ', '!').or(span('#', '[')).or(span(']', 0xFF)))
	text := Sequence(Literal(`"`), many(Choice(plain, escape)), Literal(`"`))

	var options []*Rule
	value := &Rule{func(a *automaton) *state {
		return a.later(false, valueBytes, func() *state { return a.either(a.startAll(options)...) })
	}}
	list := func(opener string, member *Rule, closer string) *Rule {
		member = Sequence(member, spaces)
		return Sequence(Literal(opener), spaces, Optional(Sequence(member, many(Sequence(Literal(","), spaces, member)))), Literal(closer))
	}
	kinds := map[jsontree.Kind]*Rule{
		jsontree.Null:   Literal("null"),
		jsontree.Bool:   Choice(Literal("true"), Literal("false")),
		jsontree.Number: Sequence(integer, Optional(Sequence(Literal("."), digits)), Optional(Sequence(OneOf("eE"), Optional(OneOf("+-")), digits))),
		jsontree.String: text,
		jsontree.Array:  list("[", value, "]"),
		jsontree.Object: list("{", Sequence(text, spaces, Literal(":"), spaces, value), "}"),
	}
	options = slices.Collect(maps.Values(kinds))
	return jsonSyntax{kinds: kinds, integer: integer, spaces: spaces}
}
