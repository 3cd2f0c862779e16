package grammar

// maxIndent bounds white space, in which a model that would rather write something else can get lost.
const maxIndent = 40

// syntax holds the rules of JSON that no schema changes.
type syntax struct {
	gap, comma, colon *Rule
	wide              *Rule // a character of several bytes
	character         *Rule // one character within a string
}

// Gap is a bounded run of white space, or none.
func Gap() *Rule {
	return Choice(Sequence(), Literal(" "), Sequence(Literal("\n"), Repeat(Choice(Literal(" "), Literal("\t")), 0, maxIndent)))
}

func newSyntax() syntax {
	tail := span(0x80, 0xBF, "")
	wide := Choice(
		Sequence(span(0xC2, 0xDF, ""), tail),
		Sequence(Literal("\xE0"), span(0xA0, 0xBF, ""), tail),
		Sequence(span(0xE1, 0xEF, "\xED"), tail, tail),
		Sequence(Literal("\xED"), span(0x80, 0x9F, ""), tail),
		Sequence(Literal("\xF0"), span(0x90, 0xBF, ""), tail, tail),
		Sequence(span(0xF1, 0xF3, ""), tail, tail, tail),
		Sequence(Literal("\xF4"), span(0x80, 0x8F, ""), tail, tail),
	)
	hex, d := oneOf("0123456789abcdefABCDEF"), oneOf("dD")
	escape := Choice(
		oneOf(`"\/bfnrt`),
		Sequence(Literal("u"), oneOf("0123456789abcefABCEF"), hex, hex, hex),
		Sequence(Literal("u"), d, span('0', '7', ""), hex, hex),
		// Surrogates come only in pairs.
		Sequence(Literal("u"), d, oneOf("89abAB"), hex, hex, Literal(`\u`), d, oneOf("cdefCDEF"), hex, hex),
	)
	gap := Gap()
	return syntax{
		gap: gap, comma: Sequence(Literal(","), gap), colon: Sequence(Literal(":"), Optional(Literal(" "))),
		wide: wide, character: Choice(span(' ', 0x7F, `"\`), wide, Sequence(Literal(`\`), escape)),
	}
}

func oneOf(letters string) *Rule {
	var set byteSet
	for _, b := range []byte(letters) {
		set[b] = true
	}
	return &Rule{kind: class, bytes: &set}
}

func (s syntax) text(least, most int) *Rule {
	return Sequence(Literal(`"`), Repeat(s.character, least, most), Literal(`"`))
}
