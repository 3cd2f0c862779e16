package format

import (
	"regexp"
	"strings"

	"shale/engine/grammar"
)

// A reply of gpt-oss is a row of messages. The header of each says whether it is thinking, an answer or a call.
const (
	harmonyStart   = "<|start|>assistant"
	harmonyNext    = "<|end|>" + harmonyStart
	harmonyChannel = "<|channel|>"
	harmonyBody    = "<|message|>"
	harmonyTool    = " to=functions."
	maxHeaderBytes = MaxNameBytes + 128
)

var gptOSS = &Family{
	Name:       "gpt-oss",
	Thinking:   Tags{harmonyChannel + "analysis" + harmonyBody, harmonyNext},
	Thinks:     true,
	AnswerOpen: harmonyChannel + "final" + harmonyBody,
	Aside:      Tags{harmonyStart + harmonyChannel + "commentary" + harmonyBody, "<|end|>"},
	signs:      []string{harmonyStart, harmonyChannel + "commentary", "to=functions."},
	calls:      harmony{},
}

type harmony struct{}

func (harmony) tags() []string { return []string{harmonyStart + " to="} }

func (harmony) write(calls []Call, hide func(string) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = harmonyTool + hide(c.Name) + harmonyChannel + "commentary json" + harmonyBody + hide(c.Arguments.String())
	}
	return strings.Join(texts, harmonyNext)
}

// harmonyJSON is the rest of a header, which may say that its message is JSON.
func harmonyJSON() *grammar.Rule {
	return grammar.Sequence(anyOf("", " json", " <|constrain|>json", "<|constrain|>json"), grammar.Literal(harmonyBody))
}

func (harmony) answer(text *grammar.Rule) *grammar.Rule {
	return grammar.Sequence(grammar.Literal(harmonyChannel+"final"), harmonyJSON(), text)
}

// rules lets the recipient stand before the channel, as the template has it, or after it, as the model prefers.
func (h harmony) rules(_ *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	channel, json := anyOf(harmonyChannel+"commentary", harmonyChannel+"analysis"), harmonyJSON()
	var before, after []*grammar.Rule
	for _, t := range tools {
		name, arguments := grammar.Literal(t.Name), t.arguments.JSON()
		before = append(before, grammar.Sequence(name, channel, json, arguments))
		after = append(after, grammar.Sequence(name, json, arguments))
	}
	to, next := grammar.Literal(harmonyTool), grammar.Literal(harmonyNext)
	call := grammar.Choice(grammar.Sequence(to, grammar.Choice(before...)), grammar.Sequence(channel, to, grammar.Choice(after...)))
	calls := grammar.Sequence(call, grammar.Repeat(grammar.Sequence(next, call), most-1))
	meant := grammar.Choice(h.answer(grammar.Anything()), calls)
	aside := grammar.Prose{Tag: next, Then: grammar.Sequence(next, meant), MayEnd: true}.Rule()
	free := grammar.Choice(meant, grammar.Sequence(grammar.Literal(harmonyChannel+"commentary"+harmonyBody), aside))
	return callRules{forced: calls, opened: calls, free: free}, nil
}

var harmonyRecipient = regexp.MustCompile(`to=(?:functions\.)?([^\s<]+)`)

// open reads a header. Only one that begins the reply or follows another message is one, which the readers see to.
func (harmony) open(l *lookahead, r *reading, _ bool) callReader {
	l.take(harmonyStart)
	l.skipGap()
	if !l.sees(harmonyChannel, "to=") {
		return nil
	}
	header, _, found := strings.Cut(l.rest[:min(len(l.rest), maxHeaderBytes)], harmonyBody)
	if !found {
		if len(l.rest) < maxHeaderBytes {
			l.starve()
		}
		return nil
	}
	l.cut(len(header + harmonyBody))
	recipient := harmonyRecipient.FindStringSubmatch(header)
	switch {
	case recipient == nil && strings.Contains(header, harmonyChannel+"final"):
		return finalReader{}
	case recipient == nil && strings.Contains(header, harmonyChannel+"commentary"):
		return &bodyReader{kind: DeltaAnswer}
	case recipient != nil && len(r.tools) > 0:
		l.skipGap()
		if l.sees("{") {
			return &objectReader{name: recipient[1], tool: r.tools[recipient[1]], after: &bodyReader{kind: DeltaAnswer}}
		}
	}
	return &bodyReader{kind: DeltaThinking} // so is the use of a tool that the model knows from its training
}

func (harmony) first() callReader { return headerReader{} }

// headerReader begins a message. Text without a header is the answer.
type headerReader struct{}

func (headerReader) read(p *answerParser) bool {
	if p.cutsCall(0) {
		p.held = ""
		return false
	}
	l := p.look(0)
	reader := harmony{}.open(&l, p.reading, true)
	switch {
	case l.starved || p.held == "":
		return false
	case reader == nil:
		p.reader = finalReader{}
	default:
		p.check.begin(p)
		p.reader, p.held = reader, l.rest
	}
	return true
}

// finalReader reads the answer, which nothing follows.
type finalReader struct{}

func (finalReader) read(p *answerParser) bool {
	p.sayMessage(DeltaAnswer, p.held)
	p.held = ""
	return false
}

// bodyReader reads a message up to the start of the next.
type bodyReader struct{ kind DeltaKind }

func (r *bodyReader) read(p *answerParser) bool {
	for i := 0; ; i++ {
		i += runUntil(p.held[i:], "<")
		l := p.look(i)
		if p.end == CutOff {
			l.end = Running // a tag that was cut off is no text
		}
		ends := l.take(harmonyNext, "<|call|>"+harmonyStart) || (l.take("<|end|>", "<|call|>") && l.rest == "")
		if !ends && !l.starved && i < len(p.held) {
			continue
		}
		p.sayMessage(r.kind, p.held[:i])
		if !ends || l.starved {
			p.held = p.held[i:]
			return false
		}
		p.reader, p.held = headerReader{}, l.rest
		p.parted = true
		return true
	}
}
