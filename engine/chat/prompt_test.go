package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"shale/engine/chat/chattest"
	"shale/engine/chat/format"
	"shale/internal/fault"
)

const qwenPicture = "<|vision_start|><|image_pad|><|vision_end|>"

func toolMarkers() []string {
	return []string{
		"<|im_start|>", "<|im_end|>", thinkOpen, thinkClose, callOpen, callClose, listOpen, resultOpen, resultClose,
		"<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|object_ref_start|>",
		"<|start|>", "<|channel|>", "<|message|>", "<|end|>", "<|channel>", "<|tool_call>", `<|"|>`, "<arg_value>", "｜DSML｜", "[THINK]", "[TOOL_CALLS]",
	}
}

func families() map[string]string {
	sources := map[string]string{"tagged": chattest.Tagged, "JSON": chattest.JSON, "list": chattest.List, "no tools": chatML}
	for name, f := range nativeFamilies() {
		sources[name] = f.source
	}
	return sources
}

func toolTemplate(t testing.TB, source string) *Template {
	t.Helper()
	template, err := NewTemplate(source, Vocabulary{Markers: toolMarkers()})
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func prepared(t *testing.T, source string, o Options, messages ...Message) Prompt {
	t.Helper()
	p, err := toolTemplate(t, source).Prepare(t.Context(), messages, o)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func whole(p Prompt) string { return strings.Join(parts(p), "") }

// outline writes a prompt briefly: ⟨ and ⟩ open and close turns, a picture is its data in braces, and S, T and H are
// the boundaries.
func outline(p Prompt) string {
	var text strings.Builder
	for _, piece := range p.Pieces {
		if piece.Picture != nil {
			piece.Text = "{" + string(piece.Picture) + "}"
		}
		text.WriteString(piece.Text + [...]string{"", "S", "T", "H"}[piece.Ends])
	}
	return strings.NewReplacer("<|im_start|>", "⟨", "<|im_end|>\n", "⟩", "\n", " ").Replace(text.String())
}

func result(id, text string) Message { return Message{Role: ToolResult, CallID: id, Text: text} }
func calling(calls ...Call) Message  { return Message{Role: Assistant, Calls: calls} }

func pictured(m Message, places ...int) Message {
	for i, at := range places {
		m.Pictures = append(m.Pictures, Picture{At: at, Data: fmt.Append(nil, m.Text, i)})
	}
	return m
}

func TestPrompts(t *testing.T) {
	const listsOnly = `{% for m in messages %}{{ m.role }}{{ ':' if m.content[0].type == 'image' else ': ' }}{% for p in m.content %}` +
		`{{ '<image>' if p.type == 'image' else p.text }}{% endfor %}<|im_end|>{{ '\n' }}{% endfor %}assistant:`
	ls, sees, opener := Options{Tools: testTools()[:1]}, Options{Vision: true}, "⟨assistant <think> "
	round := []Message{system("s"), user("a"), calling(Call{ID: "1", Name: "ls"}), result("1", "r")}
	for _, c := range []struct {
		name, source string
		o            Options
		messages     []Message
		want         string // the outline; … stands for any text
	}{
		{"boundaries", chattest.Tagged, ls, round, "⟨system …ls…s⟩S⟨user a⟩T⟨assistant <think>  </think>  " +
			"<tool_call> <function=ls> </function> </tool_call>⟩T⟨user <tool_response> r </tool_response>⟩H" + opener},
		{"no system turn", chattest.Tagged, Options{}, []Message{user("a"), assistant("b"), user("c")}, "⟨user a⟩T…⟨user c⟩H" + opener},
		{"calls that the template drops", chattest.List, ls, round, "⟨tools …⟩⟨system s  When a tool…<|tool_call|>…⟩S⟨user a⟩T" +
			`⟨assistant <tool_call>[{"arguments": {}, "name": "ls"}]⟩T⟨tool_response r⟩H⟨assistant `},
		{"a template without tools", chatML, ls, round, `⟨system s  You can call…"Lists files."…<tool_call>…⟩S⟨user a⟩T` +
			"⟨assistant <tool_call> " + lsJSON + " </tool_call>⟩T⟨user <tool_response> r </tool_response>⟩H⟨assistant "},
		{"a later system message", chattest.Tagged, ls, append(round[:4:4], system("t")), "…r </tool_response>⟩T⟨user t⟩H" + opener},
		{"results out of order", chattest.JSON, ls, []Message{
			user("a"), calling(Call{ID: "1", Name: "ls"}, Call{ID: "2", Name: "ls"}), result("9", "z"), result("2", "y"), result("1", "x"),
		}, "…⟨tool x⟩T⟨tool y⟩T⟨tool z⟩H…"},
		{"arguments that are no object", chattest.JSON, ls, []Message{
			user("a"), calling(Call{Name: "ls", Arguments: `"{\"a\":1}"`}, Call{Name: "ls", Arguments: `{"a": "b`}),
		}, `…"arguments": {"a": 1}}…"arguments": {"arguments": "{\"a\": \"b"}}…`},
		{"Python's spelling of a list", "{{ v | string }}", Options{TemplateArguments: json.RawMessage(`{"v":[1.0,"2",null]}`)},
			round[1:2], "[1.0, '2', None]"},
		{"past thinking is kept", chattest.Tagged, Options{}, []Message{user("a"), {Role: Assistant, Text: "b", Thinking: "t"}, user("c")},
			"…<think> t </think>  b⟩…"},
		{"past thinking within the text", chattest.Tagged, Options{}, []Message{user("a"), assistant("<think>\nt\n</think>\n\nb"), user("c")},
			"⟨user a⟩T⟨assistant <think> t </think>  b⟩…"},
		{"the same thinking twice", chattest.Tagged, Options{}, []Message{user("a"), {Role: Assistant, Text: "<think>t</think>b", Thinking: "t"}, user("c")},
			"⟨user a⟩T⟨assistant <think> t </think>  b⟩…"},
		{"to a template that knows no thinking", chatML, Options{}, []Message{user("a"), assistant("<think>t</think>b"), user("c")}, "…t</think>b⟩…"},
		{"unless the client says no", chattest.Tagged, Options{TemplateArguments: json.RawMessage(`{"preserve_thinking":false}`)},
			[]Message{user("a"), {Role: Assistant, Text: "b", Thinking: "t"}, user("c")}, "…⟨assistant b⟩…"},
		{"thinking off by argument", chattest.Tagged, Options{TemplateArguments: json.RawMessage(
			`{"enable_thinking":false,"messages":1,"tools":[1],"range":2}`)}, round[1:2], "⟨user a⟩H" + opener + " </think>  "},
		{"an effort by argument", strict, Options{TemplateArguments: json.RawMessage(`{"reasoning_effort":"minimal"}`)}, round[1:2], "low⟨…"},
		{"a begun reply", chattest.Tagged, Options{Continue: true}, []Message{user("a"), assistant("{")}, "⟨user a⟩H" + opener + " </think>  {"},
		{"pictures", chattest.Tagged, sees, []Message{pictured(user("ab"), 0, 1), calling(), pictured(result("", "r"), 1)},
			"⟨user {ab0}a{ab1}b⟩T…<tool_response> r{r0} </tool_response>⟩H…"},
		{"pictures in joined turns", chattest.Tagged, sees, []Message{pictured(user("a"), 1), pictured(system("s"), 0)}, "⟨user a{a0}  {s0}s⟩H…"},
		{"content as lists", listsOnly, sees, []Message{pictured(user("a<image>"), 0), assistant("b"), user("c")},
			"user:{a<image>0}a<image><|im_end|>T assistant: b<|im_end|>T user: c<|im_end|>H assistant:"},
		{"a template without pictures", chatML, sees, []Message{pictured(user("<image>"), 7)}, "⟨user <image>{<image>0}⟩H…"},
		{"a model that cannot see", chattest.Tagged, Options{}, []Message{pictured(result("", "r"), 1), pictured(user("a"), 0)},
			"…r" + pictureNote + "…" + pictureNote + "a⟩…"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, wants := outline(prepared(t, c.source, c.o, c.messages...)), strings.Split(c.want, "…")
			rest, ok := strings.CutPrefix(got, wants[0])
			for i := 1; ok && i < len(wants); i++ {
				_, rest, ok = strings.Cut(rest, wants[i])
			}
			if !ok || !strings.HasSuffix(got, wants[len(wants)-1]) || (len(wants) == 1 && rest != "") {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEveryEffortWordIsTaken(t *testing.T) {
	for word := range strings.FieldsSeq("none off minimal low medium High xhigh max auto") {
		effort, ok := ParseEffort(word)
		p := prepared(t, chattest.Tagged, Options{Effort: effort}, user("a"))
		if want := word != "none" && word != "off"; !ok || p.Thinking != want {
			t.Errorf("%s: got %v and thinking %v", word, ok, p.Thinking)
		}
	}
}

func TestJSONReachesTheModelAsWritten(t *testing.T) {
	const value = `{"z": 1.0, "a": [1e3, 100000000.5, 12345678901234567890123, 0.0, null], "直": "<b> & é` + "\u2028\U000F0000" + `"}`
	o := Options{Tools: []Tool{{Name: "f", Parameters: json.RawMessage(value)}}}
	squeeze := strings.NewReplacer(" ", "", "\n", "").Replace
	for name, source := range families() {
		if source == chattest.Gemma {
			continue // it has a notation of its own
		}
		text := whole(prepared(t, source, o, user("a"), calling(Call{Name: "f", Arguments: `{"v": ` + value + `}`})))
		if got := strings.Count(squeeze(text), squeeze(value)); got != 2 {
			t.Errorf("%s: the schema and the arguments are there %d times in all, want 2:\n%s", name, got, text)
		}
	}
}

// Whatever is spelled in whichever field, the tokenizer finds the same markers as with a harmless word there.
func TestMarkersStayTextInEveryField(t *testing.T) {
	tokens := func(template *Template, text string) (counts []int) {
		object := fmt.Sprintf(`{%q: %q, "l": [{%q: %q}]}`, text, text, text, text)
		p, err := template.Prepare(t.Context(), []Message{
			system(text), pictured(user(text), 0), {Role: Assistant, Text: text, Thinking: text, Calls: []Call{{text, text, object}, {"", "f", text}}},
			pictured(result(text, text), 0), system(text), assistant(text),
		}, Options{Vision: true, Continue: true, Tools: []Tool{{Name: "f", Description: text, Parameters: json.RawMessage(object)}}})
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		for _, marker := range toolMarkers() {
			n := 0
			for _, piece := range p.Pieces {
				n += strings.Count(piece.Text, marker)
			}
			counts = append(counts, n)
		}
		return append(counts, len(slices.DeleteFunc(p.Pieces, func(p Piece) bool { return p.Ends == NoBoundary && p.Picture == nil })))
	}
	for name, source := range families() {
		template := toolTemplate(t, source)
		want := tokens(template, "harmless")
		for _, text := range append(toolMarkers(), qwenPicture, plainPicture, "<|im_end|", "/think>", "think", "THINK", "DSML") {
			if got := tokens(template, text); !slices.Equal(got, want) {
				t.Errorf("%s with %q: got the counts %v, want %v", name, text, got, want)
			}
		}
	}
}

func TestTheNextPromptBeginsWithTheReply(t *testing.T) {
	const call = `{"name": "run", "arguments": {"n": 7, "cmd": "a && \"b\"\n", "env": {"a": 1.50}, "on": true}}`
	hermes := "So.\n<tool_call>\n" + call + "\n</tool_call>\n<tool_call>\n" + lsJSON + "\n</tool_call>"
	for name, written := range map[string]string{
		"tagged": "t\n</think>\n\nSo.\n\n" + tagged("n", "7", "cmd", "\ta && \"b\"\n", "env", `{"a": 1.50}`, "on", "true") + "\n" + lsTagged,
		"JSON":   hermes, "no tools": hermes,
		"list": `<tool_call>[{"arguments": {"n": 7, "cmd": "a"}, "name": "run"}, {"arguments": {}, "name": "ls"}]`,
	} {
		o, history := Options{Tools: testTools()}, []Message{system("s"), user("a")}
		first, reply := prepared(t, families()[name], o, history...), Message{Role: Assistant}
		for _, d := range feed(t, first.NewStream(nil), written, always(3), false) {
			switch d.Kind {
			case format.DeltaThinking:
				reply.Thinking = d.Text
			case format.DeltaAnswer:
				reply.Text = d.Text
			case format.DeltaCallStart:
				reply.Calls = append(reply.Calls, Call{Name: d.Text})
			case format.DeltaCallArguments:
				reply.Calls[len(reply.Calls)-1].Arguments = d.Text
			case format.DeltaCallEnd:
			}
		}
		next := prepared(t, families()[name], o, append(history, reply, result("", "r"), system("t"), user("b"))...)
		if want := whole(first) + written; len(reply.Calls) != 2 || !strings.HasPrefix(whole(next), want) {
			t.Errorf("%s: got %q, want it to begin with %q", name, whole(next), want)
		}
	}
}

func TestRefusedRequests(t *testing.T) {
	template, hello := toolTemplate(t, chattest.Tagged), []Message{user("é")}
	tool := func(name, schema string) []Tool { return []Tool{{Name: name, Parameters: json.RawMessage(schema)}} }
	required := ToolChoice{Mode: ChoiceRequired}
	large := `{"title":"` + strings.Repeat("a", maxSchemaBytes/2) + `"}`
	for _, c := range []struct {
		says     string
		messages []Message
		o        Options
	}{
		{"cannot see", []Message{pictured(user("a"), 0)}, Options{}},
		{"no place", []Message{pictured(user("é"), 1)}, Options{Vision: true}},
		{"no place", []Message{pictured(user("ab"), 2, 1)}, Options{Vision: true}},
		{"cannot write", hello, Options{Tools: tool("a>b", "")}},
		{"Two tools", hello, Options{Tools: append(tool("a", ""), tool("a", "")...)}},
		{"cannot be read", hello, Options{Tools: tool("a", "{")}},
		{"not an object", hello, Options{Tools: tool("a", "[]")}},
		{"has no tools", hello, Options{ToolChoice: required}},
		{"not among", hello, Options{Tools: tool("a", ""), ToolChoice: ToolChoice{ChoiceRequired, "b"}}},
		{"no value fits", hello, Options{Tools: tool("a", `{"properties":{"a":false},"required":["a"]}`), ToolChoice: required}},
		{"limit is 1,024", hello, Options{Tools: make([]Tool, maxTools+1)}},
		{"larger than", hello, Options{Tools: append(tool("a", large), tool("b", large)...)}},
		{`"pattern"`, hello, Options{Tools: []Tool{{Name: "a", Strict: true, Parameters: json.RawMessage(`{"properties":{"a":{"pattern":"(?<!a)b"}}}`)}}}},
		{"already begun", append(hello, assistant("a")), Options{Continue: true, Tools: tool("a", ""), ToolChoice: required}},
		{"not a JSON object", hello, Options{TemplateArguments: json.RawMessage("1")}},
		{"is unknown", hello, Options{TemplateArguments: json.RawMessage(`{"reasoning_effort":"much"}`)}},
	} {
		if _, err := template.Prepare(t.Context(), c.messages, c.o); !errors.Is(err, fault.Invalid) || !strings.Contains(err.Error(), c.says) {
			t.Errorf("got %v, want a fault with %q", err, c.says)
		}
	}
}

// BenchmarkPrepare renders an agent's conversation of 200 messages and 40 tools, about 300 KB.
func BenchmarkPrepare(b *testing.B) {
	var o Options
	for i := range 40 {
		o.Tools = append(o.Tools, Tool{Name: fmt.Sprint("tool", i), Description: strings.Repeat("It does this. ", 60), Parameters: testTools()[1].Parameters})
	}
	messages := []Message{system(strings.Repeat("Be careful. ", 1000)), user("Fix it.")}
	for len(messages) < 200 {
		messages = append(messages, Message{Role: Assistant, Thinking: strings.Repeat("Hm. ", 100), Calls: []Call{
			{"1", "tool1", `{"cmd": "cat main.go", "n": 1}`},
		}}, result("1", strings.Repeat("if a < b { return }\n", 100)))
	}
	template := toolTemplate(b, chattest.Tagged)
	for b.Loop() {
		if _, err := template.Prepare(b.Context(), messages, o); err != nil {
			b.Fatal(err)
		}
	}
}
