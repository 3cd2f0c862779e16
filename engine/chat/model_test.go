package chat_test

import (
	"encoding/json"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/grammar"
	"shale/engine/sample"
	"shale/internal/options"
	"shale/internal/units"
)

const citySchema = `{"type":"object","properties":{"city":{"type":"string","maxLength":20}},"required":["city"]}`

func weatherTool(schema string) chat.Tool {
	return chat.Tool{Name: "get_weather", Description: "Get the current weather in a city.", Parameters: json.RawMessage(schema)}
}

// converse loads a model and returns a function that asks it, with a weather tool at hand.
func converse(t *testing.T, path string) func(engine.Request, ...chat.Message) engine.Result {
	t.Helper()
	config := engine.Config{FreeRAM: func() (int64, error) { return 64 * units.GiB, nil }}
	files := engine.Files{ID: "model", Runtime: enginetest.Runtime(t), Model: path}
	e, err := engine.Open(t.Context(), config, files, options.Engine{CPUOnly: true, ContextTokens: 1024, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return func(r engine.Request, messages ...chat.Message) engine.Result {
		t.Helper()
		r.Messages, r.MaxTokens, r.Sampling = messages, 64, sample.Options{Temperature: new(0.0)}
		if r.Tools == nil {
			r.Tools = []chat.Tool{weatherTool(citySchema)}
		}
		result, err := e.Generate(t.Context(), r, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("answer %q, calls %v, %d of %d tokens cached", result.Answer, result.Calls, result.CachedTokens, result.PromptTokens)
		return result
	}
}

func city(text string) string {
	var v struct{ City string }
	if json.Unmarshal([]byte(text), &v) != nil {
		return ""
	}
	return v.City
}

func TestStarterCallsATool(t *testing.T) {
	ask := converse(t, enginetest.Starter(t))
	history := []chat.Message{{Role: chat.System, Text: "You are a helpful assistant."}, {Role: chat.User, Text: "What is the weather in Paris?"}}
	first := ask(engine.Request{}, history...)
	if len(first.Calls) != 1 || first.Calls[0].Name != "get_weather" || city(first.Calls[0].Arguments) != "Paris" {
		t.Fatalf("got the calls %v, want the weather in Paris", first.Calls)
	}
	second := ask(engine.Request{}, append(history, chat.Message{Role: chat.Assistant, Calls: first.Calls},
		chat.Message{Role: chat.ToolResult, CallID: first.Calls[0].ID, Text: `{"celsius": 23, "sky": "sunny"}`})...)
	if !strings.Contains(second.Answer, "23") {
		t.Errorf("got %q, want the result in it", second.Answer)
	}
	if want := first.PromptTokens + first.ReplyTokens - 1; second.CachedTokens < want {
		t.Errorf("%d tokens were cached, want the first prompt and the call: %d", second.CachedTokens, want)
	}
}

func TestStarterIsHeldToAStrictToolThatItChooses(t *testing.T) {
	enginetest.Long(t)
	ask, tool := converse(t, enginetest.Starter(t)), weatherTool(`{"type":"object","properties":{"city":{"enum":["Oslo","Rome"]}},"required":["city"]}`)
	tool.Strict = true
	calls := ask(engine.Request{Tools: []chat.Tool{tool}}, chat.Message{Role: chat.User, Text: "What is the weather in Cairo?"}).Calls
	if len(calls) == 0 || (city(calls[0].Arguments) != "Oslo" && city(calls[0].Arguments) != "Rome") {
		t.Errorf("got the calls %v, want one for Oslo or Rome", calls)
	}
}

func TestAModelThatKnowsNoToolsIsHeldToTheForm(t *testing.T) {
	enginetest.Long(t)
	ask := converse(t, enginetest.Smol(t))
	question := chat.Message{Role: chat.User, Text: "Name a city in France."}
	calls := ask(engine.Request{ToolChoice: chat.ToolChoice{Mode: chat.ChoiceRequired, Name: "get_weather"}}, question).Calls
	if len(calls) != 1 || calls[0].Name != "get_weather" || city(calls[0].Arguments) == "" {
		t.Errorf("got the calls %v, want one with a city", calls)
	}
	formatted := engine.Request{ToolChoice: chat.ToolChoice{Mode: chat.ChoiceNone}, Format: grammar.Format{Schema: json.RawMessage(citySchema)}}
	if answer := ask(formatted, question).Answer; city(answer) == "" {
		t.Errorf("got %q, want JSON with a city", answer)
	}
}
