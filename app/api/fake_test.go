package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"shale/engine"
	"shale/telemetry"
)

const (
	chatRoute = "/v1/chat/completions"
	modelID   = "maker/tiny"
	hello     = `"messages":[{"role":"user","content":"Hi"}]`
)

type generator func(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error)

// fakeEngine replies as its generator does.
type fakeEngine struct {
	generate generator
	stats    engine.Stats
}

func (f fakeEngine) Stats() engine.Stats { return f.stats }

func (fakeEngine) Telemetry() telemetry.Snapshot { return telemetry.Snapshot{} }

func (fakeEngine) TelemetryHistory() []telemetry.Snapshot { return nil }

func (f fakeEngine) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	return f.generate(ctx, r, emit)
}

func loaded(g generator) fakeEngine {
	return fakeEngine{g, engine.Stats{State: engine.Ready, Model: engine.Model{ID: modelID, ContextTokens: 8192}}}
}

// thinkThenEcho thinks, and answers with the last message.
func thinkThenEcho(_ context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	usage := engine.Usage{
		Model: modelID, PromptTokens: 30, CachedTokens: 10, ReadTokens: 30, ReplyTokens: 5,
		ReadTime: time.Second / 2, ReplyTime: 2 * time.Second,
	}
	result := engine.Result{Thinking: "Let me see.", Answer: r.Messages[len(r.Messages)-1].Text, Finish: engine.FinishStop, Usage: usage}
	emit(engine.Event{Kind: engine.Accepted, Usage: usage})
	emit(engine.Event{Kind: engine.Reading, Usage: usage})
	emit(engine.Event{Kind: engine.Thinking, Text: result.Thinking, Usage: usage})
	for _, letter := range result.Answer {
		emit(engine.Event{Kind: engine.Answer, Text: string(letter), Usage: usage})
	}
	if r.MaxTokens > 0 {
		result.Finish = engine.FinishLength
	}
	return result, nil
}

// ask hands one request straight to a handler. Headers come as name, value, name, value.
func ask(h http.Handler, method, route, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "http://localhost:8080"+route, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Add(headers[i], headers[i+1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

type apiError struct{ Message, Type, Param, Code string }

func errorOf(t *testing.T, w *httptest.ResponseRecorder) apiError {
	t.Helper()
	var reply struct{ Error apiError }
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || w.Header().Get("Content-Type") != "application/json" {
		t.Fatalf("got %q, want JSON", w.Body)
	}
	return reply.Error
}
