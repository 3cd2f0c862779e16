package gui

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/installer/agents"
)

// Connect is the real one, on a Shale that cannot be reached. A check first waits for the test.
func (b *fakeBackend) Connect(ctx context.Context, wish agents.Wish) (agents.Connection, error) {
	if wish.Check {
		if err := b.ending(ctx); err != nil {
			return agents.Connection{}, err
		}
	}
	return agents.Connect(ctx, agents.Server{URL: "http://127.0.0.1:8080", Model: starterID, ContextTokens: 8192}, wish)
}

func TestTheConnectPageCopiesWritesAndChecks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config.toml")
	t.Setenv("CODEX_HOME", filepath.Dir(path))
	t.Setenv("CLAUDE_CONFIG_DIR", t.TempDir())
	withWindow(t, Options{}, func(h *harness) {
		h.click("Connect")
		h.wantShown("too small for Claude Code", "ANTHROPIC_BASE_URL")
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
	})
}
