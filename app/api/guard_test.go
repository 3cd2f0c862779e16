package api

import (
	"net/http"
	"strings"
	"testing"

	"shale/engine"
)

func TestHostAndOrigin(t *testing.T) {
	h := Handler(loaded(thinkThenEcho), Options{})
	for _, c := range []struct{ header, value, wantCode string }{
		{"Host", "127.0.0.1:8080", ""},
		{"Host", "LocalHost", ""},
		{"Host", "[::1]:8080", ""},
		{"Host", "192.0.2.1:9000", ""},
		{"Host", "rebind.example:8080", "forbidden_host"},
		{"Host", "localhost.example", "forbidden_host"},
		{"Host", "127.0.0.1.example", "forbidden_host"},
		{"Origin", "http://localhost:3000", ""},
		{"Origin", "http://127.0.0.1", ""},
		{"Origin", "https://page.example", "forbidden_origin"},
		{"Origin", "http://localhost.example", "forbidden_origin"},
		{"Origin", "http://192.0.2.1", "forbidden_origin"},
		{"Origin", "null", "forbidden_origin"},
	} {
		for route, method := range map[string]string{"/health": http.MethodGet, chatRoute: http.MethodPost} {
			w := ask(h, method, route, "{"+hello+"}", c.header, c.value, "Content-Type", "text/plain")
			if got := errorOf(t, w).Code; got != c.wantCode || (w.Code == http.StatusForbidden) != (got != "") {
				t.Errorf("%s with %s %s: got %d %q, want %q", route, c.header, c.value, w.Code, got, c.wantCode)
			}
			if got := w.Header().Get("Access-Control-Allow-Origin"); got != "" {
				t.Errorf("%s %s is allowed to read replies as %q", c.header, c.value, got)
			}
		}
	}
}

func TestKey(t *testing.T) {
	h := Handler(loaded(thinkThenEcho), Options{Key: "secret\r\n"})
	for _, c := range []struct {
		headers []string
		want    int
	}{
		{nil, http.StatusUnauthorized},
		{[]string{"Authorization", "Bearer secre"}, http.StatusUnauthorized},
		{[]string{"Authorization", "Basic secret"}, http.StatusUnauthorized},
		{[]string{"X-Api-Key", "secrets"}, http.StatusUnauthorized},
		{[]string{"Authorization", "bearer  secret"}, http.StatusOK},
		{[]string{"Authorization", "Bearer none", "X-Api-Key", "secret"}, http.StatusOK},
	} {
		for route, method := range map[string]string{
			"/v1/models": http.MethodGet, "/models/" + modelID: http.MethodGet, chatRoute: http.MethodPost,
			"/metrics": http.MethodGet, "/metrics?format=prometheus": http.MethodGet, "/status": http.MethodGet,
			"/v1/status": http.MethodGet, "/props": http.MethodGet, "/slots": http.MethodGet,
		} {
			if got := ask(h, method, route, "{"+hello+"}", c.headers...).Code; got != c.want {
				t.Errorf("%s with %q: got %d, want %d", route, c.headers, got, c.want)
			}
		}
	}
}

func TestRoutes(t *testing.T) {
	h := Handler(loaded(thinkThenEcho), Options{})
	for _, c := range []struct {
		method, route string
		status        int
		code, allow   string
	}{
		{http.MethodPost, "/v1//chat/completions/?beta=true", http.StatusOK, "", ""},
		{http.MethodGet, "/v1/models/", http.StatusOK, "", ""},
		{http.MethodHead, "/api/health", http.StatusOK, "", ""},
		{http.MethodGet, chatRoute, http.StatusMethodNotAllowed, "method_not_allowed", http.MethodPost},
		{http.MethodDelete, "/v1/models/a", http.StatusMethodNotAllowed, "method_not_allowed", http.MethodGet},
		{http.MethodPost, "/chat/completions", http.StatusNotFound, "unknown_route", ""},
		{http.MethodGet, "/", http.StatusNotFound, "unknown_route", ""},
	} {
		w := ask(h, c.method, c.route, "{"+hello+"}")
		if w.Code != c.status || errorOf(t, w).Code != c.code || w.Header().Get("Allow") != c.allow {
			t.Errorf("%s %s: got %d %s, want %d %s", c.method, c.route, w.Code, w.Body, c.status, c.code)
		}
	}
}

func TestHealthAndModelsInEachState(t *testing.T) {
	loading := fakeEngine{stats: engine.Stats{State: engine.Loading, Model: engine.Model{ID: "next"}}}
	for _, c := range []struct {
		backend        Backend
		health, models string
	}{
		{loaded(nil), `"model":"maker/tiny","max_context":8192,"loaded":true`, `"meta":{"n_ctx":8192}}]}`},
		{loading, `"model":"next","max_context":null,"loaded":false`, `"status":{"value":"unloaded"}}]}`},
		{fakeEngine{}, `"model":null,"max_context":null,"loaded":false`, `{"object":"list","data":[]}`},
	} {
		h := Handler(c.backend, Options{Key: "secret"})
		want := `{"status":"ok","service":"shale",` + c.health + `,"images":false,"api_key":true}` + "\n"
		if got := ask(h, http.MethodGet, "/health", "").Body.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if got := ask(h, http.MethodGet, "/v1/models", "", "X-Api-Key", "secret").Body.String(); !strings.Contains(got, c.models) {
			t.Errorf("got %s, want %s in it", got, c.models)
		}
	}
}
