package cli

import (
	"archive/zip"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/synth"
	"shale/internal/atomicfile"
)

func TestTheReportHoldsNothingPrivate(t *testing.T) {
	useRuntime(t)
	home := filepath.Join(t.TempDir(), "PlantedName", "shale")
	for name, value := range map[string]string{"SHALE_HOME": home, "USER": "plantedname", "SHALE_API_KEY": "planted-key-1", "HF_TOKEN": "planted-token"} {
		t.Setenv(name, value)
	}
	model, _ := os.ReadFile(enginetest.Generate(t, synth.TinyDense()))
	stored, _ := json.Marshal(map[string]any{
		"model": filepath.Join(home, "m.gguf"), "system_prompt": "A \"planted\"\nprompt", "api": map[string]string{"key": "planted-key-2"},
	})
	const leak = `kept planted-key-1 planted-key-2 planted-token "A \"planted\"\nprompt" "C:\\Users\\PLANTE~1\\m" D:\PlantedName`
	for name, text := range map[string]string{
		"m.gguf": string(model), "settings.json": string(stored), "chats/a.json": "planted chat",
		"logs/shale.log": leak, "logs/shale.1.log": leak, "crashes/crash-1.txt": leak,
	} {
		if err := atomicfile.Write(filepath.Join(home, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("SHALE_RUNTIME", home) // a broken runtime spares the probes, and puts the folder into the doctor's words
	t.Chdir(t.TempDir())
	code, stdout, stderr := runMain("", "report")
	archive, err := zip.OpenReader(strings.TrimSpace(stdout))
	if code != 0 || err != nil || filepath.Dir(stdout) != "." {
		t.Fatalf("got code %d, %q, %q and %v", code, stdout, stderr, err)
	}
	defer archive.Close()
	want := map[string]string{
		"versions.txt": "llama.cpp 0.9", "doctor.txt": "VERDICT", "doctor.json": `"checks"`, "plan.txt": "Weights", "settings.json": "m.gguf",
		"logs/shale.log": "kept", "logs/shale.1.log": "kept", "crashes/crash-1.txt": "kept",
	}
	if len(archive.File) != len(want) {
		t.Errorf("got %d files, want %d", len(archive.File), len(want))
	}
	for _, f := range archive.File {
		r, _ := f.Open()
		text, _ := io.ReadAll(r)
		if strings.Contains(strings.ToLower(string(text)), "plante") || !strings.Contains(string(text), want[f.Name]) ||
			path.Ext(f.Name) == ".json" && !json.Valid(text) {
			t.Errorf("%s: want %q and nothing planted in:\n%s", f.Name, want[f.Name], text)
		}
	}
}
