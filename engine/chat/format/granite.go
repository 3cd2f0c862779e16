package format

import (
	"strings"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

const listOpen = "<|tool_call|>"

// granite is Granite 3: a JSON list of calls. Its template asks for <|tool_call|> before it, but the starter writes
// <tool_call>, and the arguments before the name.
var granite = &Family{
	Thinking:   qwenThinking,
	Result:     hermesResult,
	ResultRole: "tool_response",
	Instruction: "When a tool is needed to answer, respond with " + listOpen + " followed by a JSON list of the calls, " +
		"each with its name and arguments.",
	shownIn:    func(text string) bool { return strings.Contains(text, listOpen) },
	writeCalls: writeList,
	rules: func(_ *grammar.Compiler, tools []*tool, most int) (callRules, error) {
		rules := looseJSONRules(tools, most)
		rules.forced = grammar.Sequence(wrapperRule(), grammar.Gap(), listRule(jsonCallRule(tools, true), most))
		return rules, nil
	},
	open:     openToolCall,
	tags:     toolCallTags,
	untagged: true,
}

func writeList(calls []Call, hide func(string) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = hide(`{"arguments": ` + c.Arguments.String() + `, "name": ` + jsontree.Quote(c.Name) + "}")
	}
	return callOpen + "[" + strings.Join(texts, ", ") + "]"
}

// listRule is a JSON list of from one to most calls.
func listRule(call *grammar.Rule, most int) *grammar.Rule {
	another := grammar.Sequence(grammar.Literal(","), grammar.Gap(), call)
	return grammar.Sequence(grammar.Literal("["), grammar.Gap(), call, grammar.Repeat(another, most-1), grammar.Gap(), grammar.Literal("]"))
}
