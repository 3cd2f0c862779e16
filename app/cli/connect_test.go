package cli

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"shale/app/api"
	"shale/app/api/apitest"
	"shale/app/apptest"
	"shale/engine"
	"shale/engine/chat"
	"shale/internal/options"
)

const agentsKey = "local-key"

// agentsHome keeps a test away from the agents' real files.
func agentsHome(t *testing.T) string {
	t.Helper()
	apptest.NewHome(t, `{"api": {"key": "`+agentsKey+`"}}`)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "QWEN_HOME"} {
		t.Setenv(name, "")
	}
	return home
}

func portIn(url string) string { return url[strings.LastIndex(url, ":")+1:] }

func wantConnect(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	if got := Main(append([]string{"connect"}, args...), nil, &out, &out); got != code || !strings.Contains(out.String(), want) {
		t.Fatalf("%v ended with %d and printed\n%s\nwant %d and %q", args, got, &out, code, want)
	}
}

func TestConnectShowsWritesAndChecks(t *testing.T) {
	home := agentsHome(t)
	var weak atomic.Bool
	script := func(r engine.Request, prompt string) string {
		switch {
		case len(r.Tools) == 0 || weak.Load():
			return "Paris"
		case r.Messages[len(r.Messages)-1].Role == chat.User:
			return "<tool_call>\n<function=get_temperature>\n<parameter=city>\nParis\n</parameter>\n</function>\n</tool_call>"
		}
		_, result, _ := strings.Cut(prompt, `"celsius": `)
		return "It is " + result[:min(2, len(result))]
	}
	b := apitest.Tiny(t, engine.Config{Script: script}, options.Engine{ContextTokens: 1024})
	server := httptest.NewServer(api.Handler(b, api.Options{Key: agentsKey}))
	defer server.Close()
	port := "--port=" + portIn(server.URL)

	wantConnect(t, 0, `"CLAUDE_CODE_MAX_CONTEXT_TOKENS": "1024"`, port)
	wantConnect(t, 0, "A context of 1,024 tokens is too small for Codex", "codex", port)
	wantConnect(t, 1, "Name one of claude, codex, opencode, qwen, or other.", "cursor", port)
	wantConnect(t, 1, "one agent at a time", "--write", port)
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Fatalf("got %v in the home before any --write", left)
	}
	wantConnect(t, 0, filepath.Join(home, ".codex", "config.toml"), "codex", "--write", port)
	wantConnect(t, 0, `"written": true`, "codex", "--json", port)
	for _, id := range []string{"claude-code", "codex", "opencode"} {
		wantConnect(t, 0, `OK    Tool result: The model said "It is 17".`, id, "--check", port)
	}
	weak.Store(true)
	wantConnect(t, 1, `FAIL  Tool call: The model did not call the tool, but said "Paris".`, "qwen", "--check", port)
	t.Setenv("SHALE_API_KEY", "another")
	wantConnect(t, 1, "FAIL  Prompt: Shale refused (HTTP 401). The API key is missing or wrong.", "claude", "--check", port)
	server.Close()
	wantConnect(t, 1, "FAIL  Prompt: Shale is not running", "claude", "--check", port)
	wantConnect(t, 0, "No model is chosen yet", "claude", port)
}

func TestConnectPointsNoAgentAtAnotherProgram(t *testing.T) {
	agentsHome(t)
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	wantConnect(t, 1, "belongs to a program that is not Shale", "claude", "--write", "--port", portIn(other.URL))
}
