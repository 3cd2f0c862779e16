package pyjinja

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// codeWord matches the words of code. After a dot, digits are an index and no fraction.
var codeWord = regexp.MustCompile(`(?s)` + textLiteral + `|\.\d+|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?|[\pL_][\pL\d_]*|\*\*|//|[<>=!]=|\S`)

// parser reads the code of one tag. Each of its methods reads a part, and returns that in the library's terms.
type parser struct {
	code    string
	words   []string          // those still to read
	aliases map[string]string // what stands for a name
}

func newParser(code string) *parser {
	return &parser{code: code, words: codeWord.FindAllString(code, -1), aliases: map[string]string{}}
}

func (p *parser) peek(ahead int) string {
	if ahead < len(p.words) {
		return p.words[ahead]
	}
	return ""
}

func (p *parser) sees(words ...string) bool { return slices.Contains(words, p.peek(0)) }

func (p *parser) next() string {
	p.need(len(p.words) > 0)
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

func (p *parser) take(word string) bool { return p.sees(word) && p.next() != "" }

func (p *parser) need(met bool) {
	if !met {
		fail("Shale cannot read %.80q, at %q", p.code, p.peek(0))
	}
}

func (p *parser) end() { p.need(len(p.words) == 0) }

func builtinCall(name string, args ...string) string {
	return dispatcher + "(" + strings.Join(slices.Insert(args, 0, quote(name)), ", ") + ")"
}

// list is an expression, or a tuple of several.
func (p *parser) list() string {
	first := p.expression()
	if !p.sees(",") {
		return first
	}
	items := []string{first}
	for p.take(",") && !p.sees(")", "") {
		items = append(items, p.expression())
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (p *parser) expression() string {
	code := p.binary(0)
	for p.take("if") {
		code = "(" + code + " if " + p.binary(0)
		if p.take("else") {
			code += " else " + p.expression()
		}
		code += ")"
	}
	return code
}

// precedence lists the operators, those that bind least first.
var precedence = [][]string{
	{"or"}, {"and"}, {"==", "!=", "<", "<=", ">", ">=", "in", "not"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"},
}

const comparisons = 2 // their level of precedence

func (p *parser) binary(level int) string {
	switch {
	case level == len(precedence):
		return p.filtered(p.signed())
	case level == comparisons && p.take("not"):
		return "(not " + p.binary(level) + ")"
	}
	code := p.binary(level + 1)
	left := code
	for p.sees(precedence[level]...) {
		operator := p.next()
		if operator == "not" {
			operator += " " + p.next()
		}
		right := p.binary(level + 1)
		switch {
		case level < comparisons:
			code = "(" + code + " " + operator + " " + right + ")"
		case level == comparisons && left != code: // as in 1 <= a <= 9
			code = "(" + code + " and " + builtinCall(operator, left, right) + ")"
		default:
			code = builtinCall(operator, code, right)
		}
		left = right
	}
	return code
}

func (p *parser) signed() string {
	if p.sees("-", "+") {
		return builtinCall(p.next(), "0", p.signed())
	}
	return p.accessed(p.atom())
}

// filtered adds the filters and tests that follow an operand.
func (p *parser) filtered(code string) string {
	for {
		switch {
		case p.take("|"):
			name := p.next()
			code = builtinCall("|"+name, append([]string{code}, p.arguments()...)...)
		case p.take("is"):
			code = p.test(code)
		default:
			return code
		}
	}
}

func (p *parser) test(subject string) string {
	negated := p.take("not")
	name := p.next()
	args := p.arguments()
	operand := isName(p.peek(0)) || isLiteral(p.peek(0)) || isNumber(p.peek(0)) || p.sees("[", "{")
	if args == nil && operand && !p.sees("and", "or", "else", "if", "is") {
		args = []string{p.accessed(p.atom())}
	}
	code := builtinCall("is "+name, append([]string{subject}, args...)...)
	if negated {
		return "(not " + code + ")"
	}
	return code
}

// libraryMethods change their subject, and are the library's own.
var libraryMethods = []string{"append", "pop", "insert", "update", "cycle", "next", "reset"}

// accessed adds the attributes, items and calls that follow an operand.
func (p *parser) accessed(code string) string {
	for {
		switch {
		case p.sees(".") && p.peek(2) == "(" && !slices.Contains(libraryMethods, p.peek(1)):
			method := p.next() + p.next()
			code = builtinCall(method, append([]string{code}, p.arguments()...)...)
		case p.sees("."):
			code += p.next() + p.next()
		case strings.HasPrefix(p.peek(0), "."):
			code = builtinCall("[]", code, p.next()[1:])
		case p.take("["):
			code = p.subscript(code)
		case p.sees("("):
			code += "(" + strings.Join(p.arguments(), ", ") + ")"
		default:
			return code
		}
	}
}

func (p *parser) subscript(subject string) string {
	args := []string{subject}
	for more := true; more; more = p.take(":") {
		if p.sees(":", "]") {
			args = append(args, "none")
		} else {
			args = append(args, p.expression())
		}
	}
	p.need(p.take("]"))
	if len(args) == 2 {
		return builtinCall("[]", args...)
	}
	return builtinCall("[:]", args...)
}

// enclosed reads parts with commas between them, and the closing bracket.
func (p *parser) enclosed(closer string, part func() string) (parts []string) {
	for !p.take(closer) {
		parts = append(parts, part())
		p.need(p.take(",") || p.sees(closer))
	}
	return parts
}

// arguments reads those of a call, if one follows.
func (p *parser) arguments() []string {
	if !p.take("(") {
		return nil
	}
	return p.enclosed(")", func() string {
		if p.peek(1) == "=" {
			return p.next() + p.next() + p.expression()
		}
		return p.expression()
	})
}

// dictArgument reads an argument of dict as a dictionary or list of pairs. As named arguments they would lose their order.
func (p *parser) dictArgument() string {
	if p.peek(1) == "=" {
		key := p.next()
		p.next()
		return "[[" + quote(key) + ", " + p.expression() + "]]"
	}
	p.take("**")
	return p.expression()
}

func (p *parser) atom() string {
	word := p.next()
	switch {
	case isLiteral(word):
		text := unescape(word)
		for isLiteral(p.peek(0)) {
			text += unescape(p.next())
		}
		return quote(text)
	case word == "(" && p.take(")"):
		return "[]"
	case word == "(":
		code := p.list()
		p.need(p.take(")"))
		return code
	case word == "[":
		return "[" + strings.Join(p.enclosed("]", p.expression), ", ") + "]"
	case word == "{":
		return builtinCall("{}", "["+strings.Join(p.enclosed("}", p.entry), ", ")+"]")
	case (word == "dict" || word == "namespace") && p.take("("):
		return builtinCall("{}", p.enclosed(")", p.dictArgument)...)
	case isNumber(word) && strings.ContainsAny(word, ".eE"):
		return builtinCall("|float", quote(word))
	case p.aliases[word] != "":
		return p.aliases[word]
	}
	p.need(isNumber(word) || (isName(word) && word != "varargs" && word != "kwargs"))
	return word
}

func (p *parser) entry() string {
	key := p.expression()
	p.need(p.take(":"))
	return "[" + key + ", " + p.expression() + "]"
}

func isLiteral(word string) bool { return len(word) > 1 && (word[0] == '\'' || word[0] == '"') }

func isNumber(word string) bool { return word != "" && word[0] >= '0' && word[0] <= '9' }

func isName(word string) bool {
	return word != "" && (word[0] == '_' || unicode.IsLetter([]rune(word)[0]))
}

var quoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func quote(text string) string { return "'" + quoter.Replace(text) + "'" }

var escape = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|[0-7]{1,3}|[abfnrtv\\'"\n])`)

// unescape reads a literal as Python does, which keeps the backslash of an escape that it does not know.
func unescape(literal string) string {
	return escape.ReplaceAllStringFunc(literal[1:len(literal)-1], func(e string) string {
		if octal, err := strconv.ParseInt(e[1:], 8, 32); err == nil {
			return string(rune(octal))
		}
		if r, _, _, err := strconv.UnquoteChar(e, 0); err == nil {
			return string(r)
		}
		return strings.TrimPrefix(e[1:], "\n") // a quote, or a line that goes on
	})
}
