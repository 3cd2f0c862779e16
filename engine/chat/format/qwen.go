package format

import (
	"strings"
	"sync"

	"shale/engine/grammar"
	"shale/engine/jsontree"
)

const (
	functionOpen   = "<function="
	functionClose  = "</function>"
	parameterOpen  = "<parameter="
	parameterClose = "</parameter>"
)

// qwen is Qwen3-Coder and later, and Nemotron 3: <function=name> and <parameter=name> within <tool_call>. It is not
// XML, and has no escapes. A value that the tags cannot hold is written in a call of JSON, which these models know too.
var qwen = &Family{
	Name:       "Qwen3-Coder",
	Thinking:   thinkTags,
	padding:    "\n\n",
	AlwaysTold: true,
	instruction: "To call a tool, write:\n" + callOpen + "\n" + functionOpen + "tool_name>\n" + parameterOpen +
		"parameter_name>\nits value\n" + parameterClose + "\n" + functionClose + "\n" + callClose,
	signs: []string{callOpen, functionOpen, parameterOpen},
	calls: qwenSyntax{},
}

type qwenSyntax struct{ toolCall }

func (qwenSyntax) write(calls []Call, hide func(string) string) string {
	return writeWrapped(calls, hide, writeTagged)
}

var qwenMarkup = &markup{
	section: Tags{callOpen, callClose}, call: Tags{functionOpen, functionClose}, valueClose: parameterClose, lines: true,
	parameter: readQwenParameter, after: manner{closer: callClose},
	exactValue: func(r *taggedReader) callReader { return &exactValueReader{call: r, scanner: newValueScanner()} },
}

// readQwenParameter takes a name under a grammar for what it is, however long and however quoted.
func readQwenParameter(l *lookahead, exact bool) (p parameter, found bool) {
	if !exact {
		p.name, found = l.tag(parameterOpen)
		return p, found
	}
	if !l.sees(parameterOpen) {
		return p, false
	}
	name, rest, found := strings.Cut(l.rest[len(parameterOpen):], ">\n")
	if !found {
		l.starve()
		return p, false
	}
	l.rest = rest
	return parameter{name: name}, !strings.ContainsAny(name, "<>")
}

func writeTagged(c Call) string {
	var text strings.Builder
	for i, v := range c.Arguments.Items {
		value := v.Text
		if !v.Is(jsontree.String) {
			value = v.String()
		}
		text.WriteString(parameterOpen + c.Arguments.Keys[i] + ">\n" + value + "\n" + parameterClose + "\n")
	}
	return functionOpen + c.Name + ">\n" + text.String() + functionClose
}

func (qwenSyntax) rules(c *grammar.Compiler, tools []*tool, most int) (callRules, error) {
	var calls []*grammar.Rule
	for _, t := range tools {
		arguments, err := c.Tagged(t.arguments, qwenTagging())
		if err != nil {
			return callRules{}, t.refusal(err)
		}
		calls = append(calls, grammar.Sequence(grammar.Literal(t.Name+">\n"), arguments))
	}
	tagged := grammar.Sequence(grammar.Literal(functionOpen), grammar.Choice(calls...), grammar.Literal(functionClose))
	rules := looseJSONRules(tools, most)
	rules.forced = wrappedRule(grammar.Choice(tagged, jsonCallRule(tools, false)), most)
	rules.opener = grammar.Choice(rules.opener, grammar.Literal(functionOpen))
	rules.opened = grammar.Choice(rules.opened, tagged, grammar.Sequence(wrapperRule(), grammar.Gap(), tagged))
	return rules, nil
}

var qwenTagging = sync.OnceValue(func() grammar.Tagging {
	return grammar.Tagging{
		Open: parameterOpen, Between: ">\n", Close: "\n" + parameterClose + "\n",
		Names: grammar.Scan(false,
			func(_ bool, b byte) (begun, ok bool) { return true, b >= ' ' && b != '<' && b != '>' },
			func(begun bool) bool { return begun }),
		Strings: grammar.Scan(newValueScanner(),
			func(s valueScanner, b byte) (valueScanner, bool) {
				s, ends := s.after(b)
				return s, !ends
			},
			valueScanner.mayEnd),
	}
})
