package pyjinja

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const textLiteral = `'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"`

var (
	// anyTag matches a comment, a statement or an expression, or the start of one that is never closed.
	anyTag = regexp.MustCompile(`(?s)\{#.*?#\}|\{%(?:` + textLiteral + `|[^'"])*?%\}|\{` + braces(6) + `\}|\{[{%#]`)
	rawEnd = regexp.MustCompile(`\{%[-+]?\s*endraw\s*[-+]?%\}`)
)

// braces matches a pair of braces that has others within it, to a depth.
func braces(depth int) string {
	inner := ""
	if depth > 0 {
		inner = "|" + braces(depth-1)
	}
	return `\{(?:` + textLiteral + inner + `|[^'"{}])*\}`
}

// rewriter writes a template anew, as tags with no text between them.
type rewriter struct {
	out    []string
	scopes []*scope // the open loops and macros
	blocks []string // for each open filter block, its filters
	loops  int      // so far
}

// scope is the body of a loop or macro.
type scope struct {
	opener   int      // the place of its first tag in out
	item     string   // a loop's variable
	assigned []string // the variables that it sets
}

func rewrite(source string) string {
	// Python reads every line ending as \n and drops the last one.
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(source, "\ufeff"))
	source = strings.TrimSuffix(source, "\n")
	r := rewriter{scopes: []*scope{{}}}
	next, last := anyTag, ""
	for {
		span := next.FindStringIndex(source)
		if span == nil {
			r.text(source, last, "")
			return strings.Join(r.out, "")
		}
		tag := source[span[0]:span[1]]
		if len(tag) < len("{{}}") {
			fail("it never closes the tag %.40q", source[span[0]:])
		}
		r.text(source[:span[0]], last, tag)
		code := strings.TrimSpace(strings.TrimRight(trimSign(tag[2:len(tag)-2]), "-+"))
		next, last, source = anyTag, tag, source[span[1]:]
		switch {
		case tag[1] == '{':
			p := newParser(code)
			r.print(p.list())
			p.end()
		case tag[1] == '#' || code == "endraw":
		case code == "raw":
			next, last = rawEnd, strings.Replace(tag, " %}", "+%}", 1) // it keeps its newline
		default:
			r.statement(newParser(code))
		}
	}
}

// trimSign takes off the sign with which a tag controls the white space before it.
func trimSign(code string) string {
	if strings.HasPrefix(code, "-") || strings.HasPrefix(code, "+") {
		return code[1:]
	}
	return code
}

// text writes what stands between two tags, trimmed as by trim_blocks and lstrip_blocks.
func (r *rewriter) text(text, before, after string) {
	lineStart := strings.LastIndexByte(text, '\n') + 1
	beginsLine := lineStart > 0 || before == ""
	switch {
	case after == "":
	case after[2] == '-':
		text = strings.TrimRightFunc(text, isSpace)
	case after[1] != '{' && after[2] != '+' && beginsLine && strings.TrimFunc(text[lineStart:], isSpace) == "":
		text = text[:lineStart]
	}
	switch {
	case before == "":
	case before[len(before)-3] == '-':
		text = strings.TrimLeftFunc(text, isSpace)
	case before[len(before)-3] != '+' && before[1] != '{':
		text = strings.TrimPrefix(text, "\n")
	}
	if text != "" {
		r.out = append(r.out, "{{ "+quote(text)+" }}")
	}
}

func (r *rewriter) print(expression string) {
	r.out = append(r.out, "{{ "+builtinCall("|string", expression)+" }}")
}

func statementTag(format string, args ...any) string {
	return "{% " + fmt.Sprintf(format, args...) + " %}"
}

func (r *rewriter) add(format string, args ...any) {
	r.out = append(r.out, statementTag(format, args...))
}

func (r *rewriter) statement(p *parser) {
	switch keyword := p.next(); keyword {
	case "if", "elif":
		r.add("%s %s", keyword, p.list())
	case "set":
		r.set(p)
	case "for":
		r.openLoop(p)
	case "endfor":
		r.closeLoop()
	case "macro":
		r.scopes = append(r.scopes, &scope{})
		r.add("macro %s(%s)", p.next(), strings.Join(p.arguments(), ", "))
	case "endmacro":
		r.closeScope()
		r.add("endmacro")
	case "call":
		r.add("call %s", p.expression())
	case "filter":
		p.words = slices.Insert(p.words, 0, "|")
		r.blocks = append(r.blocks, p.filtered(dispatcher+"_block"))
		r.add("set %s_block", dispatcher)
	case "endfilter":
		last := len(r.blocks) - 1
		r.add("endset")
		r.print(r.blocks[last])
		r.blocks = r.blocks[:last]
	default:
		r.add("%s", keyword)
	}
	p.end()
}

func (r *rewriter) set(p *parser) {
	target := p.next()
	if p.take(".") {
		target += "." + p.next()
	} else {
		s := r.scopes[len(r.scopes)-1]
		s.assigned = append(s.assigned, target)
	}
	if p.take("=") {
		r.add("set %s = %s", target, p.list())
	} else {
		r.add("set %s", target)
	}
}

// openLoop unpacks each item itself, as the library does so for neither the loop's condition nor more than two names.
func (r *rewriter) openLoop(p *parser) {
	var targets []string
	for word := p.next(); word != "in"; word = p.next() {
		if isName(word) {
			targets = append(targets, word)
		}
	}
	item, items := targets[0], p.binary(0)
	unpacking := ""
	if len(targets) > 1 {
		item = dispatcher + "_item"
		for i, target := range targets {
			p.aliases[target] = fmt.Sprintf("%s[%d]", builtinCall("|list", item), i)
			unpacking += statementTag("set %s = %s", target, p.aliases[target])
		}
	}
	if p.take("if") {
		items += " if " + p.expression()
	}
	r.scopes = append(r.scopes, &scope{opener: len(r.out), item: item})
	r.out = append(r.out, statementTag("for %s in %s", item, items), unpacking)
}

// closeLoop makes each round begin with the values from outside the loop. In the library it has those of the last round.
func (r *rewriter) closeLoop() {
	s := r.closeScope()
	r.loops++
	slices.Sort(s.assigned)
	for _, name := range slices.Compact(s.assigned) {
		if name != s.item {
			outer := fmt.Sprintf("%s_%d_%s", dispatcher, r.loops, name)
			r.out[s.opener] = statementTag("set %s = %s", outer, name) + r.out[s.opener] + statementTag("set %s = %s", name, outer)
		}
	}
	r.add("endfor")
}

func (r *rewriter) closeScope() *scope {
	last := len(r.scopes) - 1
	if last == 0 {
		fail("it ends a loop or macro that it has not begun")
	}
	s := r.scopes[last]
	r.scopes = r.scopes[:last]
	return s
}
