package api

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"shale/engine"
	"shale/internal/fault"
)

func TestHealthTellsOfTroubleButNotItsCauseToStrangers(t *testing.T) {
	cause := errors.New("the cause")
	for name, c := range map[string]struct {
		stats engine.Stats
		key   string
		want  string
	}{
		"an outage":         {engine.Stats{State: engine.Ready, Outage: cause}, "", `{"status":"unavailable","error":"the cause",`},
		"a failed load":     {engine.Stats{State: engine.Failed, Err: cause}, "", `{"status":"unavailable","error":"the cause",`},
		"behind a key":      {engine.Stats{State: engine.Ready, Outage: cause}, "secret", `{"status":"unavailable","service"`},
		"another's failure": {engine.Stats{State: engine.Ready, Err: cause}, "", `{"status":"ok","service"`},
	} {
		b := loaded(nil)
		b.State = c.stats
		w := ask(Handler(b, Options{Key: c.key}), http.MethodGet, "/health", "")
		if w.Code != http.StatusOK || !strings.HasPrefix(w.Body.String(), c.want) {
			t.Errorf("%s: got %d %s, want 200 %s", name, w.Code, w.Body, c.want)
		}
	}
}

func TestAnOutageIs503InEveryDialect(t *testing.T) {
	h := Handler(loaded(failing(fault.New(fault.Unavailable, "The card is full."))), Options{})
	for _, route := range dialects() {
		w := ask(h, http.MethodPost, route, "{"+hello+"}")
		if got := errorOf(t, w); w.Code != http.StatusServiceUnavailable || got.Code != "model_unavailable" || got.Message != "The card is full." {
			t.Errorf("%s: got %d %+v, want 503 with the cause", route, w.Code, got)
		}
	}
}
