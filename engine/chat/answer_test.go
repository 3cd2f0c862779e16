package chat

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"shale/engine/chat/format"
	"shale/engine/grammar"
	"shale/engine/jsontree"
)

func testTools() []Tool {
	return []Tool{
		{Name: "ls", Description: "Lists files."},
		{Name: "run", Description: "Runs a command.", Parameters: json.RawMessage(`{"type":"object","properties":{
			"cmd":{"type":"string"}, "dir":{"$ref":"#/$defs/path"}, "n":{"type":"integer","maximum":9}, "on":{"type":"boolean"},
			"ids":{"anyOf":[{"type":"array","items":{"type":"integer"},"maxItems":3},{"type":"null"}]},
			"tag":{"type":["string","null"],"maxLength":5}, "mode":{"enum":["1","2"]},
			"env":{"type":"object","properties":{"a":{"type":"number"}}}},
			"required":["cmd"],"$defs":{"path":{"type":"string"}}}`)},
	}
}

// The tests spell the tags themselves.
const (
	thinkOpen, thinkClose         = "<think>", "</think>"
	callOpen, callClose, listOpen = "<tool_call>", "</tool_call>", "<|tool_call|>"
	functionClose, parameterClose = "</function>", "</parameter>"
	resultOpen, resultClose       = "<tool_response>", "</tool_response>"
	endThinking                   = "\n</think>\n\n"
)

// tagged writes a call of run in Qwen's format, from names and values.
func tagged(pairs ...string) string {
	text := "<tool_call>\n<function=run>\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += "<parameter=" + pair[0] + ">\n" + pair[1] + "\n</parameter>\n"
	}
	return text + "</function>\n</tool_call>"
}

const (
	lsTagged = "<tool_call>\n<function=ls>\n</function>\n</tool_call>"
	lsJSON   = `{"name": "ls", "arguments": {}}`
	runHead  = "<tool_call>\n<function=run>\n<parameter=cmd>\n"
	runTail  = "</function>\n</tool_call>"
	asText   = "(the reply itself)"
)

// Each case's flags are letters: t for a prompt that opens a think block, c for a cut reply, s for a single call,
// f for a response format, u for calls without tags, x for a strict tool, r for required calls, and n for no tools. HALT is a stop.
type replyCase struct{ name, flags, text, want string }

// holding is a call whose value looks like tags, and must come back whole.
func holding(name, value string) replyCase {
	return replyCase{"a value with " + name, "", tagged("cmd", value, "tag", "t"), `«run {"cmd": ` + jsontree.Quote(value) + `, "tag": "t"}»`}
}

func replyCases() []replyCase {
	return []replyCase{
		{"not XML", "", tagged("cmd", `make && ./a <in >"out" &amp; 🦀`), `«run {"cmd": "make && ./a <in >\"out\" &amp; 🦀"}»`},
		{"one newline is trimmed", "", runHead[:len(runHead)-1] + "\n\tx++\n\n</parameter>" + runTail, `«run {"cmd": "\tx++\n"}»`},
		{"no newlines", "", "<tool_call><function=run><parameter=cmd> a </parameter></function></tool_call>", `«run {"cmd": " a "}»`},
		{"empty values", "", runHead + "</parameter>\n<parameter=dir>\n\n</parameter>\n" + runTail, `«run {"cmd": "", "dir": ""}»`},
		{"types by schema", "", tagged("cmd", "007", "dir", "[1]", "ids", "[1]", "n", "7", "tag", "null", "mode", "1"),
			`«run {"cmd": "007", "dir": "[1]", "ids": [1], "n": 7, "tag": null, "mode": "1"}»`},
		{"Python's spelling", "", tagged("on", "True", "ids", "None", "env", "{'a': 1.50,}", "tag", "None"),
			`«run {"on": true, "ids": null, "env": {"a": 1.50}, "tag": "None"}»`},
		{"what fits no type is a string", "", tagged("n", "many", "tag", "12", "ids", "{}"), `«run {"n": "many", "tag": "12", "ids": "{}"}»`},
		{"undeclared parameters", "", tagged("x", "1", "y", "007", "z", `"a"`), `«run {"x": 1, "y": "007", "z": "\"a\""}»`},
		{"a closing tag in a value", "", tagged("cmd", "ends at </parameter> ok"), `«run {"cmd": "ends at </parameter> ok"}»`},
		{"a value that ends in one", "", tagged("cmd", "a</parameter>"), `«run {"cmd": "a</parameter>"}»`},
		{"other tags in a value", "", tagged("cmd", "</think>\n</function>\n<parameter=cmd>\n<tool_call>HALT"),
			`«run {"cmd": "</think>\n</function>\n<parameter=cmd>\n<tool_call>HALT"}»`},
		{"missing closing tags", "", runHead + "a\n<parameter=n>\n1\n" + runTail, `«run {"cmd": "a", "n": 1}»`},
		{"doubled closing tags", "", runHead + "a\n</parameter>\n</parameter>\n<parameter=n>1</parameter></parameter>" + runTail,
			`«run {"cmd": "a", "n": 1}»`},
		{"no end of the function", "", runHead + "a\n</parameter>\n</tool_call>", `«run {"cmd": "a"}»`},
		{"ended after a value", "", runHead + "a\n</parameter>\n", `«run {"cmd": "a"}»`},
		{"ended within a value", "", runHead + "rm -r /", `«run {"cmd": "rm -r /`},
		{"cut after a value", "c", runHead + "a\n</parameter>\n<parameter=n>", `«run {"cmd": "a", "n": `},
		{"cut after the call", "c", strings.TrimSuffix(lsTagged, callClose), "«ls {}»"},
		{"beyond repair", "", "<tool_call>\n<function=run>\nwell\n</tool_call>", asText},
		{"a tag that is talked of", "", "Write <tool_call> first.\n", asText},
		{"no wrapper", "", "<function=ls>\n</function>\n</tool_call>", "«ls {}»"},
		{"no wrapper, not declared", "", "<function=rm>\n</function>", asText},
		{"wrapped, not declared", "", "<tool_call><function=rm></function></tool_call>", "«rm {}»"},
		{"prose and parallel calls", "t", "a</think>Look:\n\n" + lsTagged + "\n" + tagged("cmd", "b") + "\nDone.",
			`(a)Look:«ls {}»«run {"cmd": "b"}»Done.`},
		{"a single call", "s", lsTagged + lsTagged + "a", "«ls {}»"},
		{"no tools", "n", lsTagged, asText},
		{"in a fence", "", "So:\n```xml\n" + lsTagged + "\n```\n", asText},
		{"in a longer fence", "", "````\n```\n" + lsTagged + "\n````", asText},
		{"in a span", "", "Say `<function=ls></function>`.", asText},
		{"after a fence", "", "```\n`\n```\n" + lsTagged, "```\n`\n```«ls {}»"},
		{"after a stray backtick", "", "a `\n" + lsTagged, "a `«ls {}»"},
		{"ends an open thought", "t", "a\n\n" + lsTagged + "\n" + lsTagged + "\n", "(a)«ls {}»«ls {}»"},
		{"mid-thought", "t", "a\n" + lsTagged + "\nb\n</think>c", "(a\n" + lsTagged + "\nb)c"},
		{"mid-thought, then at its end", "t", lsTagged + " or\n" + tagged("n", "1"), "(" + lsTagged + ` or)«run {"n": 1}»`},
		{"last in a closed thought", "t", lsTagged + "\n</think>\n\nc", "(" + lsTagged + ")c"},
		{"in a thought's fence", "t", "```\n" + lsTagged + "\n```", "(```\n" + lsTagged + "\n```)"},
		{"after a thought's open fence", "t", "```\na\n" + lsTagged, "(```\na)«ls {}»"},
		{"in a thought that is cut", "tc", lsTagged, "(" + lsTagged + ")"},
		{"unfinished in a thought", "t", runHead + "a", "(" + runHead + "a)"},
		{"a stop before a call", "", "aHALT" + lsTagged, "a"},
		{"half a stop before a call", "", "aHA" + lsTagged + "LT", "aHA«ls {}»LT"},

		{"after a fence in a list", "", "1. ```sh\n   ls\n   ```\n\n" + lsTagged + "\n```\na\n```", "1. ```sh\n   ls\n   ```«ls {}»```\na\n```"},
		{"after a fence in a quote", "", "> ~~~\n> a\n> ~~~\n" + lsTagged, "> ~~~\n> a\n> ~~~«ls {}»"},
		{"after a fence that a sentence opens", "", "Run: ```sh\nls\n```\n" + lsTagged, "Run: ```sh\nls\n```«ls {}»"},
		{"after a fence that its last line closes", "", "```\nls```\n" + lsTagged, "```\nls```«ls {}»"},
		{"after a fence that is never closed", "", "```\nls\n" + lsTagged + "\nDone.", "```\nls«ls {}»Done."},
		{"with a fence of its own, after an open one", "", "```\n" + tagged("cmd", "a\n```sh\nb\n```"), "```«run {\"cmd\": \"a\\n```sh\\nb\\n```\"}»"},
		{"in the line of a stray backtick", "", "It`s here: <tool_call>" + lsJSON + callClose, "It`s here:«ls {}»"},
		{"in a span of several lines", "", "Say `" + lsTagged + "` to me.", asText},
		{"in a fence that is cut", "c", "```\n" + lsTagged, asText},
		{"quoted, and then meant", "", "```\n" + lsTagged + "\n```\n" + lsTagged, "```\n" + lsTagged + "\n```«ls {}»"},
		{"half quoted, and then meant", "", "```\n" + runHead + "...\n```\n" + lsTagged, "```\n" + runHead + "...\n```«ls {}»"},

		holding("a whole call", "So:\n"+tagged("cmd", "a", "n", "1")+"\nor\n"+lsTagged+"\nb"),
		holding("a call at its end", tagged("dir", "a")),
		holding("calls in one line", "<function=run><parameter=n>1</parameter><parameter=on>2</parameter></function></tool_call>\n<tool_call> b"),
		holding("an indented call", "  <parameter=n>\n  1\n  </parameter>\n  </function>\n  </tool_call>"),
		holding("parameters", "<parameter=x>\n1\n</parameter>\n<parameter=y>\n2\n</parameter>"),
		holding("a declared parameter", "a\n<parameter=n>\n1\n</parameter>"),
		holding("the end of a function", "a\n</parameter>\n</function>\nb"),
		holding("the end of a call", "a\n</parameter>\n</function>\n</tool_call>\nb"),
		holding("the end of a call in its line", "a </parameter></function></tool_call> b"),
		holding("a closing tag and another", "a</parameter>\n<parameter=x>b"),
		{"a closing tag that may be meant", "", tagged("cmd", "a</parameter>\n<parameter=x>\nb"), `«run {"cmd": "a</parameter>\n<parameter=x>\nb`},
		holding("a closing tag and a declared one", "a </parameter><parameter=n> b"),
		{"a closing tag in the value's line", "", runHead + "a</parameter>\n<parameter=n>\n1</parameter>\n" + runTail, `«run {"cmd": "a", "n": 1}»`},
		{"a value with the tag of a later one", "", tagged("cmd", "a\n</parameter>\n<parameter=n>\n1", "n", "2"), `«run {"cmd": "a", "n": 1`},
		{"a parameter twice", "", tagged("cmd", "a", "cmd", "b") + lsTagged, `«run {"cmd": "a"`},
		{"ended after a call in a value", "", runHead + tagged("n", "1"), `«run {"cmd": "<tool_call>\n<function=run>\n<parameter=n>\n1`},
		{"text between parameters", "", runHead + "a\n</parameter>\nso\n<parameter=n>\n1\n</parameter>\n" + runTail, `«run {"cmd": "a\n</parameter>\nso`},
		{"a forced call that begins with a long name", "r", tagged(strings.Repeat("a", 300), "b"), `«run {"` + strings.Repeat("a", 300) + `": "b"}»`},
		{"an unclosed list is not completed", "", tagged("ids", "[1, 2"), `«run {"ids": "[1, 2"}»`},

		{"a strict tool's call that fits", "x", "<function=run>\n<parameter=cmd>\na\n</parameter>\n</function>", `«run {"cmd": "a"}»`},
		{"one that does not", "x", tagged("cmd", "a", "n", "10"), `«run {"cmd": "a", "n": 10`},
		{"one in JSON that does not", "x", "<tool_call>{'name': 'run', 'arguments': {'n': 1}}", asText},
		{"one in a thought that does not", "xt", tagged("n", "1"), "(" + tagged("n", "1") + ")"},

		{"JSON", "", "a\n<tool_call>\n" + `{"name": "run", "arguments": {"n":1.0,"cmd":"}</tool_call>\u00e9"}}` + "\n</tool_call>\n<tool_call>" + lsJSON,
			`a«run {"n": 1.0, "cmd": "}</tool_call>é"}»«ls {}»`},
		{"JSON's other shapes", "", `<tool_call>{"parameters":{"n":1},"name":"run"}{"name":"ls"}` +
			`{"function":{"name":"run","arguments":"{\"n\":2}"}}}</tool_call>`, `«run {"n": 1}»«ls {}»«run {"n": 2}»`},
		{"JSON's slips", "", "<tool_call>{'name': 'run', \"arguments\": {\"cmd\": \"a\n\\d\\users\", \"on\": True,}}\n</tool_call>",
			`«run {"cmd": "a\n\\d\\users", "on": true}»`},
		{"JSON with unclosed brackets", "", `<tool_call>{"name": "run", "arguments": {"cmd": "a", "ids": [1</tool_call>`, asText},
		{"JSON that ends after an inner object", "", `<tool_call>{"name": "run", "arguments": {"env": {"a": 1}`, asText},
		{"JSON that closes too soon", "", `<tool_call>{"name": "run", "arguments": {"cmd": "a"}}, "n": 1}}</tool_call>`, asText},
		{"JSON with an argument outside", "", `<tool_call>{"name": "run", "arguments": {"cmd": "a"}, "n": 1}</tool_call>`, asText},
		{"JSON with an argument twice", "", `<tool_call>{"name": "run", "arguments": {"cmd": "a", "cmd": "b"}}</tool_call>`, asText},
		{"JSON with a path that may hold an escape", "", `<tool_call>{"name": "run", "arguments": {"cmd": "C:\dir\new"}}</tool_call>`, asText},
		{"JSON beyond repair", "", `<tool_call>{"name": run}</tool_call>`, asText},
		{"JSON with misplaced arguments", "", `<tool_call>{"name": "run", "cmd": "a"}</tool_call>`, asText},
		{"JSON that ends in a string", "", `<tool_call>{"name": "run", "arguments": {"cmd": "rm {}`, asText},
		{"JSON that is cut", "c", `<tool_call>{"name": "run", "arguments": {"env": {}`, `«run {"env": {}`},
		{"JSON that is cut before its name", "c", `So. <|tool_call|>[{"arguments": {"cmd": "a`, "So."},
		{"JSON without a tag that is cut", "cu", `[{"name": "run", "argum`, "«run "},
		{"data that is cut", "cu", `[{"name": "Ann", "a`, asText},
		{"a call that is cut in its opening", "c", "a\n<tool_call>\n<function=ru", "a\n"},
		{"a forced call that is cut in its tag", "cr", "<tool_ca", ""},
		{"a list", "", "<|tool_call|>[\n" + lsJSON + ",\n" + `{"arguments": {"n": 1}, "name": "run"}]`, `«ls {}»«run {"n": 1}»`},
		{"a list under the other tag", "", "<tool_call>[" + lsJSON + "]", "«ls {}»"},
		{"a list without a tag", "u", " [" + lsJSON + ", " + lsJSON + "]", "«ls {}»«ls {}»"},
		{"data without a tag", "u", `[{"name": "Ann"}, 1]`, asText},
		{"a later list without a tag", "u", "See [" + lsJSON + "]", asText},
		{"a call within a formatted answer", "f", `{"a": "<function=ls></function>"}`, asText},
		{"calls in place of a formatted answer", "f", lsTagged + lsTagged, "«ls {}»«ls {}»"},
	}
}

// flaggedPrompts holds a prompt for each set of flags that was asked for.
type flaggedPrompts map[string]Prompt

func flaggedStream(t testing.TB, known flaggedPrompts, flags string) *Stream {
	t.Helper()
	if _, done := known[flags]; !done {
		has := func(flag string) bool { return strings.Contains(flags, flag) }
		o := Options{Tools: testTools(), Format: grammar.Format{JSON: has("f")}}
		o.Tools[1].Strict = has("x")
		if has("r") && !has("n") {
			o.ToolChoice.Mode = ChoiceRequired
		}
		if has("n") {
			o.Tools = nil
		}
		tools, err := readTools(o)
		if err != nil {
			t.Fatal(err)
		}
		r := replyRequest(tools, o)
		r.Thinking, r.Untaught = has("t"), has("u")
		plan, err := format.Default().Plan(t.Context(), r)
		if err != nil {
			t.Fatal(err)
		}
		known[flags] = Prompt{plan: plan, single: has("s")}
	}
	return known[flags].NewStream([]string{"HALT"})
}

func TestCalls(t *testing.T) {
	r := flaggedPrompts{}
	for _, c := range replyCases() {
		t.Run(c.name, func(t *testing.T) {
			want := strings.Replace(c.want, asText, c.text, 1)
			for size := 1; size <= len(c.text); size++ {
				got := show(feed(t, flaggedStream(t, r, c.flags), c.text, always(size), strings.Contains(c.flags, "c")))
				if got != want {
					t.Fatalf("in pieces of %d: got %q, want %q", size, got, want)
				}
			}
		})
	}
}

func TestALastValueThatLooksLikeTagsComesBackWhole(t *testing.T) {
	r := flaggedPrompts{}
	for _, c := range replyCases() {
		if text, isHolding := strings.CutSuffix(c.text, "<parameter=tag>\nt\n</parameter>\n"+runTail); isHolding {
			text += runTail + "\n" + lsTagged
			want := strings.Replace(c.want, `, "tag": "t"`, "", 1) + "«ls {}»"
			if got := show(feed(t, flaggedStream(t, r, ""), text, always(3), false)); got != want {
				t.Errorf("%s: got %q, want %q", c.name, got, want)
			}
		}
	}
}

func TestThinkingIsEndedWhereverItIs(t *testing.T) {
	r := flaggedPrompts{}
	for _, thought := range []string{"", "a `b", "say \"", "```go\nif a {", "~~~~\n```", "</thi", "```\n</think>\n"} {
		s := flaggedStream(t, r, "t")
		s.Write([]byte(thought))
		s.Write([]byte(s.EndThinking()))
		if got := show(s.Write([]byte("b"))); got != "b" {
			t.Errorf("after %q: got %q, want the answer at once", thought, got)
		}
	}
}

func TestStringArgumentsStream(t *testing.T) {
	s := flaggedStream(t, flaggedPrompts{}, "")
	if got, want := show(s.Write([]byte(runHead+"a long file\n"))), `«run {"cmd": "a long file`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnanswered(t *testing.T) {
	r := flaggedPrompts{}
	for text, want := range map[string]bool{
		"<think>a": true, "<think>a</think>\n\n": true, "<think>a</think> \n": true, "<think>" + runHead: true,
		"": false, "a": false, "<think>a</think>b": false, "<think>a\n" + lsTagged: false,
	} {
		s := flaggedStream(t, r, "")
		if s.Write([]byte(text)); s.Unanswered() != want {
			t.Errorf("%q: got %v, want %v", text, !want, want)
		}
	}
	s := flaggedStream(t, r, "t")
	if got := show(feed(t, s, "a"+endThinking+"b", always(1), false)); got != "(a)b" {
		t.Errorf("got %q after EndThinking, want (a)b", got)
	}
}

// checkCallSplits compares splits of one reply, and checks that one without calls loses no text, unless that is the start
// of a call that was cut off.
func checkCallSplits(t *testing.T, r flaggedPrompts, flags, text string, random *rand.Rand) {
	t.Helper()
	cut := strings.Contains(flags, "c")
	whole := feed(t, flaggedStream(t, r, flags), text, always(len(text)), cut)
	for _, size := range []func() int{always(1), func() int { return random.IntN(20) }} {
		if got := feed(t, flaggedStream(t, r, flags), text, size, cut); !slices.Equal(got, whole) {
			t.Fatalf("%q with %q: got %q split, %q whole", text, flags, show(got), show(whole))
		}
	}
	if !slices.ContainsFunc(whole, func(d format.Delta) bool { return d.Kind == format.DeltaCallStart }) {
		if plain := feed(t, flaggedStream(t, r, flags+"n"), text, always(len(text)), cut); !slices.Equal(whole, plain) && (!cut || !losesOnlyACall(whole, plain)) {
			t.Fatalf("%q with %q: got %q, and %q without tools", text, flags, show(whole), show(plain))
		}
	}
}

func losesOnlyACall(got, plain []format.Delta) bool {
	lost, begins := strings.CutPrefix(show(plain), show(got))
	return begins && strings.IndexAny(strings.TrimSpace(lost), "<[{") == 0
}

func TestEverySplitGivesTheSameCalls(t *testing.T) {
	r, cases, random := flaggedPrompts{}, replyCases(), rand.New(rand.NewPCG(3, 4))
	pieces := []string{
		callOpen, callClose, listOpen, "<function=run>", functionClose, "<parameter=cmd>", "<parameter=n>", parameterClose, thinkClose,
		lsJSON, "\n", "\n", " ", "```", "`", "[", "]", "{", "}", ",", `"`, `\`, "<", "HA", "LT", "\xf0\x9f", strings.Repeat(" ", 64),
	}
	for range 1500 * *rounds {
		text := cases[random.IntN(len(cases))].text
		for range random.IntN(4) {
			at := random.IntN(len(text) + 1)
			text = text[:at] + randomText(random, pieces, 3) + text[min(len(text), at+random.IntN(2)*random.IntN(40)):]
		}
		checkCallSplits(t, r, randomText(random, strings.Split("tcsfux", ""), 2), text, random)
	}
}

func FuzzCalls(f *testing.F) {
	r := flaggedPrompts{}
	for _, c := range replyCases() {
		f.Add(c.flags, c.text, uint64(1))
	}
	f.Fuzz(func(t *testing.T, flags, text string, seed uint64) {
		checkCallSplits(t, r, flags, text, rand.New(rand.NewPCG(seed, 0)))
	})
}
