package chat

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"shale/engine/chat/chattest"
	"shale/engine/chat/format"
	"shale/engine/grammar"
)

// testPieces has the end token first, then every byte, then what could lead a parser astray.
func testPieces() ([]string, *grammar.Vocabulary) {
	pieces := []string{""}
	for b := range 256 {
		pieces = append(pieces, string([]byte{byte(b)}))
	}
	for range 6 {
		pieces = append(pieces, thinkClose, callOpen, callClose, "\n"+parameterClose+"\n<", "\n<parameter=n>", "\n"+functionClose,
			"\n"+parameterClose+"\n"+functionClose, "<function=f>", ">\n",
			"\n", `"`, `"`, "}", "}", "]", "```", "<", "'", "null")
	}
	for range 3 {
		pieces = append(pieces, `<|"|>`, ":", "</arg_key>", "</arg_value><", "</arg_value>\n<", "</arg_value></tool_call>", "</parameter>\n</invoke>", "</parameter>\n<p",
			"</｜DSML｜parameter>\n<｜DSML｜parameter", "</｜DSML｜parameter>\n</｜DSML｜invoke>", "<|close|>argument<|sep|><|open|>argument key=",
			"<|close|>argument<|sep|><|close|>call<|sep|>", "<|end|><|start|>assistant", "[/THINK]", "<channel|>")
	}
	return pieces, grammar.NewVocabulary(len(pieces), func(id int32) ([]byte, bool) { return []byte(pieces[id]), id == 0 })
}

func strictTools() []Tool {
	tools := testTools()
	tools[1].Strict = true
	return tools
}

// babble is the weakest of models: it picks any token that the grammar allows, and ends as soon as it may. It gives up a
// reply that chance does not finish and begins anew, and in the end returns "".
func babble(t *testing.T, g *grammar.Rule, random *rand.Rand) string {
	t.Helper()
	pieces, vocabulary := testPieces()
	for range 40 {
		m, text := g.NewMatcher(vocabulary), ""
		for len(text) < 4000 {
			if m.Complete() && random.IntN(4) > 0 {
				return text
			}
			tokens := random.Perm(len(pieces) - 1)
			taken := slices.IndexFunc(tokens, func(token int) bool { return m.Accept(int32(token + 1)) })
			switch {
			case taken >= 0:
				text += pieces[tokens[taken]+1]
			case !m.Complete():
				t.Fatalf("nothing can follow %q", text)
			}
		}
	}
	return ""
}

func TestARequiredCallIsMade(t *testing.T) {
	tools, compiler := testTools(), jsonschema.NewCompiler()
	document, _ := jsonschema.UnmarshalJSON(strings.NewReader(string(tools[1].Parameters)))
	if err := compiler.AddResource("mem:run", document); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("mem:run")
	for family, source := range families() {
		random, finished := rand.New(rand.NewPCG(1, 2)), 0
		for _, chosen := range []string{"", "run"} {
			o := Options{Tools: tools, ToolChoice: ToolChoice{ChoiceRequired, chosen}}
			if source != chattest.Tagged {
				o.Effort = EffortOff // chance would seldom spell a long closing tag
			}
			p := prepared(t, source, o, user("a"))
			for range 3 * *rounds {
				text := babble(t, p.Grammar, random)
				if text == "" {
					continue
				}
				finished++
				deltas := feed(t, p.NewStream(nil), text, always(5), false)
				if len(deltas) == 0 || deltas[len(deltas)-1].Kind != format.DeltaCallEnd {
					t.Fatalf("%s: %q is read as %q", family, text, show(deltas))
				}
				for i, d := range deltas {
					if d.Kind == format.DeltaAnswer || (d.Kind == format.DeltaCallStart && d.Text != "run" && (chosen != "" || d.Text != "ls")) {
						t.Fatalf("%s: %q is read as %q", family, text, show(deltas))
					}
					if d.Kind == format.DeltaCallStart && d.Text == "run" {
						arguments, _ := jsonschema.UnmarshalJSON(strings.NewReader(deltas[i+1].Text))
						if err := schema.Validate(arguments); err != nil {
							t.Fatalf("%s: %q: %v", family, text, err)
						}
					}
				}
			}
		}
		if finished == 0 {
			t.Errorf("%s: no reply was finished", family)
		}
	}
}

func TestWhatAReplyMayBe(t *testing.T) {
	_, vocabulary := testPieces()
	number := grammar.Format{Schema: json.RawMessage(`{"type":"integer"}`)}
	for _, c := range []struct {
		name, source string
		o            Options
		fit, not     []string
	}{
		{"thinking is free", chattest.Tagged, Options{Format: number},
			[]string{"a {\xff\n</think>\n\n1", endThinking + "1"}, []string{"1", "a</think>b", "a</think>"}},
		{"thinking is off", chattest.Tagged, Options{Format: number, Effort: EffortOff}, []string{"1"}, []string{"<think></think>1"}},
		{"the model opens the block", chatML + "{# </think> #}", Options{Format: number}, []string{"1", "<think>a</think>\n1"}, []string{"a"}},
		{"a format or calls", chattest.Tagged, Options{Format: number, Effort: EffortOff, Tools: testTools()},
			[]string{"1", lsTagged + "\n" + tagged("cmd", "a < b", "ids", "[1]")}, []string{"a", tagged("n", "1"), tagged("cmd", "", "n", "10")}},
		{"a single call", chattest.Tagged, Options{Effort: EffortOff, Tools: testTools(), ToolChoice: ToolChoice{Mode: ChoiceRequired}, SingleCall: true},
			[]string{lsTagged}, []string{"", lsTagged + "\n" + lsTagged}},
		{"a quoted end of the thinking", chattest.Tagged, Options{Format: number},
			[]string{"a `</think>` b\n</think>1"}, []string{"a `</think>1", "```\n</think>1"}},
		{"a strict tool", chattest.Tagged, Options{Effort: EffortOff, Tools: strictTools()},
			[]string{"", "a <tool_call> b", "a\n" + tagged("n", "9", "cmd", "") + "\nb", "```\n" + tagged("n", "10") + "\n```"},
			[]string{tagged("n", "10"), "<function=run>\n</function>", `<tool_call>{"arguments":{},"name":"run"}`, lsTagged + tagged("n", "1")}},
		{"a strict tool while thinking", chattest.Tagged, Options{Tools: strictTools()},
			[]string{tagged("n", "10") + endThinking + "a"}, []string{endThinking + tagged("n", "10")}},
		{"a strict tool without tags", chattest.List, Options{Tools: strictTools()},
			[]string{`{"name": "Ann"}`, `[{"name": "run", "arguments": {"cmd": ""}}]`}, []string{`[{"name": "run", "arguments": {}}]`}},
		{"no calls", chattest.JSON, Options{Tools: testTools(), ToolChoice: ToolChoice{Mode: ChoiceNone}}, []string{"", "a <b>"}, []string{"a" + lsTagged}},
	} {
		g := prepared(t, c.source, c.o, user("a")).Grammar
		for i, text := range append(c.fit, c.not...) {
			m, got := g.NewMatcher(vocabulary), true
			for _, b := range []byte(text) {
				got = got && m.Accept(int32(b)+1)
			}
			if got = got && m.Allows(0); got != (i < len(c.fit)) {
				t.Errorf("%s, on %q: got %v", c.name, text, got)
			}
		}
	}
	if g := prepared(t, chattest.Tagged, Options{Tools: testTools()}, user("a")).Grammar; g != nil {
		t.Error("a reply that is left to the model has a grammar")
	}
}
