package api

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"shale/app/api/apitest"
	"shale/engine"
)

const (
	chatRoute      = "/v1/chat/completions"
	messagesRoute  = "/v1/messages"
	responsesRoute = "/v1/responses"
	textRoute      = "/v1/completions"
	rawRoute       = "/completion"
	infillRoute    = "/infill"
	ollamaChat     = "/api/chat"
	ollamaGenerate = "/api/generate"
	modelID        = apitest.ModelID
	// hello is a conversation in every dialect.
	hello = `"messages":[{"role":"user","content":"Hi"}],"input":"Hi"`
)

type generator = apitest.Generator

func dialects() []string { return []string{chatRoute, messagesRoute, responsesRoute} }

// completions are the routes that take a prompt without a template.
func completions() []string { return []string{textRoute, rawRoute, infillRoute} }

// writers are all routes at which a model writes.
func writers() []string {
	return slices.Concat(dialects(), completions(), []string{ollamaChat, ollamaGenerate})
}

// posts are all routes that read a body for a model.
func posts() []string {
	return append(writers(), chatRoute+"/input_tokens", responsesRoute+"/input_tokens", messagesRoute+"/count_tokens",
		"/tokenize", "/detokenize", "/apply-template", "/api/show", "/v1/embeddings", "/api/embed", "/api/embeddings")
}

// greeting is a request at any of the writers, which streams only if the further fields say so.
func greeting(route, fields string) string {
	if slices.Contains(dialects(), route) {
		return "{" + hello + fields + "}"
	}
	return "{" + hello + `,"prompt":"Hi","input_prefix":"","input_suffix":"","stream":false` + fields + "}"
}

func loaded(g generator) apitest.Fake { return apitest.Loaded(g) }

// thinkThenEcho thinks, and answers with the last message.
func thinkThenEcho(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	return apitest.Reply(engine.Result{Thinking: "Let me see.", Answer: r.Messages[len(r.Messages)-1].Text, Finish: engine.FinishStop})(ctx, r, emit)
}

func failing(err error) generator {
	return func(context.Context, engine.Request, func(engine.Event)) (engine.Result, error) {
		return engine.Result{}, err
	}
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

// translated returns what the engine was asked, or nil.
func translated(route, body string, headers ...string) (got *engine.Request, w *httptest.ResponseRecorder) {
	h := Handler(loaded(func(_ context.Context, r engine.Request, _ func(engine.Event)) (engine.Result, error) {
		r.Caller, r.Client = "", ""
		got = &r
		return engine.Result{}, nil
	}), Options{})
	w = ask(h, http.MethodPost, route, body, headers...)
	return got, w
}

type apiError struct{ Message, Type, Param, Code string }

func errorOf(t *testing.T, w *httptest.ResponseRecorder) apiError {
	t.Helper()
	var flat struct{ Error, Code string } // Ollama's shape
	if json.Unmarshal(w.Body.Bytes(), &flat) == nil && flat.Error != "" {
		return apiError{Message: flat.Error, Code: flat.Code}
	}
	var reply struct{ Error apiError }
	if err := json.Unmarshal(w.Body.Bytes(), &reply); err != nil || w.Header().Get("Content-Type") != "application/json" {
		t.Fatalf("got %q, want JSON", w.Body)
	}
	return reply.Error
}

// wantInOrder checks that the text has the pieces, each after the one before.
func wantInOrder(t *testing.T, text string, pieces ...string) {
	t.Helper()
	rest := text
	for _, piece := range pieces {
		var found bool
		if _, rest, found = strings.Cut(rest, piece); !found {
			t.Errorf("got\n%s\nwant, in its place, %s", text, piece)
			return
		}
	}
}
