package chat

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAMarkerStaysTextThroughEscapes(t *testing.T) {
	got, _ := render(t, "{{ messages[0].content | tojson(ensure_ascii=True) }}", EffortDefault, user("é<s>"))
	if want := `"\u00e9<✂s>"`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnArgumentMayBeCalledItems(t *testing.T) {
	const source = `{% for m in messages %}{{ m.content }}{% for c in m.tool_calls or [] %}{% for k, v in c.function.arguments.items() %}` +
		`{{ k }}={{ v }}{% endfor %}{% endfor %}{% endfor %}{% if tools %}{{ tools | tojson }}<tool_call>"arguments"{% endif %}`
	const want = `Go.items=['a']ok[{"type": "function", "function": {"name": "todo", "description": "d", "parameters": {"type": "object"}}}]` +
		`<tool_call>"arguments"`
	messages := []Message{
		user("Go."),
		{Role: Assistant, Calls: []Call{{ID: "c1", Name: "todo", Arguments: `{"items": ["a"]}`}}},
		{Role: ToolResult, CallID: "c1", Text: "ok"},
	}
	tools := []Tool{{Name: "todo", Description: "d", Parameters: json.RawMessage(`{"type": "object"}`)}}
	p, err := mustTemplate(t, source).Prepare(t.Context(), messages, Options{Tools: tools})
	if got := strings.Join(parts(p), ""); err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
