package chat

import (
	"encoding/json"
	"strings"
	"testing"
)

// Each wanted text is what Jinja 3.1.6 renders, set up as in transformers.
func TestTemplatesRenderAsInPython(t *testing.T) {
	const names = `{"s": "Zoë 🦀", "n": 1.0, "tag": "é<s>", "d": {"items": ["a"], "get": 1, "keys": null, "b": {"values": 2.0}}}`
	for _, c := range []struct{ source, want string }{
		{`{% set s = {"k": "a" "b" "c"} %}{{ s.k }}{{ messages[0].content }}`, `abcGo.`},
		{`{{ ('x' "'y") | upper }}{{ 'a' 'b' ~ 'c' "d" }}`, `X'Yabcd`},
		{`{{ '\u00e9\x41\101\r\U0001F980\d\\n\"' }}`, "éAA\r🦀\\d\\n\""},
		{`{{ {'a': {'b': 1}} | tojson }}`, `{"a": {"b": 1}}`},

		{`{{ s | tojson(ensure_ascii=True) }} {{ s | tojson(true) }} {{ s | tojson }}`, `"Zo\u00eb \ud83e\udd80" "Zo\u00eb \ud83e\udd80" "Zoë 🦀"`},
		{`{{ tag | tojson(ensure_ascii=True) }}`, `"\u00e9<s>"`},
		{`{{ d | tojson(sort_keys=true, separators=(',', ':')) }}`, `{"b":{"values":2.0},"get":1,"items":["a"],"keys":null}`},
		{`{{ d.b | tojson(indent=0) }}{{ d.b | tojson(indent='\t') }}`, "{\n\"values\": 2.0\n}{\n\t\"values\": 2.0\n}"},

		{`{% for k, v in d.items() %}{{ k }}={{ v }};{% endfor %}`, `items=['a'];get=1;keys=None;b={'values': 2.0};`},
		{`{{ d.keys() | join(',') }} {{ d.get('x', d.get('b').get('values')) }} {{ d['b'].values() | list }}`, `items,get,keys,b 2.0 [2.0]`},
		{`{{ not (d).get('x') }} {{ [d][0].get('get') }} {{ 1 if 1 and (d or {}).get('get') in d.values() else 2 }}`, `True 1 1`},

		{`{{ none }} {{ 'a' ~ none ~ true ~ missing }}{{ missing }} {{ ["it's", 'a\nb'] }}`, `None aNoneTrue ["it's", 'a\nb']`},
		{`{{ n is string }} {{ n is not number }} {{ s | trim is string }} {{ n }}`, `False False True 1.0`},
	} {
		// The trials at the start do not have these names.
		source := "{% if d %}" + c.source + "{% else %}{{ messages[0].content }}{% endif %}"
		template, err := NewTemplate(source, vocabulary())
		if err != nil {
			t.Errorf("%s: %v", c.source, err)
			continue
		}
		p, err := template.Prepare(t.Context(), []Message{user("Go.")}, Options{TemplateArguments: json.RawMessage(names)})
		if got := strings.Join(parts(p), ""); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", c.source, got, err, c.want)
		}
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
