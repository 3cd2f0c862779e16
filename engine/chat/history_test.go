package chat

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shale/engine/chat/chattest"
)

// randomHistory has any roles in any order. Each of its texts is a number between bars, and they count upwards.
func randomHistory(random *rand.Rand) (messages []Message, texts []string) {
	text := func() string {
		texts = append(texts, fmt.Sprintf("|%d|", len(texts)))
		return texts[len(texts)-1]
	}
	for range 1 + random.IntN(7) {
		m := Message{Role: []Role{System, User, User, Assistant, Assistant, ToolResult, ToolResult}[random.IntN(7)]}
		if m.Role != Assistant || random.IntN(3) > 0 {
			m.Text = text()
		}
		for m.Role == Assistant && len(m.Calls) < 3 && random.IntN(2) == 0 {
			m.Calls = append(m.Calls, Call{Name: "run", Arguments: `{"cmd": "` + text() + `"}`})
		}
		messages = append(messages, m)
	}
	return messages, texts
}

func TestAnyHistoryIsTakenWithAllOfItsText(t *testing.T) {
	for name, source := range families() {
		template, random := toolTemplate(t, source), rand.New(rand.NewPCG(5, 6))
		for range 60 * *rounds {
			messages, texts := randomHistory(random)
			before := fmt.Sprint(messages)
			p, err := template.Prepare(t.Context(), messages, Options{Tools: testTools()})
			if err != nil || fmt.Sprint(messages) != before {
				t.Fatalf("%s with %s: got %v, and the messages %v", name, before, err, messages)
			}
			if i := slices.IndexFunc(texts, func(text string) bool { return strings.Count(whole(p), text) != 1 }); i >= 0 {
				t.Fatalf("%s with %s: %s is not once in %q", name, before, texts[i], whole(p))
			}
		}
	}
}

func TestHistories(t *testing.T) {
	ls := func(id string) Call { return Call{ID: id, Name: "ls"} }
	spoken := Message{Role: Assistant, Text: "So.", Thinking: "t", Calls: []Call{ls("x"), {ID: "y", Name: "run"}}}
	round := []Message{user("a"), spoken, result("y", "2"), result("x", "1")}
	for _, c := range []struct {
		name, source string
		messages     []Message
		want         string // the end of the prompt
	}{
		{"two turns of the user", chattest.Mistral, []Message{user("a"), user("b")}, "[INST]a\n\nb[/INST]"},
		{"two replies", chattest.Mistral, []Message{user("a"), assistant("b"), assistant("c"), user("d")}, "b\n\nc<|im_end|>[INST]d[/INST]"},
		{"a greeting", chattest.Mistral, []Message{assistant("a"), user("b")}, "[INST][/INST]a<|im_end|>[INST]b[/INST]"},
		{"the user after a result", chattest.Mistral, append(round[:4:4], user("b")),
			"[THINK]t[/THINK]So.[TOOL_CALLS]ls[ARGS]{}[TOOL_CALLS]run[ARGS]{}<|im_end|>[INST]1[/INST][INST]2[/INST]Understood.<|im_end|>[INST]b[/INST]"},
		{"one call to a reply", chattest.GPTOSS, round, "analysis<|message|>t<|end|><|start|>assistant<|channel|>commentary<|message|>So.<|end|>" +
			"<|start|>assistant to=functions.ls<|channel|>commentary json<|message|>{}<|call|>" +
			"<|start|>functions.ls to=assistant<|channel|>commentary<|message|>1<|end|>" +
			"<|start|>assistant to=functions.run<|channel|>commentary json<|message|>{}<|call|>" +
			"<|start|>functions.run to=assistant<|channel|>commentary<|message|>2<|end|><|start|>assistant"},
		{"a result of no call", chattest.GPTOSS, []Message{result("x", "r")}, "user<|message|><tool_response>\nr\n</tool_response><|end|><|start|>assistant"},
		{"channels within a text", chattest.GPTOSS, []Message{assistant("<|channel|>analysis<|message|>t<|end|><|start|>assistant<|channel|>final<|message|>b")},
			"<|end|><|start|>assistant<|channel|>final<|message|>b<|end|><|start|>assistant"},
		{"text before calls", chattest.Gemma, round, "t\n<channel|>So.<|tool_call>call:ls{}<tool_call|><|tool_call>call:run{}<tool_call|>" +
			`<|tool_response>ls<|"|>1<|"|><tool_response|><|tool_response>run<|"|>2<|"|><tool_response|>`},
		{"calls without ids", chattest.Gemma, []Message{calling(ls(""), Call{Name: "run"}), result("", "1"), result("", "2")},
			`ls<|"|>1<|"|><tool_response|><|tool_response>run<|"|>2<|"|><tool_response|>`},
		{"ids that name the tool", chattest.Kimi, []Message{user("a"), calling(ls("x")), result("x", "1"), calling(ls("x"))},
			"functions.ls:1<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|><|im_end|>\n<|im_start|>assistant\n<think>"},
	} {
		if got := whole(prepared(t, c.source, Options{Tools: testTools()}, c.messages...)); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s: got %q, want it to end in %q", c.name, got, c.want)
		}
	}
}

func TestEachFamilysNextPromptBeginsWithItsReply(t *testing.T) {
	for name, f := range nativeFamilies() {
		o, reply := Options{Effort: EffortHigh, Tools: testTools()}, Message{Role: Assistant, Text: "So.", Calls: []Call{{"x", "run", runArguments}}}
		thought, _ := f.thinking("Hm.")
		if thought != "" {
			reply.Thinking = "Hm."
		}
		want := whole(prepared(t, f.source, o, user("a"))) + thought + fmt.Sprintf(f.aside, "So.") + f.write("run", runArguments)
		if got := whole(prepared(t, f.source, o, user("a"), reply, result("x", "r"), user("b"))); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want it to begin with %q", name, got, want)
		}
	}
}
