package chat

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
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

func testReading(t testing.TB) reading {
	t.Helper()
	tools, err := readTools(Options{Tools: testTools()})
	if err != nil {
		t.Fatal(err)
	}
	return (&Template{habits: habits{tools: true}}).reading(tools, Options{})
}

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
// f for a response format, u for calls without tags, and n for no tools. HALT is a stop.
type replyCase struct{ name, flags, text, want string }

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
		{"in a thought's fence", "t", "```\n" + lsTagged, "(```\n" + lsTagged + ")"},
		{"in a thought that is cut", "tc", lsTagged, "(" + lsTagged + ")"},
		{"unfinished in a thought", "t", runHead + "a", "(" + runHead + "a)"},
		{"a stop before a call", "", "aHALT" + lsTagged, "a"},
		{"half a stop before a call", "", "aHA" + lsTagged + "LT", "aHA«ls {}»LT"},

		{"JSON", "", "a\n<tool_call>\n" + `{"name": "run", "arguments": {"n":1.0,"cmd":"}</tool_call>\u00e9"}}` + "\n</tool_call>\n<tool_call>" + lsJSON,
			`a«run {"n": 1.0, "cmd": "}</tool_call>é"}»«ls {}»`},
		{"JSON's other shapes", "", `<tool_call>{"parameters":{"n":1},"name":"run"}{"name":"ls"}` +
			`{"function":{"name":"run","arguments":"{\"n\":2}"}}}</tool_call>`, `«run {"n": 1}»«ls {}»«run {"n": 2}»`},
		{"JSON's slips", "", "<tool_call>{'name': 'run', \"arguments\": {\"cmd\": \"a\n\\d\\users\", \"on\": True,}\n</tool_call>",
			`«run {"cmd": "a\n\\d\\users", "on": true}»`},
		{"JSON beyond repair", "", `<tool_call>{"name": run}</tool_call>`, asText},
		{"JSON with misplaced arguments", "", `<tool_call>{"name": "run", "cmd": "a"}</tool_call>`, asText},
		{"JSON that ends in a string", "", `<tool_call>{"name": "run", "arguments": {"cmd": "rm {}`, asText},
		{"JSON that is cut", "c", `<tool_call>{"name": "run", "arguments": {"env": {}`, asText},
		{"a list", "", "<|tool_call|>[\n" + lsJSON + ",\n" + `{"arguments": {"n": 1}, "name": "run"}]`, `«ls {}»«run {"n": 1}»`},
		{"a list under the other tag", "", "<tool_call>[" + lsJSON + "]", "«ls {}»"},
		{"a list without a tag", "u", " [" + lsJSON + ", " + lsJSON + "]", "«ls {}»«ls {}»"},
		{"data without a tag", "u", `[{"name": "Ann"}, 1]`, asText},
		{"a later list without a tag", "u", "See [" + lsJSON + "]", asText},
		{"a call within a formatted answer", "f", `{"a": "<function=ls></function>"}`, asText},
		{"calls in place of a formatted answer", "f", lsTagged + lsTagged, "«ls {}»«ls {}»"},
	}
}

func flaggedStream(r reading, flags string) *Stream {
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	if r.single, r.formatted, r.untagged = has("s"), has("f"), has("u"); has("n") {
		r.tools = nil
	}
	return Prompt{Thinking: has("t"), reading: r}.NewStream([]string{"HALT"})
}

func TestCalls(t *testing.T) {
	r := testReading(t)
	for _, c := range replyCases() {
		t.Run(c.name, func(t *testing.T) {
			want := strings.Replace(c.want, asText, c.text, 1)
			for size := 1; size <= len(c.text); size++ {
				got := show(feed(t, flaggedStream(r, c.flags), c.text, always(size), strings.Contains(c.flags, "c")))
				if got != want {
					t.Fatalf("in pieces of %d: got %q, want %q", size, got, want)
				}
			}
		})
	}
}

func TestStringArgumentsStream(t *testing.T) {
	s := flaggedStream(testReading(t), "")
	if got, want := show(s.Write([]byte(runHead+"a long file\n"))), `«run {"cmd": "a long file`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestUnanswered(t *testing.T) {
	r := testReading(t)
	for text, want := range map[string]bool{
		"<think>a": true, "<think>a</think>\n\n": true, "<think>a</think> \n": true, "<think>" + runHead: true,
		"": false, "a": false, "<think>a</think>b": false, "<think>a\n" + lsTagged: false,
	} {
		s := flaggedStream(r, "")
		if s.Write([]byte(text)); s.Unanswered() != want {
			t.Errorf("%q: got %v, want %v", text, !want, want)
		}
	}
	s := flaggedStream(r, "t")
	if got := show(feed(t, s, "a"+EndThinking+"b", always(1), false)); got != "(a)b" {
		t.Errorf("got %q after EndThinking, want (a)b", got)
	}
}

// checkCallSplits compares splits of one reply, and checks that one without calls loses no text.
func checkCallSplits(t *testing.T, r reading, flags, text string, random *rand.Rand) {
	t.Helper()
	cut := strings.Contains(flags, "c")
	whole := feed(t, flaggedStream(r, flags), text, always(len(text)), cut)
	for _, size := range []func() int{always(1), func() int { return random.IntN(20) }} {
		if got := feed(t, flaggedStream(r, flags), text, size, cut); !slices.Equal(got, whole) {
			t.Fatalf("%q with %q: got %q split, %q whole", text, flags, show(got), show(whole))
		}
	}
	if !slices.ContainsFunc(whole, func(d Delta) bool { return d.Kind == DeltaCallStart }) {
		if plain := feed(t, flaggedStream(r, flags+"n"), text, always(len(text)), cut); !slices.Equal(whole, plain) {
			t.Fatalf("%q with %q: got %q, and %q without tools", text, flags, show(whole), show(plain))
		}
	}
}

func TestEverySplitGivesTheSameCalls(t *testing.T) {
	r, cases, random := testReading(t), replyCases(), rand.New(rand.NewPCG(3, 4))
	pieces := []string{
		callOpen, callClose, listOpen, "<function=run>", functionClose, "<parameter=cmd>", "<parameter=n>", parameterClose, thinkClose,
		lsJSON, "\n", "\n", " ", "```", "`", "[", "]", "{", "}", ",", `"`, `\`, "<", "HA", "LT", "\xf0\x9f", strings.Repeat(" ", maxGapBytes),
	}
	for range 1500 {
		text := cases[random.IntN(len(cases))].text
		for range random.IntN(4) {
			at := random.IntN(len(text) + 1)
			text = text[:at] + randomText(random, pieces, 3) + text[min(len(text), at+random.IntN(2)*random.IntN(40)):]
		}
		checkCallSplits(t, r, randomText(random, strings.Split("tcsfu", ""), 2), text, random)
	}
}

func FuzzCalls(f *testing.F) {
	r := testReading(f)
	for _, c := range replyCases() {
		f.Add(c.flags, c.text, uint64(1))
	}
	f.Fuzz(func(t *testing.T, flags, text string, seed uint64) {
		checkCallSplits(t, r, flags, text, rand.New(rand.NewPCG(seed, 0)))
	})
}
