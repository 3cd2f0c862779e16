package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"shale/app/api"
	"shale/app/api/apitest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/chat/chattest"
	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/internal/options"
)

// realAgent is how one of the real programs is run without a terminal, telemetry or updates.
type realAgent struct {
	id            string
	first, resume []string // the prompt follows
	env           []string
	tool          string // reads a file, given the parameter
	parameter     string
	before        string // what the parameter has before the path
}

func realAgents() []realAgent {
	codex := []string{"exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", // it only runs the script's cat
		"-c", "analytics.enabled=false", "-c", "check_for_update_on_startup=false", "-c", "features.plugins=false", "-c", "features.apps=false"}
	return []realAgent{
		{"claude", []string{"-p"}, []string{"--continue", "-p"}, []string{"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}, "Read", "file_path", ""},
		{"codex", codex, slices.Concat(codex, []string{"resume", "--last"}), nil, "exec_command", "cmd", "cat "},
		{"opencode", []string{"run"}, []string{"run", "--continue"}, []string{
			"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1",
			"OPENCODE_DISABLE_LSP_DOWNLOAD=1", "npm_config_offline=true",
		}, "read", "filePath", ""},
		{"qwen", []string{"-p"}, []string{"--continue", "-p"}, []string{"QWEN_CODE_SYSTEM_DEFAULTS_PATH=quiet.json"}, "read_file", "file_path", ""},
	}
}

// recorded keeps how the requests of the main conversation ended. Those for a title or a memory have other tools, or none.
type recorded struct {
	*apitest.Real
	mu    sync.Mutex
	tools int
	turns []engine.Usage
}

func (b *recorded) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	result, err := b.Real.Generate(ctx, r, emit)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.tools = cmp.Or(b.tools, len(r.Tools)); b.tools > 0 && len(r.Tools) == b.tools && err == nil {
		b.turns = append(b.turns, result.Usage)
	}
	return result, err
}

const agentContext = 65536

// wordyModel is a tiny hybrid model with a real vocabulary, without which an agent's prompt has four times the tokens.
func wordyModel(t *testing.T) string {
	t.Helper()
	smol, err := gguf.Open(enginetest.Smol(t))
	if err != nil {
		t.Fatal(err)
	}
	spec := synth.TinyQwen4Exp()
	spec.Layers, spec.Template, spec.ContextTokens = 4, chattest.Tagged, agentContext
	spec.Merges, _ = smol.Strings("tokenizer.ggml.merges")
	return enginetest.Generate(t, spec)
}

// The model's tokens are scripted, in Qwen's format with thinking. The programs, their files as `shale connect` writes
// them, the API, the template, the parser and the prompt cache are real.
func TestRealAgentsFinishATurnWithAToolCall(t *testing.T) {
	if os.Getenv("SHALE_TEST_LONG") == "" {
		t.Skip("it takes minutes; set SHALE_TEST_LONG=1")
	}
	for _, a := range realAgents() {
		t.Run(a.id, func(t *testing.T) {
			if _, err := exec.LookPath(a.id); err != nil {
				t.Skipf("%s is not on the PATH", a.id)
			}
			a.try(t)
		})
	}
}

func (a realAgent) try(t *testing.T) {
	const secret = "basalt-4711"
	home, project := agentsHome(t), t.TempDir()
	note := filepath.Join(project, "note.txt")
	for name, text := range map[string]string{"note.txt": secret, "quiet.json": `{"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}`} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	script := func(r engine.Request, prompt string) string {
		switch {
		case len(r.Tools) == 0:
			return "A title.\n</think>\n\nThe note"
		case !slices.ContainsFunc(r.Messages, func(m chat.Message) bool { return m.Role == chat.ToolResult }):
			return fmt.Sprintf("I must read it.\n</think>\n\n<tool_call>\n<function=%s>\n<parameter=%s>\n%s\n</parameter>\n</function>\n</tool_call>",
				a.tool, a.parameter, a.before+note)
		case !strings.Contains(prompt, secret):
			return "No.\n</think>\n\nThe tool's result has not come back."
		case strings.Contains(prompt, "Say it again."):
			return "Once more.\n</think>\n\nIt still says " + secret
		}
		return "There it is.\n</think>\n\nThe note says " + secret
	}
	options := options.Engine{ContextTokens: agentContext, Threads: 1, Drafts: options.DraftsOff}
	b := &recorded{Real: apitest.Load(t, engine.Files{Model: wordyModel(t)}, engine.Config{Script: script}, options)}
	handler := api.Handler(b, api.Options{Key: agentsKey})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Log(r.Method, r.URL)
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()
	wantConnect(t, 0, "The settings are in "+home, a.id, "--write", "--port", portIn(server.URL))

	run := func(args []string, last, want string) {
		cmd := exec.CommandContext(t.Context(), a.id, append(slices.Clone(args), last)...)
		cmd.Dir, cmd.Env = project, append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "PWD=" + project}, a.env...)
		out, err := cmd.CombinedOutput()
		if t.Logf("%s", out); err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("got %v, want %q in what it printed", err, want)
		}
	}
	run(nil, "--version", ".")
	run(a.first, "What does note.txt say?", "The note says "+secret)
	run(a.resume, "Say it again.", "It still says "+secret)
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.turns) != 3 {
		t.Errorf("got %d requests in the conversation, want 3", len(b.turns))
	}
	for i := 1; i < len(b.turns); i++ {
		reused, before := b.turns[i].CachedTokens, b.turns[i-1].PromptTokens
		if t.Logf("request %d reused %d tokens, after a prompt of %d", i+1, reused, before); reused < before*95/100 {
			t.Error("want 95% or more")
		}
	}
}
