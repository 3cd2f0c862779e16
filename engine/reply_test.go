package engine_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
	"shale/engine/sample"
	"shale/engine/synth"
	"shale/internal/fault"
)

// byClient is a script that comes in the request's Client, where the model does not see it.
func byClient(r engine.Request, _ string) string { return r.Client }

func scripted(script string, effort chat.Effort) engine.Request {
	r := ask("hi", 0)
	r.Client, r.Effort = script, effort
	return r
}

func scriptedEngine(t *testing.T) *rig {
	return loaded(t, setup{Script: byClient}, engine.SharedModel(t, synth.TinyDense()), roomy())
}

func listTool() []chat.Tool {
	return []chat.Tool{{Name: "ls", Parameters: json.RawMessage(`{"type":"object","properties":{"all":{"type":"boolean"}},"required":["all"],"additionalProperties":false}`)}}
}

const listCall = "<tool_call>\n{\"name\": \"ls\", \"arguments\": {\"all\": true}}\n</tool_call>"

func TestCallsAreStreamedAndACutOneIsNotRun(t *testing.T) {
	e, r := scriptedEngine(t), scripted("Looking.\n"+listCall+"\n"+listCall, chat.EffortOff)
	r.Tools = listTool()
	var kinds []engine.EventKind
	var arguments [2]string
	got, err := e.Generate(t.Context(), r, func(event engine.Event) {
		if kinds = append(kinds, event.Kind); event.Kind == engine.CallArguments {
			arguments[event.Index] += event.Text
		}
	})
	call := []engine.EventKind{engine.CallBegun, engine.CallArguments, engine.CallEnded}
	if want := slices.Concat([]engine.EventKind{engine.Accepted, engine.Prefilling, engine.Answer}, call, call); err != nil || !slices.Equal(slices.Compact(kinds), want) {
		t.Fatalf("kinds of event = %v and %v, want %v", kinds, err, want)
	}
	if got.Finish != engine.FinishCalls || len(got.Calls) != 2 || got.Calls[0].ID == got.Calls[1].ID || got.Calls[1].Name != "ls" ||
		got.Calls[1].Arguments != arguments[1] || !json.Valid([]byte(arguments[1])) {
		t.Errorf("got %+v with the streamed arguments %q", got, arguments)
	}
	if n, err := e.Count(t.Context(), r); n != got.PromptTokens || err != nil {
		t.Errorf("Count = %d, %v; want %d", n, err, got.PromptTokens)
	}
	r.MaxTokens = got.ReplyTokens - 9
	if got = answer(t, e, r); got.Finish != engine.FinishLength || len(got.Calls) != 1 {
		t.Errorf("cut off in the second call: %+v, want the first alone and the length", got)
	}
	r.MaxTokens, r.SingleCall = 0, true
	if got = answer(t, e, r); got.Finish != engine.FinishCalls || len(got.Calls) != 1 {
		t.Errorf("with one call allowed: %+v", got)
	}
}

// The tiny model writes random bytes, so any form in its replies is the grammar's.
func TestGrammarsHoldARandomModelToTheirForm(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyQwen35MoE()), roomy())
	for seed := range int64(2) {
		r := scripted("", chat.EffortHigh)
		r.MaxTokens, r.ThinkingBudget, r.Sampling = 400, 3, sample.Options{Seed: &seed}
		formatted, forced := r, r
		formatted.Format = grammar.Format{Schema: listTool()[0].Parameters}
		forced.Tools, forced.ToolChoice, forced.SingleCall = listTool(), chat.ToolChoice{Mode: chat.ChoiceRequired}, true
		first, second := answer(t, e, formatted), answer(t, e, forced)
		if first.Finish != engine.FinishStop || second.Finish != engine.FinishCalls {
			t.Fatalf("got %+v and %+v, want an answer and a call", first, second)
		}
		for _, text := range []string{first.Answer, second.Calls[0].Arguments} {
			var value map[string]bool
			if err := json.Unmarshal([]byte(text), &value); err != nil || len(value) != 1 || !strings.Contains(text, `"all"`) {
				t.Errorf("%q does not fit the schema: %v", text, err)
			}
		}
	}
}

func TestThinkingEndsAtItsBudgetAndIsFollowedByAnAnswer(t *testing.T) {
	e := scriptedEngine(t)
	for _, c := range []struct {
		name, script     string
		budget           int
		thinking, answer string
	}{
		{"a budget", "12345", 3, "123", "45"},
		{"a budget that suffices", "12</think>3456", 3, "12", "3456"},
		{"an end inside the thought", "12<|im_end|>34", 0, "12", "34"},
		{"an end after the thought", "12</think>\n\n<|im_end|>34", 0, "12", "34"},
		{"an end after the answer", "12</think>3<|im_end|>4", 0, "12", "3"},
	} {
		r := scripted(c.script, chat.EffortHigh)
		r.ThinkingBudget = c.budget
		if got := answer(t, e, r); got.Thinking != c.thinking || got.Answer != c.answer || got.Finish != engine.FinishStop || got.ThinkingTokens < 3 {
			t.Errorf("%s: got %+v, want the thought %q and the answer %q", c.name, got, c.thinking, c.answer)
		}
	}

	// A model that wants nothing but to end is kept from it once, and then let go.
	r := scripted("", chat.EffortHigh)
	r.Sampling.Bias, r.MaxTokens = []sample.Bias{{Token: 379, Value: 100}}, 50
	if got := answer(t, e, r); got.Finish != engine.FinishStop || got.Answer == "" || got.ReplyTokens > 10 {
		t.Errorf("got %+v, want a short answer", got)
	}
}

func TestLogprobsAreTheModelsOwn(t *testing.T) {
	e, r := scriptedEngine(t), scripted("", chat.EffortOff)
	r.MaxTokens, r.TopLogprobs = 3, 20
	free := answer(t, e, r)
	if len(free.Logprobs) != 3 {
		t.Fatalf("got %d logprobs, want 3", len(free.Logprobs))
	}
	for _, l := range free.Logprobs {
		if len(l.Top) != 20 || l.Top[0].Piece != l.Piece || l.Top[0].Value != l.Value || l.Value >= 0 || l.Top[19].Value > l.Value {
			t.Errorf("%+v is not the best of twenty", l)
		}
	}
	r.Sampling.Bias = []sample.Bias{{Token: 'Q', Value: 100}}
	got := answer(t, e, r)
	if l := got.Logprobs[0]; got.Answer != "QQQ" || l.Value >= l.Top[0].Value || math.Abs(l.Top[0].Value-free.Logprobs[0].Value) > 0.05 {
		t.Errorf("with a bias: %q with %+v, want Qs that the model finds unlikely", got.Answer, l)
	}
	r.Sampling.Bias[0].Token = 384
	if _, err := e.Generate(t.Context(), r, nil); !errors.Is(err, fault.Invalid) {
		t.Errorf("a bias past the vocabulary: %v, want Invalid", err)
	}
}

func TestTooLongPromptIsCountedAndCarriesItsNumbers(t *testing.T) {
	e, r := scriptedEngine(t), ask(strings.Repeat("\x01", 5000), 1)
	n, counting := e.Count(t.Context(), r)
	_, err := e.Generate(t.Context(), r, nil)
	if long, ok := errors.AsType[*engine.TooLongError](err); !ok || counting != nil || n <= 5000 || *long != (engine.TooLongError{PromptTokens: n, ContextTokens: 4096}) {
		t.Errorf("Count = %d, %v, and Generate fails with %v", n, counting, err)
	}
}

func TestMoreSpeltMarkersThanCouldFitAreRefusedWithoutTokenising(t *testing.T) {
	const markers = 70_000
	_, err := scriptedEngine(t).Count(t.Context(), ask(strings.Repeat("<|im_end|>", markers), 1))
	if long, ok := errors.AsType[*engine.TooLongError](err); !ok || !long.MoreThan || long.PromptTokens < markers || long.PromptTokens > markers+10 {
		t.Errorf("got %v, want more than about %d tokens, one for each marker", err, markers)
	}
}
