package format

import (
	"strings"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

const (
	callOpen  = "<tool_call>"
	callClose = "</tool_call>"
)

// hermes is Hermes, Qwen3 and Granite 4: a JSON object within <tool_call>.
var hermes = &Family{
	Name:       "Hermes",
	Thinking:   thinkTags,
	padding:    "\n\n",
	AlwaysTold: true,
	instruction: "To call a tool, write this for each call, then end your turn:\n" + callOpen + "\n" +
		`{"name": "the tool's name", "arguments": {"a parameter": "its value"}}` + "\n" + callClose +
		"\nThe results come back within " + ResultTags().Open + ResultTags().Close + ".",
	signs: []string{callOpen, `"arguments"`},
	calls: hermesSyntax{},
}

type hermesSyntax struct{ toolCall }

func (hermesSyntax) write(calls []Call, hide func(string) string) string {
	return writeWrapped(calls, hide, writeJSON)
}

func (hermesSyntax) rules(_ *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	rules := looseJSONRules(tools, most)
	rules.forced = wrappedRule(jsonCallRule(tools, false), most)
	return rules, nil
}

func writeJSON(c Call) string {
	return `{"name": ` + jsontree.Quote(c.Name) + `, "arguments": ` + c.Arguments.String() + "}"
}

// writeWrapped writes each call within its own <tool_call>.
func writeWrapped(calls []Call, hide func(string) string, write func(Call) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = callOpen + "\n" + hide(write(c)) + "\n" + callClose
	}
	return strings.Join(texts, "\n")
}

// wrappedRule is from one to most calls as writeWrapped writes them.
func wrappedRule(call *grammar.Rule, most int) *grammar.Rule {
	call = grammar.Sequence(grammar.Literal(callOpen+"\n"), call, grammar.Literal("\n"+callClose))
	return grammar.Sequence(call, grammar.Repeat(grammar.Sequence(grammar.Literal("\n"), call), most-1))
}

func keyRule(name string) *grammar.Rule {
	return grammar.Sequence(grammar.Literal(jsontree.Quote(name)+":"), grammar.Optional(grammar.Literal(" ")))
}

// jsonCallRule is the JSON object of one call. anyOrder lets the arguments come before the name.
func jsonCallRule(tools []*tool, anyOrder bool) *grammar.Rule {
	comma := grammar.Sequence(grammar.Literal(","), grammar.Gap())
	nameKey, argumentsKey := keyRule("name"), keyRule("arguments")
	var nameFirst, argumentsFirst []*grammar.Rule
	for _, t := range tools {
		name, arguments := grammar.Literal(jsontree.Quote(t.Name)), t.arguments.JSON()
		nameFirst = append(nameFirst, grammar.Sequence(name, comma, argumentsKey, arguments))
		argumentsFirst = append(argumentsFirst, grammar.Sequence(arguments, comma, nameKey, name))
	}
	members := grammar.Sequence(nameKey, grammar.Choice(nameFirst...))
	if anyOrder {
		members = grammar.Choice(members, grammar.Sequence(argumentsKey, grammar.Choice(argumentsFirst...)))
	}
	return grammar.Sequence(grammar.Literal("{"), grammar.Gap(), members, grammar.Gap(), grammar.Literal("}"))
}
