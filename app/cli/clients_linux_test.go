package cli

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine/enginetest"
)

// The clients come from PyPI and npm, in the versions that testdata/clients names. Its scripts say what they check.
// Shale is the real program, with three real models.
func TestOfficialClients(t *testing.T) {
	enginetest.Long(t)
	for _, program := range []string{"python3", "node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("%s is not on the PATH", program)
		}
	}
	address := serveThreeModels(t)
	project := t.TempDir()
	if err := os.CopyFS(project, os.DirFS("testdata/clients")); err != nil {
		t.Fatal(err)
	}
	run := func(t *testing.T, program string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir = project
		out, err := cmd.CombinedOutput()
		if t.Logf("%s", out); err != nil {
			t.Fatalf("%s %s: %v", program, args[0], err)
		}
	}
	t.Run("Python", func(t *testing.T) {
		run(t, "python3", "-m", "venv", "venv")
		run(t, "venv/bin/pip", "install", "--quiet", "--no-compile", "--requirement", "requirements.txt")
		run(t, "venv/bin/python", "clients.py", address, agentsKey)
	})
	t.Run("JavaScript", func(t *testing.T) {
		run(t, "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts")
		run(t, "node", "clients.mjs", address, agentsKey)
	})
}

// serveThreeModels offers the models chat, vision and embedder from a user's folder, and returns the address without /v1.
func serveThreeModels(t *testing.T) string {
	t.Helper()
	useRuntime(t)
	vision, encoder := os.Getenv("SHALE_TEST_VISION"), os.Getenv("SHALE_TEST_MMPROJ")
	if vision == "" || encoder == "" {
		t.Skip("SHALE_TEST_VISION and SHALE_TEST_MMPROJ name no model; run `make test`")
	}
	folder := t.TempDir()
	for name, file := range map[string]string{
		"chat/chat.gguf": enginetest.Starter(t), "embedder/embedder.gguf": enginetest.Embedder(t),
		"vision/vision.gguf": vision, "vision/mmproj-vision.gguf": encoder,
	} {
		link := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(file, link)); err != nil {
			t.Fatal(err)
		}
	}
	settings, _ := json.Marshal(struct {
		Model   string   `json:"model"`
		Folders []string `json:"model_folders"`
	}{filepath.Join(folder, "chat/chat.gguf"), []string{folder}})
	if err := os.WriteFile(filepath.Join(os.Getenv("SHALE_HOME"), "settings.json"), settings, 0o600); err != nil {
		t.Fatal(err)
	}
	url, _ := launch(t, []string{"SHALE_API_KEY=" + agentsKey}, "serve", "--drafts", "off", "--threads", "1")
	return strings.TrimSuffix(url, "/v1")
}
