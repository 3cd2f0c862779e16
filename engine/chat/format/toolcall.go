package format

import (
	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// toolCall is what Qwen, Hermes and Granite share: the tag <tool_call>. Small models mix their formats up, so all three
// are read from each.
type toolCall struct{}

func (toolCall) tags() []string { return []string{callOpen, listOpen, functionOpen} }

func (toolCall) open(l *lookahead, r *reading, leading bool) callReader {
	start := l.rest
	wrapped := l.take(callOpen, listOpen)
	if wrapped {
		l.skipGap()
	}
	if name, found := l.tag(functionOpen); found {
		l.skipGap()
		ahead := *l
		_, parameter := readQwenParameter(&ahead, r.exact)
		goesOn := parameter || ahead.sees(functionClose, callClose) || (wrapped && ahead.atEnd())
		l.starved = ahead.starved
		if !goesOn || (!wrapped && r.tools[name] == nil) {
			return nil
		}
		return newTaggedReader(name, r.tools[name], qwenMarkup)
	}
	if !wrapped && (!leading || !r.untagged) {
		return nil
	}
	return openJSON(l, start, manner{closer: callClose, untagged: !wrapped})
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
