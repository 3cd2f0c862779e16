package chat

import (
	"strings"

	"shale/engine/jsontree"
)

// callFormat is how a model is asked to write its calls.
type callFormat int

const (
	jsonFormat   callFormat = iota // Hermes and Qwen3: a JSON object within <tool_call>
	taggedFormat                   // Qwen3-Coder and later: <function=name> and <parameter=name> within <tool_call>
	// listFormat is Granite 3's JSON list. Its template asks for <|tool_call|> before it, but the starter writes
	// <tool_call>, and the arguments before the name.
	listFormat
)

const (
	resultOpen  = "<tool_response>"
	resultClose = "</tool_response>"
)

// formatShownIn finds the format in a rendered conversation with tools.
func formatShownIn(text string) (f callFormat, known bool) {
	switch {
	case strings.Contains(text, callOpen) && strings.Contains(text, functionOpen) && strings.Contains(text, parameterOpen):
		return taggedFormat, true
	case strings.Contains(text, listOpen):
		return listFormat, true
	}
	return jsonFormat, strings.Contains(text, callOpen) && strings.Contains(text, `"arguments"`)
}

// instruction tells a model how to call, where its template does not.
func (f callFormat) instruction() string {
	const object = `{"name": "the tool's name", "arguments": {"a parameter": "its value"}}`
	switch f {
	case listFormat:
		return "When a tool is needed to answer, respond with " + listOpen + " followed by a JSON list of the calls, " +
			"each with its name and arguments."
	case taggedFormat:
		return "To call a tool, write:\n" + callOpen + "\n" + functionOpen + "tool_name>\n" + parameterOpen +
			"parameter_name>\nits value\n" + parameterClose + "\n" + functionClose + "\n" + callClose
	case jsonFormat:
	}
	return "To call a tool, write this for each call, then end your turn:\n" + callOpen + "\n" + object + "\n" + callClose +
		"\nThe results come back within " + resultOpen + resultClose + "."
}

// writeCalls writes past calls as the model would have, where its template does not. hide guards the client's text.
func (f callFormat) writeCalls(calls []Call, hide func(string) string) string {
	texts := make([]string, len(calls))
	for i, c := range calls {
		texts[i] = hide(f.writeCall(c.Name, c.arguments()))
	}
	if f == listFormat {
		return callOpen + "[" + strings.Join(texts, ", ") + "]"
	}
	return callOpen + "\n" + strings.Join(texts, "\n"+callClose+"\n"+callOpen+"\n") + "\n" + callClose
}

func (f callFormat) writeCall(name string, arguments *jsontree.Value) string {
	switch f {
	case listFormat:
		return `{"arguments": ` + arguments.String() + `, "name": ` + jsontree.Quote(name) + "}"
	case jsonFormat:
		return `{"name": ` + jsontree.Quote(name) + `, "arguments": ` + arguments.String() + "}"
	case taggedFormat:
	}
	var text strings.Builder
	for i, v := range arguments.Items {
		value := v.Text
		if !v.Is(jsontree.String) {
			value = v.String()
		}
		text.WriteString(parameterOpen + arguments.Keys[i] + ">\n" + value + "\n" + parameterClose + "\n")
	}
	return functionOpen + name + ">\n" + text.String() + functionClose
}
