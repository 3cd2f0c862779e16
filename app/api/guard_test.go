package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"shale/internal/fault"
)

func TestHostAndOrigin(t *testing.T) {
	h := Handler(loaded(thinkThenEcho), Options{Hosts: []string{" http://PC.example:8080/v1"}, Origins: []string{"https://Chat.example:443/"}})
	for _, c := range []struct{ header, value, wantCode string }{
		{"Host", "127.0.0.1:8080", ""},
		{"Host", "LocalHost", ""},
		{"Host", "[::1]:8080", ""},
		{"Host", "192.0.2.1:9000", ""},
		{"Host", "pc.example.:9", ""},
		{"Host", "a.pc.example", "forbidden_host"},
		{"Host", "chat.example", "forbidden_host"},
		{"Host", "rebind.example:8080", "forbidden_host"},
		{"Host", "localhost.example", "forbidden_host"},
		{"Host", "127.0.0.1.example", "forbidden_host"},
		{"Origin", "http://localhost:3000", "forbidden_origin"},
		{"Origin", "http://127.0.0.1:3000", "forbidden_origin"},
		{"Origin", "http://[::1]:3000", "forbidden_origin"},
		{"Origin", "https://page.example", "forbidden_origin"},
		{"Origin", "http://localhost.example", "forbidden_origin"},
		{"Origin", "http://192.0.2.1", "forbidden_origin"},
		{"Origin", "http://chat.example", "forbidden_origin"},
		{"Origin", "https://chat.example:8443", "forbidden_origin"},
		{"Origin", "http://pc.example", "forbidden_origin"},
		{"Origin", "http://localhost@page.example", "forbidden_origin"},
		{"Origin", "null", "forbidden_origin"},
	} {
		for route, method := range map[string]string{"/health": http.MethodGet, chatRoute: http.MethodPost, messagesRoute: http.MethodPost} {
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
	h := Handler(loaded(thinkThenEcho), Options{Key: "first, secret\r\n"})
	for _, c := range []struct {
		headers []string
		want    int
	}{
		{nil, http.StatusUnauthorized},
		{[]string{"Authorization", "Bearer secre"}, http.StatusUnauthorized},
		{[]string{"Authorization", "Basic secret"}, http.StatusUnauthorized},
		{[]string{"X-Api-Key", "secrets"}, http.StatusUnauthorized},
		{[]string{"X-Api-Key", "first"}, http.StatusUnauthorized},
		{[]string{"X-Api-Key", "secret"}, http.StatusUnauthorized},
		{[]string{"X-Api-Key", "first, secret"}, http.StatusOK},
		{[]string{"Authorization", "bearer  first, secret"}, http.StatusOK},
		{[]string{"Authorization", "Bearer none", "X-Api-Key", "first, secret"}, http.StatusOK},
	} {
		for route, method := range map[string]string{
			"/v1/models": http.MethodGet, "/models/" + modelID: http.MethodGet, chatRoute: http.MethodPost,
			"/metrics": http.MethodGet, "/metrics?format=prometheus": http.MethodGet, "/status": http.MethodGet,
			"/v1/status": http.MethodGet, "/props": http.MethodGet, "/slots": http.MethodGet,
			messagesRoute: http.MethodPost, responsesRoute: http.MethodPost, "/metrics/prometheus": http.MethodGet,
			"/api/requests": http.MethodGet,
		} {
			if got := ask(h, method, route, "{"+hello+"}", c.headers...).Code; got != c.want {
				t.Errorf("%s with %q: got %d, want %d", route, c.headers, got, c.want)
			}
		}
	}
}

func TestOnlyHealthIsOpen(t *testing.T) {
	h := Handler(loaded(nil), Options{Key: "secret"})
	for _, route := range []string{"/load", "/v1/unload", "/v1/vram", "/v1/messages/count_tokens", socketRoute, "/health/../load", "/gone"} {
		// A preflight's header opens nothing unless the request is one.
		if w := ask(h, http.MethodPost, route, "{}", "Access-Control-Request-Method", "POST"); w.Code != http.StatusUnauthorized {
			t.Errorf("%s: got %d, want 401", route, w.Code)
		}
	}
}

func TestEveryRouteIsGuarded(t *testing.T) {
	h := Handler(loaded(nil), Options{Key: "secret"})
	for _, route := range append(posts(), "/", "/api/tags", "/api/ps", "/api/version", "/api/pull", "/chat/completions", "/v1/api/chat") {
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			for want, headers := range map[string][]string{
				"invalid_api_key":  nil,
				"forbidden_host":   {"X-Api-Key", "secret", "Host", "rebind.example"},
				"forbidden_origin": {"X-Api-Key", "secret", "Origin", "https://page.example"},
			} {
				w := ask(h, method, route, greeting(route, ""), headers...)
				if errorOf(t, w).Code != want || strings.HasPrefix(w.Body.String(), `{"error":"`) != strings.Contains(route, "/api/") {
					t.Errorf("%s %s: got %s, want %s in the route's shape", method, route, w.Body, want)
				}
			}
		}
	}
}

func TestGuardsSpeakAnthropicsDialectToItsClients(t *testing.T) {
	h := Handler(loaded(nil), Options{Key: "secret"})
	for want, w := range map[string]*httptest.ResponseRecorder{
		"authentication_error":  ask(h, http.MethodPost, messagesRoute, ""),
		"permission_error":      ask(h, http.MethodPost, messagesRoute+"/count_tokens", "", "Host", "rebind.example"),
		"invalid_request_error": ask(h, http.MethodGet, messagesRoute, "", "X-Api-Key", "secret"),
		"not_found_error":       ask(h, http.MethodGet, "/v1/models/other", "", "X-Api-Key", "secret", "Anthropic-Version", "2023-06-01"),
	} {
		if !strings.HasPrefix(w.Body.String(), `{"type":"error","error":{"type":"`+want+`"`) {
			t.Errorf("got %s, want %s", w.Body, want)
		}
	}
}

func TestAListedPageMayReadReplies(t *testing.T) {
	const page = "https://chat.example"
	h := Handler(loaded(thinkThenEcho), Options{Key: "secret", Origins: []string{page}})
	preflight := func(origin string) *httptest.ResponseRecorder {
		return ask(h, http.MethodOptions, chatRoute, "", "Origin", origin,
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	}
	for _, c := range []struct {
		w               *httptest.ResponseRecorder
		status          int
		origin, headers string
	}{
		{preflight(page), http.StatusNoContent, page, "authorization"},
		{preflight("http://localhost:3000"), http.StatusForbidden, "", ""},
		{preflight("https://page.example"), http.StatusForbidden, "", ""},
		{ask(h, http.MethodPost, chatRoute, "{"+hello+"}", "Origin", page), http.StatusUnauthorized, page, ""},
		{ask(h, http.MethodPost, chatRoute, "{"+hello+"}", "Origin", page, "X-Api-Key", "secret"), http.StatusOK, page, ""},
	} {
		got := c.w.Header()
		if c.w.Code != c.status || got.Get("Access-Control-Allow-Origin") != c.origin || got.Get("Access-Control-Allow-Headers") != c.headers {
			t.Errorf("got %d %v, want %d for %q", c.w.Code, got, c.status, c.origin)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []Options{
		{Port: -1}, {Port: 65536}, {LAN: true}, {LAN: true, Key: " "}, {Key: "a\nb"},
		{Hosts: []string{"*"}}, {Hosts: []string{"a b"}}, {Origins: []string{"*"}}, {Origins: []string{"null"}}, {Origins: []string{"chat.example"}},
	} {
		if err := NewServer(loaded(nil)).Apply(o); !errors.Is(err, fault.Invalid) {
			t.Errorf("%+v: got %v, want it refused", o, err)
		}
	}
}

func TestAPageOnLocalhostNeitherUnloadsNorChats(t *testing.T) {
	server := httptest.NewServer(Handler(loaded(thinkThenEcho), Options{Origins: []string{"http://localhost:5173"}}))
	defer server.Close()
	host := server.Listener.Addr().String()
	for origin, allowed := range map[string]bool{
		"http://localhost:3000": false, "http://127.0.0.1:3000": false, "https://" + host: false,
		"http://localhost:5173": true, server.URL: true, // as Python's websocket-client sends
	} {
		c, status := dial(t, websocket.Dialer{}, host, http.Header{"Origin": {origin}})
		if status == http.StatusSwitchingProtocols {
			_ = c.Close()
		}
		unload := ask(server.Config.Handler, http.MethodPost, "/unload?wait=no", "", "Host", host, "Origin", origin).Code
		if (status != http.StatusForbidden) != allowed || (unload != http.StatusForbidden) != allowed {
			t.Errorf("%s: got %d for the socket and %d for /unload, want allowed to be %v", origin, status, unload, allowed)
		}
	}
}
