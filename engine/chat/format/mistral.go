package format

const mistralCalls = "[TOOL_CALLS]"

var mistralThinking = Tags{"[THINK]", "[/THINK]"}

var mistral = []*Family{
	// [TOOL_CALLS]f[ARGS]{…}. Small 3.2 and Magistral put an id before the arguments.
	{
		Name:     "Mistral 3",
		Thinking: mistralThinking,
		signs:    []string{mistralCalls, "[ARGS]"},
		calls:    &spelling{call: Tags{Open: mistralCalls}, named: []string{"[ARGS]", "[CALL_ID]" + counter + "[ARGS]"}},
	},
	// [TOOL_CALLS][{"name": "f", "arguments": {…}}]
	{
		Name:     "Mistral Nemo",
		Thinking: mistralThinking,
		signs:    []string{mistralCalls, `"arguments"`},
		calls:    list{Open: mistralCalls},
	},
}
