package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/installer"
	"shale/installer/found/foundtest"
	"shale/internal/fault"
)

func TestAConversationKeepsItsTurns(t *testing.T) {
	var (
		requests       []string
		stdout, stderr strings.Builder
	)
	generate := func(_ context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
		var texts []string
		for _, m := range r.Messages {
			texts = append(texts, m.Text+strings.Repeat("*", len(m.Pictures)))
		}
		requests = append(requests, fmt.Sprintf("%d:%s", r.Effort, strings.Join(texts, "|")))
		if texts[len(texts)-1] == "huge" {
			return engine.Result{}, fault.New(fault.TooLong, "It is too long.").Fix("Shorten it.")
		}
		emit(engine.Event{Kind: engine.Thinking, Text: "hm"})
		emit(engine.Event{Kind: engine.Answer, Text: fmt.Sprint("r", len(requests))})
		return engine.Result{}, nil
	}
	typed := "one\r\n\nhuge\n/think off\n/think loud\n\"\"\"a\n\nb\"\"\"\n/clear\n/etc is a folder\n/bye\nunread\n"
	opening := engine.Request{Messages: []chat.Message{{Role: chat.System, Text: "sys"}}}
	err := converse(t.Context(), printer{generate: generate, stdout: &stdout, stderr: &stderr}, strings.NewReader(typed), opening, make([]chat.Picture, 1))
	want := []string{"0:sys|one*", "0:sys|one*|r1|huge", "1:sys|one*|r1|a\n\nb", "1:sys|/etc is a folder"}
	if err != nil || !slices.Equal(requests, want) || stdout.String() != "r1\nr3\nr4\n" {
		t.Errorf("got %q, the output %q and %v; want %q", requests, &stdout, err, want)
	}
	for _, said := range []string{"It is too long. /clear starts", `"loud" is no level`, "hm\n"} {
		if !strings.Contains(stderr.String(), said) {
			t.Errorf("%q is not in %q", said, &stderr)
		}
	}
}

func TestALevelAfterThinkIsNotTakenForThePrompt(t *testing.T) {
	if code, _, stderr := runMain("", "run", "starter", "--think", "off", "Why?"); code != exitFailed || !strings.Contains(stderr, "Write --think=off.") {
		t.Errorf("got %d and %q", code, stderr)
	}
}

func TestTheShellCompletesNamesOfModels(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	home := foundtest.Home(t)
	foundtest.All(t, home, foundtest.Write(t, filepath.Join(home, "weights"), "w"))
	for line, want := range map[string]string{
		"run smol": "smollm2:135m\tfrom Ollama\n:0\n", "plan --model jan": "Jan-nano-F16\tfrom Jan\n:0\n", "models delete s": ":0\n", "run starter s": ":4\n",
	} {
		if _, got, _ := runMain("", append([]string{"__complete"}, strings.Fields(line)...)...); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestOneLongNamePadsNoOtherRow(t *testing.T) {
	var out strings.Builder
	printModels(&out, []installer.Offer{
		{Model: installer.Model{ID: "short", ShortName: "short", Bytes: 1}, Fit: installer.Fits},
		{Model: installer.Model{ID: "long", ShortName: strings.Repeat("n", 170) + "\x1b"}},
	}, "")
	if lines := strings.Split(out.String(), "\n"); lines[1] != "short  1 B   -        -         fits" || strings.Contains(lines[2], "\x1b") {
		t.Errorf("got %q", lines)
	}
}
