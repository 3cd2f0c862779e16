package gui

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fyne.io/fyne/v2"

	"shale/installer/agents"
	"shale/internal/refusal"
)

// Connect is the real one, on a Shale that cannot be reached. A check first waits for the test.
func (b *fakeBackend) Connect(ctx context.Context, request agents.Request) (agents.Connection, error) {
	if request.Check {
		if err := b.ending(ctx); err != nil {
			return agents.Connection{}, err
		}
	}
	return agents.Connect(ctx, agents.Server{URL: "http://127.0.0.1:8080", Model: starterID, ContextTokens: 8192, Key: b.InEffect().API.Key}, request)
}

func (b *fakeBackend) Refusals() []refusal.Record { return b.refused.Records() }

func TestTheConnectPageCopiesWritesAndChecks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	t.Setenv("CODEX_HOME", filepath.Dir(path))
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	withWindow(t, Options{}, func(h *harness) {
		h.click("Connect")
		h.wantShown("too small for Claude Code", "ANTHROPIC_BASE_URL")
		h.click("Change “Context”")
		h.wantShown("How long a chat can get")
		h.click("Connect")
		h.click("Codex")
		h.wantShown("Codex does not have these settings yet")
		h.click("Write")
		h.wantShown("The settings are in", "Codex has these settings")
		written, err := os.ReadFile(path)
		if err != nil || !strings.Contains(string(written), "model_context_window = 8192") {
			t.Fatalf("got %q, %v", written, err)
		}
		h.click("Copy")
		h.wantClipboard(string(written))
		h.click("Check")
		h.wantShown("Asking the model…")
		h.click("Stop")
		h.wantAbsent("Asking the model…")
		h.wantAbsent("canceled")
		h.click("Check")
		h.end(nil)
		h.wantShown("Prompt Shale is not running")
		h.click("Undo")
		h.wantShown("Shale's settings are out of", "Codex does not have these settings yet")
		if _, err := os.Stat(path); !os.IsNotExist(err) {
			t.Errorf("the file that Shale made: got %v, want it gone", err)
		}
	})
}

func TestTheConnectPageHidesTheKeyUntilAskedAndCopiesIt(t *testing.T) {
	const key = "K3YOFTHEUSER"
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	withWindow(t, Options{}, func(h *harness) {
		h.backend.store("api.key", key)
		h.run(2 * listInterval)
		h.click("Connect")
		h.wantShown("ANTHROPIC_AUTH_TOKEN")
		h.wantAbsent(key)
		h.click("Copy")
		if got := fyne.CurrentApp().Clipboard().Content(); !strings.Contains(got, key) {
			t.Errorf("got %q, want settings that work", got)
		}
		h.click("Show key")
		h.wantShown(key)

		h.click("Other app")
		h.wantShown("http://127.0.0.1:8080/v1", starterID, "curl")
		h.wantAbsent(key)
		h.click("Copy key")
		h.wantClipboard(key)
		h.click("Show key")
		h.wantShown("Bearer " + key)
		h.click("Monitor")
		h.click("Connect")
		h.wantAbsent(key)
	})
}

func TestWebPagesAreAllowedAndRemovedOnTheConnectPage(t *testing.T) {
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	withWindow(t, Options{}, func(h *harness) {
		h.window.Resize(fyne.NewSize(900, 1100))
		h.click("Connect")
		h.click("Other app")
		var entry *textEntry
		walk(h.top(), func(o fyne.CanvasObject) {
			if e, ok := o.(*textEntry); ok {
				entry = e
			}
		})
		for _, typed := range []string{" https://Chat.example/c/1,2?q=a ", "http://localhost:3000", "https://chat.example", "*"} {
			entry.SetText(typed)
			h.click("Allow")
		}
		h.wantShown("Paste the page's whole address")
		wantOrigins := func(want string) {
			t.Helper()
			if got := h.backend.Settings().Get("api.origins"); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		wantOrigins("https://chat.example,http://localhost:3000")
		h.click("Remove")
		wantOrigins("https://chat.example")
	})
}

func TestTheMonitorShowsRefusedRequests(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.window.Resize(fyne.NewSize(900, 2000))
		h.click("Monitor")
		h.wantAbsent("Refused requests")
		for range 3 {
			h.backend.refused.Add(refusal.Refusal{Method: "GET", Route: "/v1/models", Program: "curl/8", Code: "invalid_api_key"})
		}
		h.settle()
		h.wantShown("Refused requests", "Wrong or missing key", "curl/8 · GET /v1/models · 3 times")
	})
}
