package format

import (
	"strings"

	"shale/engine/grammar"
)

// spelling is a syntax in which a call names its tool in a tag, and its arguments follow. They are parameters in tags, an
// object in a notation, or else JSON. JSON may stand in the place of parameters too, since tags cannot hold every value.
type spelling struct {
	section Tags     // around all calls of a turn; may be empty
	call    Tags     // before the name, and after the arguments
	prefix  string   // before the name; the models may leave it out
	named   []string // each may stand after the name; see counter
	gap     string   // between two tags
	// next begins a tool's result. The model's turn ends there, though a GGUF file may not say so.
	next string

	parameters *parameters
	notation   *grammar.Notation
}

// counter stands in a tag for a number or an id, of which Shale makes no use.
const (
	counter       = "#"
	counterBytes  = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	maxCounterLen = 16
)

func (s *spelling) tags() []string {
	if s.section.Open == "" {
		return []string{s.call.Open}
	}
	return []string{s.section.Open, s.call.Open}
}

func (s *spelling) write(calls []Call, hide func(string) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		named := strings.Replace(s.named[0], counter, "0", 1)
		texts[i] = s.call.Open + s.prefix + hide(c.Name) + named + s.gap + hide(c.Arguments.String()) + s.gap + s.call.Close
	}
	if s.section.Open == "" {
		return strings.Join(texts, s.gap)
	}
	return s.section.Open + s.gap + strings.Join(texts, s.gap) + s.gap + s.section.Close
}

func (s *spelling) rules(c *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	gap, named := grammar.Literal(s.gap), make([]*grammar.Rule, len(s.named))
	for i, pattern := range s.named {
		named[i] = patternRule(pattern)
	}
	afterName := grammar.Sequence(grammar.Choice(named...), gap)
	var options []*grammar.Rule
	for _, t := range tools {
		arguments, err := s.argumentsRule(c, t)
		if err != nil {
			return callRules{}, t.refusal(err)
		}
		options = append(options, grammar.Sequence(grammar.Literal(t.Name), afterName, arguments))
	}
	call := grammar.Sequence(grammar.Literal(s.call.Open+s.prefix), grammar.Choice(options...), grammar.Literal(s.call.Close))
	bare := grammar.Sequence(call, grammar.Repeat(grammar.Sequence(gap, call), most-1))
	calls := bare
	if s.section.Open != "" {
		calls = grammar.Sequence(grammar.Literal(s.section.Open), gap, bare, gap, grammar.Literal(s.section.Close))
	}
	return callRules{
		forced: grammar.Sequence(grammar.Repeat(grammar.Literal("\n"), 2), calls),
		opener: anyOf(s.tags()...),
		opened: grammar.Choice(calls, bare),
	}, nil
}

func (s *spelling) argumentsRule(c *grammar.Compiler, t *tool) (*grammar.Rule, error) {
	if s.notation != nil {
		return t.arguments.In(*s.notation), nil
	}
	gap := grammar.Literal(s.gap)
	json := grammar.Sequence(t.arguments.JSON(), gap)
	if s.parameters == nil {
		return json, nil
	}
	tagged, err := c.Tagged(t.arguments, s.parameters.tagging(s))
	// DeepSeek's templates leave an empty line where there are no arguments.
	return grammar.Choice(grammar.Sequence(grammar.Optional(gap), tagged), json), err
}

func patternRule(pattern string) *grammar.Rule {
	before, after, counts := strings.Cut(pattern, counter)
	if !counts {
		return grammar.Literal(pattern)
	}
	one := grammar.OneOf(counterBytes)
	return grammar.Sequence(grammar.Literal(before), one, grammar.Repeat(one, maxCounterLen-1), grammar.Literal(after))
}

func anyOf(texts ...string) *grammar.Rule {
	rules := make([]*grammar.Rule, len(texts))
	for i, text := range texts {
		rules[i] = grammar.Literal(text)
	}
	return grammar.Choice(rules...)
}

func (s *spelling) open(l *lookahead, r *reading, _ bool) callReader {
	if s.section.Open != "" && l.take(s.section.Open) {
		l.skipGap()
		return s.openCall(l, r, true)
	}
	return s.openCall(l, r, s.section.Open == "")
}

// openCall takes a tool that was not declared for one only if the call is wrapped as it should be.
func (s *spelling) openCall(l *lookahead, r *reading, wrapped bool) callReader {
	if !l.take(s.call.Open) {
		return nil
	}
	l.skipGap()
	l.take(s.prefix)
	name := s.readName(l)
	t := r.tools[name]
	switch {
	case name == "" || (t == nil && (!wrapped || strings.Contains(name, " "))):
		return nil
	case s.notation != nil:
		return &objectReader{name: name, tool: t, after: closing{s}, translator: &translator{quote: s.notation.Quote}}
	case !l.sees("{"):
		return newTaggedReader(name, t, s.parameters.markup(s))
	case t == nil && s.parameters != nil: // more likely a sentence about the tag
		return nil
	}
	return &objectReader{name: name, tool: t, after: closing{s}}
}

// readName moves on to where the arguments begin. It returns "" if none do.
func (s *spelling) readName(l *lookahead) string {
	for i := 1; i <= MaxNameBytes && i <= len(l.rest) && l.rest[i-1] >= ' ' && !strings.ContainsAny(l.rest[i-1:i], `<>"`); i++ {
		ahead := lookahead{rest: l.rest[i:], end: l.end}
		ends := ahead.takePattern(s.named...) && s.argumentsBegin(&ahead)
		l.starved = l.starved || ahead.starved
		if ends {
			name := l.rest[:i]
			l.rest = ahead.rest
			return name
		}
	}
	if l.rest == "" {
		l.starve()
	}
	return ""
}

func (s *spelling) argumentsBegin(l *lookahead) bool {
	l.skipGap()
	return l.sees("{") || (s.parameters != nil && l.sees(s.parameters.open, s.call.Close))
}

// closing drops what closes a call, and goes on to the next one.
type closing struct{ *spelling }

func (s closing) read(p *answerParser) bool {
	p.held = strings.TrimLeft(p.held, spaces)
	l := p.look(0)
	closes := l.take(s.call.Close, s.section.Close)
	over := !closes && l.sees(s.next)
	var another callReader
	if !closes && !over {
		another = s.openCall(&l, p.reading, true)
	}
	switch {
	case l.starved:
		return false
	case over:
		p.over = true
	case closes:
		p.held = l.rest
	case another != nil:
		p.reader, p.held = another, l.rest
	case p.end == CutOff && (strings.HasPrefix(s.call.Close, p.held) || strings.HasPrefix(s.section.Close, p.held)):
		p.reader, p.held = nil, ""
	default:
		p.reader = nil
	}
	return true
}
