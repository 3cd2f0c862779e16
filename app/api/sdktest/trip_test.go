package sdktest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"shale/app/api"
	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/internal/options"
)

const (
	key             = "secret"
	weatherQuestion = "What is the temperature in Paris now?"
	toolName        = "get_temperature"
	toolDescription = "Get the current temperature in a city."
	maxTokens       = 400
)

// serve returns the base URL.
func serve(t *testing.T, b api.Backend) string {
	t.Helper()
	s := api.NewServer(b)
	t.Cleanup(s.Close)
	if err := s.Apply(api.Options{Key: key}); err != nil {
		t.Fatal(err)
	}
	return s.URL()
}

func toolSchema() map[string]any {
	return map[string]any{"type": "object", "properties": map[string]any{"city": map[string]any{"type": "string"}}, "required": []string{"city"}}
}

// roundTrip is what a client saw of a question, the calls that it led to, and the answer from their results.
type roundTrip struct {
	cities              []string
	answer              string
	firstPrompt, cached int64 // tokens of the first turn's prompt, and those that the second reused
}

// run is the tool.
func (trip *roundTrip) run(t *testing.T, name, arguments string) string {
	var got struct{ City string }
	if err := json.Unmarshal([]byte(arguments), &got); err != nil || name != toolName {
		t.Fatalf("got the call %s %s", name, arguments)
	}
	trip.cities = append(trip.cities, got.City)
	return fmt.Sprintf(`{"city": %q, "celsius": %d}`, got.City, 12+len(got.City))
}

func eachRoundTrip(t *testing.T, b api.Backend, check func(*testing.T, roundTrip)) {
	url := serve(t, b)
	for name, do := range map[string]func(*testing.T, string, bool) roundTrip{
		"Chat": chatRoundTrip, "Responses": responsesRoundTrip, "Messages": messagesRoundTrip,
	} {
		for way, stream := range map[string]bool{"whole": false, "streamed": true} {
			t.Run(name+"/"+way, func(t *testing.T) {
				trip := do(t, url, stream)
				t.Logf("%+v", trip)
				if check(t, trip); trip.firstPrompt == 0 || trip.cached < trip.firstPrompt*9/10 {
					t.Errorf("the second turn reused %d of the first one's %d tokens", trip.cached, trip.firstPrompt)
				}
			})
		}
	}
}

// The model's tokens are scripted, in Qwen's format with thinking and two calls; all else is real.
func TestToolRoundTripOnAScriptedModel(t *testing.T) {
	call := func(city string) string {
		return "<tool_call>\n<function=" + toolName + ">\n<parameter=city>\n" + city + "\n</parameter>\n</function>\n</tool_call>"
	}
	calls := call("Paris") + "\n" + call("Orléans")
	script := func(r engine.Request, prompt string) string {
		if r.Messages[len(r.Messages)-1].Role == chat.User {
			return "Ask.\n</think>\n\n" + calls
		}
		if !strings.Contains(prompt, calls) {
			return "</think>The calls are not in the prompt."
		}
		_, results, _ := strings.Cut(prompt, "<tool_response>")
		return fmt.Sprint("Read.\n</think>\n\n", strings.Contains(results, "17"), " and ", strings.Contains(results, "20"))
	}
	eachRoundTrip(t, apitest.Tiny(t, engine.Config{Script: script}, options.Engine{ContextTokens: 2048}), func(t *testing.T, trip roundTrip) {
		if !slices.Equal(trip.cities, []string{"Paris", "Orléans"}) || trip.answer != "true and true" {
			t.Error("want both calls, and both results in the second prompt")
		}
	})
}

func TestToolRoundTripOnTheStarter(t *testing.T) {
	enginetest.Long(t)
	b := apitest.Load(t, engine.Files{Model: enginetest.Starter(t)}, engine.Config{}, options.Engine{ContextTokens: 2048})
	eachRoundTrip(t, b, func(t *testing.T, trip roundTrip) {
		if !slices.Equal(trip.cities, []string{"Paris"}) || !strings.Contains(trip.answer, "17") {
			t.Error("want one call for Paris, and its 17 degrees in the answer")
		}
	})
}
