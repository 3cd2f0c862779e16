package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"shale/app/api"
	"shale/app/client"
	"shale/app/models"
	"shale/engine"
	"shale/engine/sched"
	"shale/telemetry"
)

// stillBackend is an engine that stays as it is, on a PC with two cards.
type stillBackend struct {
	api.Backend
	stats engine.Stats
}

func (b stillBackend) Stats() engine.Stats                  { return b.stats }
func (stillBackend) Telemetry() telemetry.Snapshot          { return twoCards() }
func (stillBackend) TelemetryHistory() []telemetry.Snapshot { return nil }

func (stillBackend) Default() models.Installed { return models.Installed{} }
func (stillBackend) Prompts() *engine.Prompts  { return engine.NewPrompts("", 0, 0) }

func portOf(t *testing.T, h http.Handler) int {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.Listener.Addr().(*net.TCPAddr).Port
}

func runStatus(port int, flags ...string) (code int, printed string) {
	var out strings.Builder
	code = Main(append([]string{"status", "--port", strconv.Itoa(port)}, flags...), nil, &out, &out)
	return code, out.String()
}

func TestStatusInEachState(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	t.Setenv("SHALE_API_KEY", " secret\r\n")
	model := engine.Info{ID: "tiny", ContextTokens: 8192, Devices: []engine.Device{{Key: "0000:03:00.0"}}}
	replying := engine.Usage{PromptTokens: 9, ReplyTokens: 21, ReplyTime: 2 * time.Second}
	writing := engine.Running{Phase: sched.Decode, Usage: replying}
	for name, c := range map[string]struct {
		stats engine.Stats
		want  []string
	}{
		"outage": {engine.Stats{State: engine.Ready, Model: model, Outage: errors.New("full")}, []string{"cannot answer", "full"}},
		"failed": {engine.Stats{State: engine.Failed, Err: errors.New("too large")}, []string{"no model is loaded", "too large"}},
		"another": {engine.Stats{State: engine.Unloaded, Others: []engine.Stats{{State: engine.Ready, Model: model}}}, []string{
			"the default model is not loaded", "tiny: ready, with a context of 8,192 tokens",
		}},
		"loading": {engine.Stats{State: engine.Loading, Progress: engine.Progress{Step: "Downloading"}}, []string{"loading: Downloading"}},
		"idle": {engine.Stats{State: engine.Ready, Model: model, History: []engine.Record{{Usage: replying}}}, []string{
			"Shale 1.2 is running", "idle", "8,192 tokens", "Last reply   21 tokens at 10.0 a second", "It hangs.",
			"RX 9070 XT (in use): load 0%, VRAM 1.0 GiB of 16.0 GiB, temperature 52 °C, power 14 W, PCIe Gen5 x8", "890M: load unknown",
		}},
		"reading": {engine.Stats{State: engine.Working, Running: []engine.Running{{Usage: engine.Usage{PromptTokens: 5000}}}}, []string{"a prompt: 0 of 5,000 tokens\n"}},
		"writing": {engine.Stats{State: engine.Working, Running: []engine.Running{writing}, Queued: 3}, []string{"a reply: 21 tokens at 10.0", "3 waiting"}},
		"several": {engine.Stats{State: engine.Working, Running: []engine.Running{writing, writing}}, []string{"answering 2 requests at 20.0"}},
	} {
		port := portOf(t, api.Handler(stillBackend{stats: c.stats}, api.Options{Key: "secret", Version: "1.2"}))
		code, got := runStatus(port)
		for _, want := range c.want {
			if code != 0 || !strings.Contains(got, want) {
				t.Errorf("%s: got exit %d and\n%s\nwant %q in it", name, code, got, want)
			}
		}
		var metrics struct{ Engine struct{ State engine.State } }
		if _, got = runStatus(port, "--json"); json.Unmarshal([]byte(got), &metrics) != nil || metrics.Engine.State != c.stats.Shown() {
			t.Errorf("%s: got %s, want JSON with the state", name, got)
		}
	}
}

func TestStatusFaults(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	other := func(h http.HandlerFunc) int {
		return portOf(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "" {
				t.Error("another program was sent the key")
			}
			h(w, r)
		}))
	}
	says := func(text string) int {
		return other(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	keyed := portOf(t, api.Handler(stillBackend{}, api.Options{Key: "secret"}))
	redirects := other(http.RedirectHandler(fmt.Sprintf("http://127.0.0.1:%d/health", keyed), http.StatusFound).ServeHTTP)
	for _, c := range []struct {
		name      string
		port      int
		key, want string
	}{
		{"no key", keyed, "", "needs a key"},
		{"wrong key", keyed, "guess", "refused the key"},
		{"two lines as a key", keyed, "a\nb", "line break"},
		{"no such port", 65536, "", "no port 65536"},
		{"a web page", says("<html>"), "secret", "not Shale"},
		{"Strata", says(`{"status":"ok","service":"strata"}`), "secret", "not Shale"},
		{"a redirect", redirects, "secret", "not Shale"},
		{"no HTTP", other(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "secret", "not Shale"},
		{"another version", says(`{"service":"shale"}`), "", "no readable status"},
	} {
		t.Setenv("SHALE_API_KEY", c.key)
		if code, got := runStatus(c.port); code != exitFailed || !strings.Contains(got, c.want) || strings.Count(got, "\n") != 2 {
			t.Errorf("%s: got exit %d and %q, want %q and a remedy", c.name, code, got, c.want)
		}
	}
}

func TestStatusAfterShaleHasStopped(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	server := httptest.NewServer(api.Handler(stillBackend{}, api.Options{}))
	server.Close()
	if code, got := runStatus(server.Listener.Addr().(*net.TCPAddr).Port); code != exitFailed || !strings.Contains(got, "not running") {
		t.Errorf("got exit %d and %q, want that it is not running", code, got)
	}
}

func TestStatusGivesUpOnSilence(t *testing.T) {
	port := portOf(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, _, err := (client.Client{Port: port}).Status(ctx); err == nil || !strings.Contains(err.Error(), "does not answer") {
		t.Errorf("got %v, want that it does not answer", err)
	}
}
