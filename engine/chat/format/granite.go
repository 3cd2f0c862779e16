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
	Name:       "Granite 3",
	Thinking:   thinkTags,
	padding:    "\n\n",
	AlwaysTold: true,
	ResultRole: "tool_response",
	instruction: "When a tool is needed to answer, respond with " + listOpen + " followed by a JSON list of the calls, " +
		"each with its name and arguments.",
	untagged: true,
	signs:    []string{listOpen},
	calls:    graniteSyntax{},
}

type graniteSyntax struct{ toolCall }

func (graniteSyntax) rules(_ *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	rules := looseJSONRules(tools, most)
	rules.forced = grammar.Sequence(wrapperRule(), grammar.Gap(), listRule(jsonCallRule(tools, true), most))
	return rules, nil
}

func (graniteSyntax) write(calls []Call, hide func(string) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = hide(`{"arguments": ` + c.Arguments.String() + `, "name": ` + jsontree.Quote(c.Name) + "}")
	}
	return callOpen + "[" + strings.Join(texts, ", ") + "]"
}
