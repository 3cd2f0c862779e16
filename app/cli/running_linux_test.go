package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/synth"
)

func TestRunAndStatusFindTheShaleOfTheirHome(t *testing.T) {
	useRuntime(t)
	served, other := enginetest.Generate(t, synth.TinyDense()), filepath.Join(t.TempDir(), "other.gguf")
	if err := os.Rename(enginetest.Generate(t, synth.TinyDense()), other); err != nil {
		t.Fatal(err)
	}
	if code, _, stderr := runMain("", "settings", "model_folders", filepath.Dir(other)); code != 0 {
		t.Fatal(stderr)
	}
	s := startServing(t, "--model", served, "--context", "256") // on a port that the settings do not name
	url := s.ready()
	for model, name := range map[string]string{served: "tiny", "other": "other"} {
		code, _, stderr := runMain("", "run", model, "hi", "--max-tokens", "3")
		if code != 0 || !strings.Contains(stderr, "The running Shale answers with "+name) || !strings.Contains(stderr, "Reply: 3 tokens") {
			t.Errorf("%s: code %d, stderr %q; want three tokens from the running Shale", model, code, stderr)
		}
	}
	if code, _, stderr := runMain("", "run", served, "hi", "--max-tokens", "1", "--cpu", "--context", "512"); code != 0 || !strings.Contains(stderr, "context of 512") {
		t.Errorf("with flags for the load: code %d, stderr %q; want a load of its own", code, stderr)
	}
	_, stdout, stderr := runMain("", "status")
	for _, want := range []string{url, "2 finished", "other: ready"} {
		if !strings.Contains(stdout, want) {
			t.Errorf("the status is %q, want %q in it", stdout+stderr, want)
		}
	}
	_ = s.cmd.Process.Signal(os.Interrupt)
	s.end()
	if _, err := os.Stat(filepath.Join(os.Getenv("SHALE_HOME"), "running.json")); err == nil {
		t.Error("the port is still announced")
	}
}
