package format

import (
	"strings"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// Qwen, Hermes and Granite share the tag <tool_call>, and small models mix their formats up. So all three are read from
// each.

var toolCallTags = []string{callOpen, listOpen, functionOpen}

func openToolCall(l *lookahead, r *reading, leading bool) callReader {
	start := l.rest
	wrapped := l.take(callOpen, listOpen)
	if wrapped {
		l.skipGap()
	}
	if name, found := l.tag(functionOpen); found {
		l.skipGap()
		ahead := *l
		_, parameter := ahead.tag(parameterOpen)
		goesOn := parameter || ahead.sees(functionClose, callClose) || (wrapped && ahead.atEnd())
		l.starved = ahead.starved
		if !goesOn || (!wrapped && r.tools[name] == nil) {
			return nil
		}
		return &taggedReader{name: name, tool: r.tools[name], seen: map[string]bool{}}
	}
	if !wrapped && (!leading || !r.untagged) {
		return nil
	}
	listed := l.take("[")
	if listed {
		l.skipGap()
	}
	if !l.sees("{") {
		return nil
	}
	return &jsonReader{opener: start[:len(start)-len(l.rest)], manner: manner{json: true, listed: listed, untagged: !wrapped}}
}

// manner is how a call was written. As a reader, it drops what closes that call, and goes on to the next of a list.
type manner struct{ json, listed, untagged bool }

func (m manner) read(p *answerParser) bool {
	p.held = strings.TrimLeft(p.held, spaces)
	l := p.look(0)
	closes := l.take(callClose, functionClose) || (m.json && l.take("}")) || (m.listed && l.take("]"))
	another := false
	if !closes && m.json {
		if l.take(",") {
			l.skipGap()
		}
		another = l.sees("{")
	}
	switch {
	case l.starved:
		return false
	case another:
		p.reader = &jsonReader{manner: m}
	case !closes:
		p.reader = nil
		return true
	}
	p.held = l.rest
	return true
}

func wrapperRule() *grammar.Rule {
	return grammar.Choice(grammar.Literal(callOpen), grammar.Literal(listOpen))
}

// looseJSONRules returns the rules of calls in JSON that a model makes of its own accord, alone or in a list.
func looseJSONRules(tools []*tool, most int) callRules {
	call := jsonCallRule(tools, true)
	calls := grammar.Choice(call, listRule(call, most))
	names := make([]*grammar.Rule, len(tools))
	for i, t := range tools {
		names[i] = grammar.Literal(jsontree.Quote(t.Name))
	}
	gap := grammar.Gap()
	telling := grammar.Choice(keyRule("arguments"), grammar.Sequence(keyRule("name"), grammar.Choice(names...)))
	return callRules{
		opener:         grammar.Sequence(wrapperRule(), gap, grammar.OneOf("{[")),
		opened:         grammar.Sequence(wrapperRule(), gap, calls),
		untaggedOpener: grammar.Sequence(gap, grammar.Optional(grammar.Sequence(grammar.Literal("["), gap)), grammar.Literal("{"), gap, telling),
		untagged:       grammar.Sequence(gap, calls),
	}
}
