package formula

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const mostDepth = 60

// parser reads a source token by token. After its first error it has no more to read.
type parser struct {
	rest     string
	alphabet alphabet
	depth    int
	err      error
}

// parse takes several lines as if they were in an environment, since models often leave that out.
func parse(source string) (node, error) {
	p := parser{rest: source}
	g := p.rows(grid{columns: "c"})
	p.expect("")
	if len(g.rows) == 1 && len(g.rows[0]) == 1 {
		return g.rows[0][0], p.err
	}
	if slices.ContainsFunc(g.rows, func(row []list) bool { return len(row) > 1 }) {
		g.columns, g.paired = "rl", true
	}
	return g, p.err
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

// peek returns the next character or command, or "" at the end.
func (p *parser) peek() string {
	p.rest = strings.TrimLeftFunc(p.rest, unicode.IsSpace)
	name, isCommand := strings.CutPrefix(p.rest, `\`)
	after := strings.TrimLeftFunc(name, isLatin)
	if !isCommand || len(after) == len(name) {
		_, size := utf8.DecodeRuneInString(name)
		after = name[size:]
	}
	return p.rest[:len(p.rest)-len(after)]
}

func isLatin(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }

func (p *parser) next() string {
	token := p.peek()
	p.rest = p.rest[len(token):]
	return token
}

// take reads a token if it is the next.
func (p *parser) take(token string) bool {
	if p.peek() != token {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(token string) {
	if !p.take(token) {
		p.fail("%q stands where %q should", p.peek(), token)
	}
}

// list reads up to what ends a group, a cell or a fence, or up to one of the further tokens.
func (p *parser) list(further ...string) (atoms list) {
	ends := append([]string{"", "}", "&", `\\`, `\end`, `\right`, `\middle`}, further...)
	outer := p.alphabet
	for !slices.Contains(ends, p.peek()) {
		atoms = append(atoms, p.scripted())
	}
	p.alphabet = outer // which \rm changes for the rest of its group
	return atoms
}

// scripted reads an atom with its scripts.
func (p *parser) scripted() atom {
	a := atom{body: list{}}
	if token := p.peek(); token != "^" && token != "_" {
		a = p.atom()
	}
	for {
		switch {
		case p.take(`\limits`):
			a.limits = always
		case p.take(`\nolimits`):
			a.limits = never
		case a.sup == nil && p.take("^"):
			a.sup = p.argument()
		case a.sub == nil && p.take("_"):
			a.sub = p.argument()
		default:
			return a
		}
	}
}

// atom reads a group, a character, or a command with its arguments.
func (p *parser) atom() atom {
	p.depth++
	defer func() { p.depth-- }()
	token := p.next()
	switch {
	case p.depth > mostDepth:
		p.fail("the formula is nested too deeply")
	case token == "{":
		group := p.list()
		p.expect("}")
		return atom{body: group}
	case strings.HasPrefix(token, `\`):
		return p.command(token[1:])
	case token == "" || strings.ContainsAny(token, "}&^_#$"):
		p.fail("%q is out of place", token)
	default:
		r, _ := utf8.DecodeRuneInString(token)
		return p.character(r)
	}
	return atom{body: list{}}
}

func (p *parser) argument() node { return p.atom().body }

// optional reads an argument in square brackets, or returns nil.
func (p *parser) optional() node {
	if !p.take("[") {
		return nil
	}
	inside := p.list("]")
	p.expect("]")
	return inside
}

// verbatim reads an argument in braces as it is written.
func (p *parser) verbatim() string {
	p.expect("{")
	depth := 1
	for i := 0; i < len(p.rest); i++ {
		switch p.rest[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth--
		}
		if depth == 0 {
			text := p.rest[:i]
			p.rest = p.rest[i+1:]
			return text
		}
	}
	p.fail("a brace is not closed")
	return ""
}

// rows reads cells into a grid.
func (p *parser) rows(g grid) grid {
	for more := true; more; {
		for p.take(`\hline`) {
			g.ruled = append(g.ruled, len(g.rows))
		}
		row := []list{p.list()}
		for p.take("&") {
			row = append(row, p.list())
		}
		more = p.take(`\\`)
		if more || len(row) > 1 || len(row[0]) > 0 {
			g.rows = append(g.rows, row)
		}
		if more && strings.HasPrefix(p.rest, "[") && rowSpace.MatchString(p.rest) {
			p.optional()
		}
	}
	return g
}

// rowSpace is the further space that may follow the end of a row. It is passed over.
var rowSpace = regexp.MustCompile(`^\[-?[\d.]+ ?(pt|em|ex|mm|cm)\]`)

func (p *parser) environment() node {
	name := p.verbatim()
	g, left, right, ok := environment(name)
	if name == "array" {
		g.columns = strings.ReplaceAll(p.verbatim(), " ", "")
		ok = strings.Trim(g.columns, "lcr|") == "" && strings.ContainsAny(g.columns, "lcr")
	}
	if !ok {
		p.fail("the environment %s is not known", name)
	}
	g = p.rows(g)
	p.expect(`\end`)
	if p.verbatim() != name {
		p.fail("the environment %s does not end", name)
	}
	if left == 0 {
		return g
	}
	return fence(left, g, right)
}

// fenced reads what follows \left.
func (p *parser) fenced() node {
	f := fenced{delimiters: []rune{p.delimiter()}}
	for more := true; more; {
		f.parts = append(f.parts, p.list())
		more = p.take(`\middle`)
		if !more {
			p.expect(`\right`)
		}
		f.delimiters = append(f.delimiters, p.delimiter())
	}
	return f
}

func (p *parser) delimiter() rune {
	token := p.next()
	char, _ := utf8.DecodeRuneInString(token)
	switch char {
	case '.':
		return 0
	case '<':
		return '⟨'
	case '>':
		return '⟩'
	case '\\':
		char = symbols()[token[1:]].char
	}
	if !strings.ContainsRune(`()[]{}|‖⟨⟩⌊⌋⌈⌉/\`, char) {
		p.fail("%q is no delimiter", token)
	}
	return char
}
