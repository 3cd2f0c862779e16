package api

import (
	"net/http"
	"testing"

	"shale/app/api/apitest"
	"shale/app/models"
	"shale/engine"
)

func TestRoutes(t *testing.T) {
	h := Handler(loaded(thinkThenEcho), Options{})
	for _, c := range []struct {
		method, route string
		status        int
		code, allow   string
	}{
		{http.MethodPost, "/v1//chat/completions/?beta=true", http.StatusOK, "", ""},
		{http.MethodPost, "/v1/v1/messages", http.StatusOK, "", ""},
		{http.MethodGet, "/v1/models/", http.StatusOK, "", ""},
		{http.MethodGet, "/mcp", http.StatusOK, "", ""},
		{http.MethodHead, "/api/health", http.StatusOK, "", ""},
		{http.MethodGet, chatRoute, http.StatusMethodNotAllowed, "method_not_allowed", http.MethodPost},
		{http.MethodGet, "/unload", http.StatusMethodNotAllowed, "method_not_allowed", http.MethodPost},
		{http.MethodDelete, "/v1/models/a", http.StatusMethodNotAllowed, "method_not_allowed", http.MethodGet},
		{http.MethodGet, "/v1/models/other", http.StatusNotFound, "model_not_found", ""},
		{http.MethodGet, socketRoute, http.StatusBadRequest, "not_a_websocket", ""},
		{http.MethodPost, "/v1/responses/compact", http.StatusNotFound, "unknown_route", ""},
		{http.MethodPost, "/chat/completions", http.StatusOK, "", ""},
		{http.MethodPost, "/responses", http.StatusOK, "", ""},
		{http.MethodPost, "/messages", http.StatusOK, "", ""},
		{http.MethodGet, "/v1/api/version", http.StatusOK, "", ""},
		{http.MethodGet, ollamaChat, http.StatusMethodNotAllowed, "method_not_allowed", http.MethodPost},
		{http.MethodPost, "/api/pull", http.StatusForbidden, "forbidden_route", ""},
		{http.MethodDelete, "/api/delete", http.StatusForbidden, "forbidden_route", ""},
		{http.MethodPost, "/api/blobs/sha256:00", http.StatusForbidden, "forbidden_route", ""},
		{http.MethodGet, "/index.html", http.StatusNotFound, "unknown_route", ""},
	} {
		w := ask(h, c.method, c.route, "{"+hello+"}")
		if w.Code != c.status || errorOf(t, w).Code != c.code || w.Header().Get("Allow") != c.allow {
			t.Errorf("%s %s: got %d %s, want %d %s", c.method, c.route, w.Code, w.Body, c.status, c.code)
		}
	}
	if w := ask(h, http.MethodGet, responsesRoute, "", "Connection", "Upgrade", "Upgrade", "websocket"); w.Code != http.StatusUpgradeRequired {
		t.Errorf("Codex's WebSocket: got %d, want 426", w.Code)
	}
}

// chosen has a model in its settings.
type chosen struct{ apitest.Fake }

func (chosen) Default() models.Installed {
	return models.Installed{Ref: models.Ref{Name: "next"}, ContextTokens: 65536}
}

func (c chosen) List() []models.Installed { return []models.Installed{c.Default()} }

func TestHealthAndModelsInEachState(t *testing.T) {
	seeing := loaded(nil)
	seeing.State.Vision.Enabled, seeing.State.Model.Architecture = true, "qwen4exp"
	loading := apitest.Fake{State: engine.Stats{State: engine.Loading, Model: engine.Info{ID: "next"}}}
	const next = `"model":"next","family":null,"max_context":65536,"loaded":false,"images":false`
	window := []string{`"id":"next"`, `"status":{"value":"unloaded"}`, `"context_length":65536,"max_model_len":65536`, `"models":[]`}
	for _, c := range []struct {
		backend Backend
		health  string
		models  []string
	}{
		{seeing, `"model":"maker/tiny","family":"qwen4exp","max_context":8192,"loaded":true,"images":true`,
			[]string{`"input_modalities":["text","image"]`, `"meta":{"n_ctx":8192}}]`}},
		{loading, `"model":"next","family":null,"max_context":null,"loaded":false,"images":false`, []string{`"aliases":[]}]`}},
		{chosen{loading}, next, window},
		{chosen{}, next, window},
		{apitest.Fake{}, `"model":null,"family":null,"max_context":null,"loaded":false,"images":false`, []string{`"data":[],"models":[]`}},
	} {
		h := Handler(c.backend, Options{Key: "secret"})
		want := `{"status":"ok","service":"shale",` + c.health + `,"api_key":true,"image_generation":false}` + "\n"
		if got := ask(h, http.MethodGet, "/health", "").Body.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		wantInOrder(t, ask(h, http.MethodGet, "/v1/models", "", "X-Api-Key", "secret").Body.String(), c.models...)
	}
}
