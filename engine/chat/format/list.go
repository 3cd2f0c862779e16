package format

import (
	"strings"

	"shale/engine/grammar"
)

// list is a syntax of calls as a JSON list between tags, each with its name and arguments.
type list Tags

func (s list) tags() []string { return []string{s.Open} }

func (s list) write(calls []Call, hide func(string) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = hide(writeJSON(c))
	}
	return s.Open + "[" + strings.Join(texts, ", ") + "]" + s.Close
}

func (s list) rules(_ *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	opener := grammar.Sequence(grammar.Literal(s.Open), grammar.Gap())
	calls := grammar.Sequence(opener, listRule(jsonCallRule(tools, true), most))
	return callRules{
		forced: grammar.Sequence(calls, grammar.Literal(s.Close)),
		opener: grammar.Sequence(opener, grammar.OneOf("{[")),
		opened: calls,
	}, nil
}

func (s list) open(l *lookahead, _ *reading, _ bool) callReader {
	start := l.rest
	if !l.take(s.Open) {
		return nil
	}
	l.skipGap()
	return openJSON(l, start, manner{closer: s.Close})
}

// listRule is a JSON list of from one to most calls.
func listRule(call *grammar.Rule, most int) *grammar.Rule {
	another := grammar.Sequence(grammar.Literal(","), grammar.Gap(), call)
	return grammar.Sequence(grammar.Literal("["), grammar.Gap(), call, grammar.Repeat(another, most-1), grammar.Gap(), grammar.Literal("]"))
}
