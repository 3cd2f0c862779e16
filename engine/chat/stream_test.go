package chat

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"shale/engine/chat/format"
)

type reply struct{ thinking, answer, stop string }

func plainStream(t *testing.T, thinking bool, stops []string) *Stream {
	t.Helper()
	plan, err := format.Default().Plan(t.Context(), format.Request{Thinking: thinking})
	if err != nil {
		t.Fatal(err)
	}
	return Prompt{plan: plan}.NewStream(stops)
}

// read feeds text to a stream without tools in pieces of the sizes that size returns.
func read(t *testing.T, thinking bool, stops []string, text string, size func() int) reply {
	t.Helper()
	var r reply
	s := plainStream(t, thinking, stops)
	for _, d := range feed(t, s, text, size, false) {
		if d.Kind == format.DeltaThinking {
			r.thinking = d.Text
		} else {
			r.answer = d.Text
		}
	}
	stop, ok := s.Stopped()
	if r.stop = stop; ok != (stop != "") {
		t.Fatalf("%q: Stopped gives %q, %v", text, stop, ok)
	}
	return r
}

// feed writes a whole reply, checks the order of its deltas, and joins those that continue each other.
func feed(t *testing.T, s *Stream, text string, size func() int, cut bool) []format.Delta {
	t.Helper()
	var deltas, joined []format.Delta
	for rest := []byte(text); len(rest) > 0; {
		n := min(size(), len(rest))
		deltas, rest = append(deltas, s.Write(rest[:n])...), rest[n:]
	}
	if cut {
		deltas = append(deltas, s.Cut()...)
	} else {
		deltas = append(deltas, s.Flush()...)
	}
	follows := map[format.DeltaKind][]format.DeltaKind{
		format.DeltaThinking:      {format.DeltaThinking, format.DeltaAnswer, format.DeltaCallEnd}, // gpt-oss may think again
		format.DeltaAnswer:        {format.DeltaThinking, format.DeltaAnswer, format.DeltaCallEnd},
		format.DeltaCallStart:     {format.DeltaThinking, format.DeltaAnswer, format.DeltaCallEnd},
		format.DeltaCallArguments: {format.DeltaCallStart, format.DeltaCallArguments},
		format.DeltaCallEnd:       {format.DeltaCallArguments},
	}
	last := &format.Delta{Kind: format.DeltaThinking}
	for _, d := range deltas {
		if (d.Text == "") != (d.Kind == format.DeltaCallEnd) || !utf8.ValidString(d.Text) || !slices.Contains(follows[d.Kind], last.Kind) {
			t.Fatalf("%q: bad delta %+v after %+v", text, d, joined)
		}
		if d.Kind == format.DeltaCallEnd && (!json.Valid([]byte(last.Text)) || last.Text[0] != '{') {
			t.Fatalf("%q: the arguments %q are no JSON object", text, last.Text)
		}
		if d.Kind == last.Kind && joined != nil {
			last.Text += d.Text
		} else {
			joined = append(joined, d)
			last = &joined[len(joined)-1]
		}
	}
	return joined
}

// show writes deltas as: (thinking) answer «name arguments».
func show(deltas []format.Delta) string {
	var text strings.Builder
	for _, d := range deltas {
		fmt.Fprintf(&text, [...]string{"%s", "(%s)", "«%s ", "%s", "%s»"}[d.Kind], d.Text)
	}
	return text.String()
}

func always(n int) func() int { return func() int { return n } }

func TestStream(t *testing.T) {
	type streamCase struct {
		name     string
		thinking bool
		stops    []string
		text     string
		want     reply
	}
	quoting := func(name, thought string) streamCase {
		return streamCase{"a closing tag " + name, true, nil, thought + endThinking + "b", reply{thought, "b", ""}}
	}
	halt := []string{"HALT", ""}
	for _, c := range []streamCase{
		{"plain", false, nil, " \n🦀 a\n", reply{answer: " \n🦀 a\n"}},
		{"invalid bytes", false, nil, "a\xff\xf0\x9fb\xe4", reply{answer: "a\uFFFD\uFFFD\uFFFDb\uFFFD"}},
		{"opened by the prompt", true, nil, "a\n\nb\n</think>\n\n  c", reply{"a\n\nb", "  c", ""}},
		{"opened by the model", false, nil, "\n<think>\na</think>b", reply{"a", "b", ""}},
		{"opened by both", true, nil, "<think>a</think>b", reply{"a", "b", ""}},
		{"empty thought", false, nil, "<think>\n\n</think>\n\nb", reply{answer: "b"}},
		{"never closed", true, nil, "a\n</thi", reply{thinking: "a\n</thi"}},
		{"tags in the answer", false, nil, "a <think>b</think>", reply{answer: "a <think>b</think>"}},
		{"tags after the thought", true, nil, "a</think><think>b</think>", reply{"a", "<think>b</think>", ""}},
		quoting("in a span", "It splits on `</think>` and keeps the rest."),
		quoting("in a longer span", "Use `text.split('</think>')[-1]`."),
		quoting("in quotes", `It ends in "</think>" or '</think>' or "a\n</think>".`),
		quoting("in a sentence", "The </think> tag closes <think>…</think>, and **</think>** is bold."),
		quoting("in a fence", "So:\n```\n<think>\na\n</think>\n\nb\n```\nis the form."),
		{"closed after a sentence", true, nil, "Done. </think>b", reply{"Done. ", "b", ""}},
		{"closed after a stray backtick", true, nil, "a ` b</think>\nc `d`", reply{"a ` b", "c `d`", ""}},
		{"closed in an open fence", true, nil, "```\na\n</think>\n\nb\n```go\nc\n```", reply{"```\na", "b\n```go\nc\n```", ""}},
		{"only quoted", true, nil, "a `</think>` b\n```\n</think>\n```", reply{thinking: "a `</think>` b\n```\n</think>\n```"}},
		{"nearly a tag", false, nil, "<thin", reply{answer: "<thin"}},
		{"stop", false, halt, "aHAHALTb", reply{"", "aHA", "HALT"}},
		{"nearly a stop", false, halt, "aHA", reply{answer: "aHA"}},
		{"no stop in thinking", true, halt, "HALT</think>aHALT", reply{"HALT", "a", "HALT"}},
		{"no stop in the padding", true, []string{"\n"}, "a\n</think>\n\nb\nc", reply{"a", "b", "\n"}},
		{"the first to end wins", false, []string{"abc", "b"}, "abc", reply{"", "a", "b"}},
		{"the longer of two wins", false, []string{"c", "bc"}, "abc", reply{"", "a", "bc"}},
		{"a stop in held text", false, []string{"th"}, "<thi", reply{"", "<", "th"}},
		{"a stop that is half a character", false, []string{"\xf0"}, "🦀", reply{answer: "🦀"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for size := 1; size <= len(c.text); size++ {
				if got := read(t, c.thinking, c.stops, c.text, always(size)); got != c.want {
					t.Fatalf("in pieces of %d: got %q, want %q", size, got, c.want)
				}
			}
		})
	}
}

func TestStreamHoldsOnlyWhatIsUncertain(t *testing.T) {
	s := plainStream(t, true, []string{"HALT"})
	for _, step := range []struct {
		piece string
		want  string
	}{
		{"a\n<", "(a)"},
		{"b</think>cHA", "(\n<b)c"},
		{"T\xf0\x9f", "HAT"},
		{"\xa6\x80", "🦀"},
		{"HALT", ""},
	} {
		if got := show(s.Write([]byte(step.piece))); got != step.want {
			t.Fatalf("%q: got %v, want %v", step.piece, got, step.want)
		}
	}
	if _, ok := s.Stopped(); !ok {
		t.Error("not stopped by the piece that completed the stop")
	}
}

// checkSplits compares splits of one reply, and checks the answer against the one that no stop cuts short.
func checkSplits(t *testing.T, thinking bool, stops []string, text string, random *rand.Rand) {
	t.Helper()
	want := read(t, thinking, stops, text, always(len(text)))
	for _, size := range []func() int{always(1), func() int { return random.IntN(9) }} {
		if got := read(t, thinking, stops, text, size); got != want {
			t.Fatalf("%q with stops %q: got %q split, %q whole", text, stops, got, want)
		}
	}
	full := read(t, thinking, nil, text, always(len(text)))
	leaked := slices.ContainsFunc(stops, func(stop string) bool {
		return stop != "" && utf8.ValidString(stop) && strings.Contains(want.answer, stop)
	})
	if leaked || !strings.HasPrefix(full.answer, want.answer+want.stop) || full.thinking != want.thinking ||
		(want.stop == "" && want != full) {
		t.Fatalf("%q with stops %q: got %q, and %q without them", text, stops, want, full)
	}
	if !thinking && !strings.Contains(text, thinkOpen) && full.answer != string([]rune(text)) {
		t.Fatalf("%q: got the answer %q", text, full.answer)
	}
}

func TestEverySplitGivesTheSameReply(t *testing.T) {
	pieces := []string{thinkOpen, thinkClose, "<", "</", "think", ">", "\n", " ", "a", "b", "🦀", "\xf0\x9f", "\x80", "`", "```", `"`}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2500 * *rounds {
		stops := []string{randomText(random, pieces, 3), randomText(random, pieces, 3)}
		checkSplits(t, random.IntN(2) == 0, stops, randomText(random, pieces, 14), random)
	}
}

func FuzzStream(f *testing.F) {
	f.Add(true, "a\n</think>\n\nbHALT", "HALT", "\n", uint64(1))
	f.Add(false, " <think>🦀\xff</think>abc", "abc", "b", uint64(2))
	f.Fuzz(func(t *testing.T, thinking bool, text, stop1, stop2 string, seed uint64) {
		checkSplits(t, thinking, []string{stop1, stop2}, text, rand.New(rand.NewPCG(seed, 0)))
	})
}
