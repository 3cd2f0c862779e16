package formula

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

func (p *parser) character(r rune) atom {
	switch r {
	case '~':
		return atom{class: blank, body: gap(0.25)}
	case '-':
		r = '−'
	case '*':
		r = '∗'
	case '\'':
		r = '′'
	}
	class := ordinary
	if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
		class = classes()[r]
	}
	return atom{class: class, body: symbol(p.alphabet.letter(r))}
}

// command reads the arguments of a command, whose name has been read.
func (p *parser) command(name string) atom {
	if known, ok := symbols()[name]; ok {
		return p.symbol(known)
	}
	if width, ok := spaces[name]; ok {
		return atom{class: blank, body: gap(width)}
	}
	if mark, ok := accents[name]; ok {
		mark.body = p.argument()
		if strings.HasSuffix(name, "brace") {
			return atom{body: mark, limits: always}
		}
		return atom{body: mark}
	}
	if letters, ok := alphabets[name]; ok {
		return p.inAlphabet(name, letters)
	}
	if height, ok := bigSizes[strings.TrimRight(name, "lrm")]; ok {
		char := p.delimiter()
		return atom{class: classes()[char], body: delimiter{char, height}}
	}
	if slices.Contains(functions, name) {
		return atom{class: operator, body: words(name)}
	}
	if slices.Contains(functionsWithLimits, name) {
		return atom{class: operator, body: words(name), limits: inDisplay}
	}
	return p.construct(name)
}

func (p *parser) symbol(s namedSymbol) atom {
	switch {
	case s.class != operator:
		return atom{class: s.class, body: symbol(p.alphabet.letter(s.char))}
	case isIntegral(s.char):
		return atom{class: operator, body: large(s.char)}
	}
	return atom{class: operator, body: large(s.char), limits: inDisplay}
}

// inAlphabet reads a command that changes the letters: of a text, of its argument, or of the rest of its group.
func (p *parser) inAlphabet(name string, letters alphabet) atom {
	const switchBytes = 3 // \rm, \bf, \it, \cal
	switch {
	case strings.HasPrefix(name, "text") || name == "mbox":
		return atom{body: p.text(p.verbatim(), letters)}
	case len(name) <= switchBytes && name != "bm":
		p.alphabet = letters
		return atom{class: blank, body: gap(0)}
	}
	outer := p.alphabet
	p.alphabet = letters
	body := p.argument()
	p.alphabet = outer
	return atom{body: body}
}

var textEscapes = strings.NewReplacer(`\%`, "%", `\$`, "$", `\&`, "&", `\#`, "#", `\_`, "_", `\{`, "{", `\}`, "}", `\ `, " ", `\,`, " ", "~", " ", "\n", " ")

func (p *parser) text(source string, letters alphabet) node {
	text := textEscapes.Replace(source)
	if strings.Contains(text, `\`) || strings.Count(source, "$") > strings.Count(source, `\$`) {
		p.fail("a text holds a command or a formula")
	}
	return words(strings.Map(letters.letter, text))
}

// construct reads a command that builds something of its arguments.
func (p *parser) construct(name string) atom {
	switch name {
	case "frac":
		return atom{body: fraction{p.argument(), p.argument(), true}}
	case "dfrac", "cfrac":
		return atom{body: styled{displayStyle, fraction{p.argument(), p.argument(), true}}}
	case "tfrac":
		return atom{body: styled{textStyle, fraction{p.argument(), p.argument(), true}}}
	case "binom", "dbinom", "tbinom":
		return atom{body: fence('(', fraction{p.argument(), p.argument(), false}, ')')}
	case "sqrt":
		return atom{body: root{p.optional(), p.argument()}}
	case "left":
		return atom{body: p.fenced()}
	case "begin":
		return atom{body: p.environment()}
	case "substack":
		p.expect("{")
		lines := p.rows(grid{columns: "c", style: scriptStyle})
		p.expect("}")
		return atom{body: lines}
	case "overset", "stackrel":
		above, base := p.argument(), p.atom()
		return atom{class: base.innerClass(), body: list{{body: base.body, sup: above, limits: always}}}
	case "underset":
		below, base := p.argument(), p.atom()
		return atom{class: base.innerClass(), body: list{{body: base.body, sub: below, limits: always}}}
	case "xrightarrow":
		return p.arrow('→')
	case "xleftarrow":
		return p.arrow('←')
	case "boxed":
		return atom{body: boxed{p.argument()}}
	case "not", "cancel":
		base := p.atom()
		return atom{class: base.class, body: struck{base.body}}
	case "phantom":
		return atom{body: phantom{p.argument()}}
	}
	return p.annotation(name)
}

// annotation reads a command that puts words into a formula, or that says how the rest is to look.
func (p *parser) annotation(name string) atom {
	switch name {
	case "operatorname":
		a := atom{class: operator}
		if p.take("*") {
			a.limits = inDisplay
		}
		a.body = p.inAlphabet(name, upright).body
		return a
	case "bmod", "mod":
		return atom{class: relation, body: words("mod")}
	case "pmod":
		return atom{body: list{{body: gap(0.5)}, {body: words("(mod ")}, {body: p.argument()}, {body: words(")")}}}
	case "tag":
		return atom{body: list{{body: gap(2)}, {body: p.text("("+p.verbatim()+")", upright)}}}
	case "displaystyle":
		return atom{body: styled{displayStyle, p.list()}}
	case "textstyle":
		return atom{body: styled{textStyle, p.list()}}
	case "hspace":
		p.verbatim()
		return atom{class: blank, body: gap(1)}
	case "label", "color", "textcolor": // the last one's second argument is read as a group
		p.verbatim()
	case "nonumber", "notag":
	default:
		p.fail(`the command \%s is not known`, name)
	}
	return atom{class: blank, body: gap(0)}
}

func (p *parser) arrow(char rune) atom {
	below := p.optional()
	if below == nil {
		below = list{}
	}
	return atom{class: relation, body: arrow{char, p.argument(), below}}
}

// innerClass looks through the braces around a single atom.
func (a atom) innerClass() class {
	if group, ok := a.body.(list); ok && len(group) == 1 {
		return cmp.Or(group[0].class, a.class)
	}
	return a.class
}
