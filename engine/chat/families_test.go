package chat

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shale/engine/chat/chattest"
	"shale/engine/chat/format"
	"shale/engine/grammar"
	"shale/engine/jsontree"
)

// testFamily is a template, and how its models write. The tests spell that themselves.
type testFamily struct {
	source string
	// thought is a reply's start, with %s for the thinking. It may hold the tag that the prompt has opened.
	thought string
	// answer and aside are a text, as %s, that ends the turn and that comes before calls.
	answer, aside string
	// calls is all calls of a reply, as %s, and between is what parts two of them.
	calls, between string
	call           func(name string, arguments *jsontree.Value) string
}

func (f testFamily) write(arguments ...string) string {
	var calls []string
	for pair := range slices.Chunk(arguments, 2) {
		v, _ := jsontree.Parse(pair[1])
		calls = append(calls, f.call(pair[0], v))
	}
	return fmt.Sprintf(f.calls, strings.Join(calls, f.between))
}

func (f testFamily) closer() string { return f.thought[strings.Index(f.thought, "%s")+len("%s"):] }

// headed writes a call from a layout for its name and its JSON.
func headed(layout string) func(string, *jsontree.Value) string {
	return func(name string, arguments *jsontree.Value) string { return fmt.Sprintf(layout, name, arguments) }
}

// inParameters writes a call from a layout for its name and arguments, and one for a parameter's name, value and label. What
// tags cannot hold is written as JSON.
func inParameters(call, parameter, gap string, label func(*jsontree.Value) string) func(string, *jsontree.Value) string {
	_, closer, _ := strings.Cut(parameter, "%[2]s")
	opener, _, _ := strings.Cut(parameter, "%")
	ends := []string{closer + gap + opener, closer + gap + call[strings.LastIndex(call, "%s")+len("%s"):]}
	return func(name string, arguments *jsontree.Value) string {
		text := ""
		for i, v := range arguments.Items {
			value, key := v.String(), arguments.Keys[i]
			if v.Is(jsontree.String) {
				value = v.Text
			}
			ambiguous := label == nil && v.Is(jsontree.String) && json.Valid([]byte(value))
			if ambiguous || strings.Contains(value, ends[0]) || strings.Contains(value, ends[1]) || key == "" || strings.ContainsAny(key, "<\"\n") {
				return fmt.Sprintf(call, name, arguments.String()+gap)
			}
			if label == nil {
				text += fmt.Sprintf(parameter, key, value) + gap
			} else {
				text += fmt.Sprintf(parameter, key, value, label(v)) + gap
			}
		}
		return fmt.Sprintf(call, name, text)
	}
}

func inGemma(v *jsontree.Value) string {
	const quote = `<|"|>`
	var parts []string
	for i, item := range v.Items {
		key := ""
		if v.Is(jsontree.Object) {
			key = v.Keys[i]
			if key == "" || strings.ContainsAny(key, "{}[],:\"<\n") || strings.TrimSpace(key) != key {
				key = jsontree.Quote(key)
			}
			key += ":"
		}
		parts = append(parts, key+inGemma(item))
	}
	switch {
	case v.Is(jsontree.Object):
		return "{" + strings.Join(parts, ",") + "}"
	case v.Is(jsontree.Array):
		return "[" + strings.Join(parts, ",") + "]"
	case v.Is(jsontree.String) && !strings.Contains(v.Text, quote):
		return quote + v.Text + quote
	}
	return v.String()
}

// nativeFamilies are those with a spelling of their own, by the name that Shale gives it.
func nativeFamilies() map[string]testFamily {
	const think, next = "%s</think>", "<|end|><|start|>assistant"
	const listed = `{"name": "%s", "arguments": %s}`
	isString := func(v *jsontree.Value) string { return fmt.Sprint(v.Is(jsontree.String)) }
	typeName := func(v *jsontree.Value) string {
		return map[jsontree.Kind]string{
			jsontree.Null: "null", jsontree.Bool: "boolean", jsontree.Number: "number", jsontree.String: "string", jsontree.Array: "array", jsontree.Object: "object",
		}[v.Kind]
	}
	return map[string]testFamily{
		"gpt-oss": {chattest.GPTOSS, "<|channel|>analysis<|message|>%s" + next, "<|channel|>final<|message|>%s", "<|channel|>commentary<|message|>%s" + next,
			"%s", next, headed(" to=functions.%s<|channel|>commentary json<|message|>%s")},
		"Gemma 4": {chattest.Gemma, "<|channel>thought\n%s\n<channel|>", "%s", "%s", "%s", "",
			func(name string, v *jsontree.Value) string {
				return "<|tool_call>call:" + name + inGemma(v) + "<tool_call|>"
			}},
		"GLM 4.7": {chattest.GLM, think, "%s", "%s", "%s", "",
			inParameters("<tool_call>%s%s</tool_call>", "<arg_key>%[1]s</arg_key><arg_value>%[2]s</arg_value>", "", nil)},
		"GLM 4.5": {chattest.GLMLines, think, "%s", "%s", "\n%s", "\n",
			inParameters("<tool_call>%s\n%s</tool_call>", "<arg_key>%[1]s</arg_key>\n<arg_value>%[2]s</arg_value>", "\n", nil)},
		"MiniMax M2": {chattest.MiniMax, think, "%s", "%s", "\n<minimax:tool_call>\n%s\n</minimax:tool_call>", "\n",
			inParameters("<invoke name=\"%s\">\n%s</invoke>", `<parameter name="%[1]s">%[2]s</parameter>`, "\n", nil)},
		"DeepSeek V4": {chattest.DeepSeek, think, "%s", "%s", "\n\n<｜DSML｜tool_calls>\n%s\n</｜DSML｜tool_calls>", "\n",
			inParameters("<｜DSML｜invoke name=\"%s\">\n%s</｜DSML｜invoke>", `<｜DSML｜parameter name="%[1]s" string="%[3]s">%[2]s</｜DSML｜parameter>`, "\n", isString)},
		"DeepSeek V3.1": {chattest.DeepSeekV31, think, "%s", "%s", "<｜tool▁calls▁begin｜>%s<｜tool▁calls▁end｜>", "",
			headed("<｜tool▁call▁begin｜>%s<｜tool▁sep｜>%s<｜tool▁call▁end｜>")},
		"Kimi K2": {chattest.Kimi, think, "%s", "%s", "<|tool_calls_section_begin|>%s<|tool_calls_section_end|>", "",
			headed("<|tool_call_begin|>functions.%s:0<|tool_call_argument_begin|>%s<|tool_call_end|>")},
		"Kimi K3": {chattest.KimiK3, "%s<|close|>think<|sep|><|open|>response<|sep|>", "%s<|close|>response<|sep|><|close|>message<|sep|>", "%s",
			"<|close|>response<|sep|><|open|>tools<|sep|>%s<|close|>tools<|sep|><|close|>message<|sep|>", "",
			inParameters(`<|open|>call tool="%s" index="1"<|sep|>%s<|close|>call<|sep|>`,
				`<|open|>argument key="%[1]s" type="%[3]s"<|sep|>%[2]s<|close|>argument<|sep|>`, "", typeName)},
		"Mistral 3":       {chattest.Mistral, "[THINK]%s[/THINK]", "%s", "%s", "%s", "", headed("[TOOL_CALLS]%s[ARGS]%s")},
		"Mistral Nemo":    {chattest.MistralNemo, "", "%s", "%s", "[TOOL_CALLS][%s]", ", ", headed(listed)},
		"Nemotron Nano 2": {chattest.NemotronNano, think, "%s", "%s", "<TOOLCALL>[%s]</TOOLCALL>", ", ", headed(listed)},
	}
}

// eachFamily runs a test with a function that prepares a reply to a question, at a high effort.
func eachFamily(t *testing.T, test func(t *testing.T, f testFamily, ask func(Options) Prompt)) {
	for name, f := range nativeFamilies() {
		t.Run(name, func(t *testing.T) {
			template := toolTemplate(t, f.source)
			if got := template.Abilities().CallFormat; got != name {
				t.Fatalf("it is taken for %q", got)
			}
			test(t, f, func(o Options) Prompt {
				o.Effort = EffortHigh
				p, err := template.Prepare(t.Context(), []Message{user("a")}, o)
				if err != nil {
					t.Fatal(err)
				}
				return p
			})
		})
	}
}

// thinking returns how a reply with this thought begins, and how show writes that.
func (f testFamily) thinking(thought string) (written, shown string) {
	if f.thought == "" {
		return "", ""
	}
	return fmt.Sprintf(f.thought, thought), "(" + thought + ")"
}

// respaced writes the arguments of whole calls with the usual spaces.
func respaced(deltas []format.Delta) []format.Delta {
	for i, d := range deltas {
		if d.Kind == format.DeltaCallEnd {
			v, _ := jsontree.Parse(deltas[i-1].Text)
			deltas[i-1].Text = v.String()
		}
	}
	return deltas
}

func fits(p Prompt, reply string) bool {
	if p.Grammar == nil {
		return true
	}
	m := p.Grammar.NewMatcher(nil)
	for i := range len(reply) {
		if m.Write(reply[i:i+1]) == 0 {
			return false
		}
	}
	return m.Complete()
}

// wantReply reads a reply byte by byte, in larger pieces and whole.
func wantReply(t *testing.T, p Prompt, reply, want string) {
	t.Helper()
	if !fits(p, reply) {
		t.Errorf("the grammar refuses %q", reply)
	}
	for _, size := range []int{1, 2, 3, 7, 31, len(reply)} {
		if got := show(respaced(feed(t, p.NewStream(nil), reply, always(size), false))); got != want {
			t.Errorf("%q in pieces of %d: got %q, want %q", reply, size, got, want)
			return
		}
	}
}

const runArguments = `{"cmd": "a && \"b\" <in\n🦀\n", "dir": "007", "env": {"a": 1.50}, "ids": [1, 2], "n": 7, "on": true}`

func TestEachFamilyThinksAnswersAndCalls(t *testing.T) {
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		thought, shown := f.thinking("Add them.")
		answer, calls := fmt.Sprintf(f.answer, "Five."), f.write("run", runArguments, "ls", "{}")
		const called = "«run " + runArguments + "»«ls {}»"
		wantReply(t, ask(Options{}), thought+answer, shown+"Five.")
		for _, tools := range [][]Tool{testTools(), strictTools()} {
			p := ask(Options{Tools: tools})
			wantReply(t, p, thought+answer, shown+"Five.")
			wantReply(t, p, thought+calls, shown+called)
			wantReply(t, p, thought+fmt.Sprintf(f.aside, "So.")+calls, shown+"So."+called)
		}

		required := ask(Options{Tools: testTools(), ToolChoice: ToolChoice{Mode: ChoiceRequired}})
		named := ask(Options{Tools: testTools(), ToolChoice: ToolChoice{ChoiceRequired, "ls"}})
		none := ask(Options{Tools: testTools(), ToolChoice: ToolChoice{Mode: ChoiceNone}})
		formatted := ask(Options{Tools: testTools(), Format: grammar.Format{Schema: json.RawMessage(`{"type":"array"}`)}})
		list := "[" + jsontree.Quote(f.write("ls", "{}")) + "]"
		wantReply(t, required, thought+calls, shown+called)
		wantReply(t, named, thought+f.write("ls", "{}"), shown+"«ls {}»")
		wantReply(t, none, thought+answer, shown+"Five.")
		wantReply(t, formatted, thought+fmt.Sprintf(f.answer, list), shown+list)
		wantReply(t, formatted, thought+calls, shown+called)
		for name, refused := range map[string]bool{
			"an answer where a call is required": !fits(required, thought+answer),
			"a call of another tool":             !fits(named, thought+f.write("run", runArguments)),
			"a second call of the named tool":    !fits(named, thought+f.write("ls", "{}", "ls", "{}")),
			"a call where none may be":           !fits(none, thought+calls),
			"prose in the place of a format":     !fits(formatted, thought+answer),
			"a strict tool's wrong argument":     !fits(ask(Options{Tools: strictTools()}), thought+f.write("run", `{"cmd": "a", "n": 10}`)),
		} {
			if !refused {
				t.Errorf("the grammar takes %s", name)
			}
		}
	})
}

func TestEachFamilyTellsQuotedTagsFromMeantOnes(t *testing.T) {
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		p, call := ask(Options{Tools: testTools()}), strings.TrimSpace(f.write("run", `{"cmd": "a", "n": 1}`))
		thought, shown := f.thinking("Hm.")
		if f.thought != "" {
			closer := strings.TrimSpace(f.closer())
			quoting, quoted := f.thinking("It splits on `" + closer + "`, or the " + closer + " tag.\n```\n" + closer + "\n```\nSo.")
			wantReply(t, p, quoting+fmt.Sprintf(f.answer, "b"), quoted+"b")
			wantReply(t, ask(Options{Format: grammar.Format{JSON: true}}), quoting+fmt.Sprintf(f.answer, "{}"), quoted+"{}")
		}
		example := "So:\n```\n" + call + "\n```\nis a call."
		wantReply(t, p, thought+fmt.Sprintf(f.answer, example), shown+example)

		for _, p := range []Prompt{p, ask(Options{Tools: strictTools()})} {
			arguments := `{"cmd": ` + jsontree.Quote("See "+call+" there") + `, "tag": "t"}`
			wantReply(t, p, thought+f.write("run", arguments, "ls", "{}"), shown+"«run "+arguments+"»«ls {}»")
		}
		if f.source == chattest.GPTOSS {
			return // its calls are messages, which neither code nor thinking can hold
		}
		wantReply(t, p, thought+"```\nls\n"+call, shown+"```\nls"+`«run {"cmd": "a", "n": 1}»`)
		wantReply(t, p, thought+f.write("ls", "{}", "rm", "{}"), shown+"«ls {}»«rm {}»")
		if f.thought != "" {
			wantReply(t, p, strings.TrimSuffix(thought, f.closer())+"\n"+call, shown+`«run {"cmd": "a", "n": 1}»`)
		}
	})
}

// Wherever a limit cuts a call off, no part of it is answer text, and it is whole only with all of its arguments.
func TestACallThatIsCutOffIsNoAnswer(t *testing.T) {
	cutEverywhere := func(t *testing.T, p Prompt, thought, calls string) {
		for n := range len(calls) {
			deltas := respaced(feed(t, p.NewStream(nil), thought+strings.ToValidUTF8(calls[:n], ""), always(5), true))
			for i, d := range deltas {
				if (d.Kind == format.DeltaAnswer && strings.TrimSpace(d.Text) != "") || (d.Kind == format.DeltaCallEnd && deltas[i-1].Text != runArguments) {
					t.Fatalf("%q gives %q", calls[:n], show(deltas))
				}
			}
		}
	}
	required := Options{Effort: EffortOff, Tools: testTools(), ToolChoice: ToolChoice{Mode: ChoiceRequired}}
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		thought, _ := f.thinking("Hm.")
		cutEverywhere(t, ask(required), thought, f.write("run", runArguments, "run", runArguments))
	})
	const call = `{"name": "run", "arguments": ` + runArguments + "}"
	cutEverywhere(t, prepared(t, chattest.JSON, required, user("a")), "", "<tool_call>\n"+call+"\n</tool_call>\n<tool_call>\n"+call)
	cutEverywhere(t, prepared(t, chattest.List, required, user("a")), "", `<tool_call>[{"arguments": `+runArguments+`, "name": "run"}, `+call+"]")
}

func TestEverySplitOfEachFamilysCallsIsReadAlike(t *testing.T) {
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		random, prompts := rand.New(rand.NewPCG(7, 8)), []Prompt{ask(Options{}), ask(Options{Tools: testTools()}), ask(Options{Tools: strictTools()})}
		thought, _ := f.thinking("Hm.")
		reply := thought + fmt.Sprintf(f.aside, "So.") + f.write("run", runArguments, "ls", "{}")
		pieces := append(strings.Split("\n|`|```|{|}|[|]|,|\"|'|\\|<| |True", "|"), anyTag.FindAllString(reply, -1)...)
		for range 150 * *rounds {
			text, p, cut := reply, prompts[random.IntN(len(prompts))], random.IntN(4) == 0
			for range 1 + random.IntN(3) {
				at := random.IntN(len(text) + 1)
				text = text[:at] + randomText(random, pieces, 3) + text[min(len(text), at+random.IntN(2)*random.IntN(60)):]
			}
			whole := feed(t, p.NewStream(nil), text, always(len(text)+1), cut)
			for _, size := range []func() int{always(1), func() int { return random.IntN(20) }} {
				if got := feed(t, p.NewStream(nil), text, size, cut); !slices.Equal(got, whole) {
					t.Fatalf("%q, cut %v: got %q split, %q whole", text, cut, show(got), show(whole))
				}
			}
		}
	})
}

func TestEachFamilyStreamsAString(t *testing.T) {
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		if strings.Contains(f.calls, "[%s]") {
			return // in a list the name may come last
		}
		thought, shown := f.thinking("Hm.")
		start, _, _ := strings.Cut(f.write("run", `{"cmd": "a long file!"}`), "!")
		for _, tools := range [][]Tool{testTools(), strictTools()} {
			var got string
			for _, d := range ask(Options{Tools: tools}).NewStream(nil).Write([]byte(thought + start)) {
				got += d.Text
			}
			if want := strings.Trim(shown, "()") + `run{"cmd":"a long file`; strings.Replace(got, ": ", ":", 1) != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

func TestEachFamilyAnswersOnceItsThinkingIsEnded(t *testing.T) {
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		if f.thought == "" {
			return
		}
		p := ask(Options{Format: grammar.Format{JSON: true}})
		s, open := p.NewStream(nil), strings.TrimSuffix(fmt.Sprintf(f.thought, `say "`), f.closer())
		if s.Write([]byte(open)); !s.Thinking() || !s.Unanswered() {
			t.Fatal("it is not thinking")
		}
		wantReply(t, p, open+s.EndThinking()+fmt.Sprintf(f.answer, "{}"), `(say "){}`)
	})
}

func TestOwnManners(t *testing.T) {
	const next = "<|end|><|start|>assistant"
	for _, c := range []struct{ source, reply, want string }{
		{chattest.GPTOSS, `<|channel|>commentary to=functions.run <|constrain|>json<|message|>{"cmd":"a"}<|call|>`, `«run {"cmd": "a"}»`},
		{chattest.GPTOSS, `<|channel|>analysis to=functions.ls code<|message|>{}`, `«ls {}»`},
		{chattest.GPTOSS, "<|channel|>analysis<|message|>a" + next + "<|channel|>analysis<|message|>b" + next + "<|channel|>final<|message|>c", "(a\n\nb)c"},
		{chattest.GPTOSS, "<|channel|>analysis to=python code<|message|>print(1)" + next + "<|channel|>final<|message|>1", "(print(1))1"},
		{chattest.GPTOSS, "<|channel|>final<|message|>Write " + next + ".", "Write " + next + "."},
		{chattest.GPTOSS, "No header.", "No header."},
		{chattest.Gemma, `<|tool_call>call:run{<|"|>cmd<|"|>: <|"|>a <|"|> b<|"|>, tag:None}<tool_call|><|tool_response>made up`, `«run {"cmd": "a <|\"|> b", "tag": null}»`},
		{chattest.Gemma, `<|tool_call>call:run{cmd:<|"|>So: call:f{a:<|"|>x<|"|>,b:1}<|"|>}<tool_call|>`, `«run {"cmd": "So: call:f{a:<|\"|>x<|\"|>,b:1}"}»`},
		{chattest.GLM, "</think><tool_call>run\n<arg_key>cmd</arg_key>\n<arg_value>\na</arg_value></arg_value></tool_call><|observation|>b", `«run {"cmd": "\na</arg_value>"}»`},
		{chattest.GLM, "</think>Write <tool_call> first {a}.", "Write <tool_call> first {a}."},
		{chattest.MiniMax, `</think><invoke name="run"><parameter name="cmd">So <invoke name="run"><parameter name="n">1</parameter>` +
			`<parameter name="on">2</parameter></invoke> b</parameter></invoke>`,
			`«run {"cmd": "So <invoke name=\"run\"><parameter name=\"n\">1</parameter><parameter name=\"on\">2</parameter></invoke> b"}»`},
		{chattest.MiniMax, `</think><invoke name="rm"></invoke>`, `<invoke name="rm"></invoke>`},
		{chattest.DeepSeek, `</think><｜DSML｜invoke name="run"><｜DSML｜parameter name="tag" string="true">null</｜DSML｜parameter>` +
			`<｜DSML｜parameter name="n" string="true">1</｜DSML｜parameter></｜DSML｜invoke>`, `«run {"tag": "null", "n": 1}»`},
		{chattest.Kimi, "</think><|tool_calls_section_begin|> <|tool_call_begin|> ls:12<|tool_call_argument_begin|> {}<|tool_call_end|>", "«ls {}»"},
		{chattest.Mistral, `[TOOL_CALLS]run[CALL_ID]a1B2c3D4e[ARGS]{"cmd": "a\d` + "\n" + `", 'on': True,}`, `«run {"cmd": "a\\d\n", "on": true}»`},
		{chattest.Mistral, `[TOOL_CALLS]run[ARGS]{"cmd": "a", "cmd": "b"}`, `«run {"cmd": "a", "cmd": "b"`},
		{chattest.Mistral, `[TOOL_CALLS]run[ARGS]{"env": {"a": 1}}, "cmd": "b"}`, `«run {"env": {"a": 1}`},
		{chattest.Mistral, `[TOOL_CALLS]run[ARGS]{"cmd": "C:\new\dir"}`, `«run {"cmd": "C:\new`},
		{chattest.Mistral, `[/THINK]No thought.`, `No thought.`},
	} {
		wantReply(t, prepared(t, c.source, Options{Tools: testTools()}, user("a")), c.reply, c.want)
	}
}

func TestAnUnseenSchemaHoldsACallAndStaysOutOfThePrompt(t *testing.T) {
	tools := []Tool{{
		Name: "patch", Strict: true, Parameters: json.RawMessage(`{"properties":{"input":{"type":"string"}}}`),
		Unseen: json.RawMessage(`{"properties":{"input":{"type":"string","pattern":"^BEGIN\\n([+].*\\n)+END$"}},"required":["input"]}`),
	}}
	eachFamily(t, func(t *testing.T, f testFamily, ask func(Options) Prompt) {
		p, arguments := ask(Options{Tools: tools}), `{"input": "BEGIN\n+a \"b\"\nEND"}`
		thought, shown := f.thinking("Hm.")
		wantReply(t, p, thought+f.write("patch", arguments), shown+"«patch "+arguments+"»")
		if fits(p, thought+f.write("patch", `{"input": "BEGIN\na\nEND"}`)) || strings.Contains(whole(p), "BEGIN") {
			t.Errorf("a wrong input fits, or the prompt shows the pattern: %q", whole(p))
		}
	})
}

func TestABegunAnswerGoesOn(t *testing.T) {
	for name, f := range nativeFamilies() {
		p := prepared(t, f.source, Options{Effort: EffortHigh, Continue: true, Tools: testTools()}, user("a"), assistant("Monday,"))
		opening, _, _ := strings.Cut(f.answer, "%s")
		if !strings.HasSuffix(whole(p), opening+"Monday,") {
			t.Errorf("%s: got %q", name, whole(p))
		}
		wantReply(t, p, " Tuesday", " Tuesday")
	}
}

func TestANameThatAFamilyCannotWriteIsRefused(t *testing.T) {
	for source, name := range map[string]string{chattest.Gemma: "a{b", chattest.GPTOSS: "a b", chattest.Mistral: "a[ARGS]{"} {
		if _, err := toolTemplate(t, source).Prepare(t.Context(), []Message{user("a")}, Options{Tools: []Tool{{Name: name}}}); err == nil {
			t.Errorf("%q is taken", name)
		}
	}
}
