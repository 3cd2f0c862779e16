package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/app/apptest"
	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/installer"
)

func TestSetupInATerminalAndFromStrata(t *testing.T) {
	runtime := enginetest.Runtime(t)
	path := apptest.NewHome(t, `{"mine": 1}`)
	t.Setenv("SHALE_RUNTIME", runtime)
	model := enginetest.Generate(t, synth.TinyQwen35MoE())
	code, stdout, stderr := runMain("no such model\r\n\""+model+"\"\r\nmaybe\r\nn\r\n", "setup", "--ask", "--cpu")
	if saved, _ := os.ReadFile(path); code != 0 || stdout != "" || string(saved) != `{"mine": 1}` ||
		!strings.Contains(stderr, "There is no file") || !strings.Contains(stderr, "neither yes nor no") || !strings.Contains(stderr, "qwen3.8-iq3_s") {
		t.Fatalf("declined: code %d, stdout %q, settings %s, stderr:\n%s", code, stdout, saved, stderr)
	}

	config := filepath.Join(filepath.Dir(model), "strata-tiny.json")
	if err := os.WriteFile(config, []byte("\ufeff"+`{"gpu": "7,8", "api_key": "k", "args": ["--native", "`+filepath.Base(model)+`", "--max-context", "1024", "--kv", "f16"]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	code, stdout, stderr = runMain("", "setup", "--yes", "--import", config, "--cpu", "--print", "model")
	if code != 0 || stdout != model+"\n" || !strings.Contains(stderr, "chooses the cards again") || !strings.Contains(stderr, "context of 1,024") {
		t.Fatalf("imported: code %d, stdout %q, stderr:\n%s", code, stdout, stderr)
	}
	if got := apptest.Open(t, nil, 16).Settings.Settings(); got.Model != model || got.API.Key != "k" || !got.Engine.CPUOnly || got.Engine.ContextTokens != 1024 {
		t.Errorf("saved %+v", got)
	}
	_, stdout, _ = runMain("", "models", "--json")
	var listed []installer.Offer
	if err := json.Unmarshal([]byte(stdout), &listed); err != nil || !slices.ContainsFunc(listed, func(o installer.Offer) bool { return o.ID == model && o.Own && o.Fit == installer.Fits }) {
		t.Errorf("the list lacks the model: %v in %s", err, stdout)
	}
	if code, _, stderr := runMain("", "models", "delete", model); code != exitFailed || !strings.Contains(stderr, "your own file") {
		t.Errorf("deleting the user's file: code %d, %s", code, stderr)
	}
	if code, stdout, _ := runMain("", "models", "verify", model); code != 0 || !strings.Contains(stdout, "sound header") {
		t.Errorf("verifying: code %d, %s", code, stdout)
	}
}

func TestBrokenSettingsAreToldAndKeptWhileShaleRuns(t *testing.T) {
	runtime := enginetest.Runtime(t)
	const broken = "{\r\n\"engine\": {\"context\": 512,\r\n\"kv\": \"q4\", \"cpu_only\": true}}"
	path := apptest.NewHome(t, broken)
	t.Setenv("SHALE_RUNTIME", runtime)
	for _, args := range []string{"settings", "settings api.port 9", "setup --yes"} {
		if code, _, stderr := runMain("", strings.Fields(args)...); code != exitFailed || !strings.Contains(stderr, `line 3: "q4" is not a KV format`) {
			t.Errorf("%s: code %d, %s", args, code, stderr)
		}
	}
	s := apptest.Open(t, nil, 16)
	err := s.Setup.Load(t.Context(), enginetest.Generate(t, synth.TinyDense()))
	if m := s.Pool.Stats().Model; err != nil || m.ContextTokens != 512 || !strings.Contains(strings.Join(m.Notes, " "), "not saved") {
		t.Errorf("got %+v, %v; want the sound settings in effect, and a note", m, err)
	}
	if saved, _ := os.ReadFile(path); string(saved) != broken {
		t.Errorf("the file is now %s", saved)
	}
}
