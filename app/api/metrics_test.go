package api

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
)

// forgetful is an engine whose history holds only its last request.
type forgetful struct{ apitest.Fake }

func (f *forgetful) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	result, err := f.Generator(ctx, r, emit)
	f.State.Totals.Requests++
	f.State.History = []engine.Record{{Finish: result.Finish, Usage: result.Usage}}
	return result, err
}

func TestChatsAreCountedBetweenScrapes(t *testing.T) {
	h := Handler(&forgetful{loaded(thinkThenEcho)}, Options{})
	for _, route := range dialects() {
		ask(h, http.MethodPost, route, "{"+hello+"}")
	}
	const want = `vllm:request_generation_tokens_sum{model_name="maker/tiny"} 15`
	if got := ask(h, http.MethodGet, "/metrics/?format=prometheus", "").Body.String(); !strings.Contains(got, want) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}
