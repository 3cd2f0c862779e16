package cli

import (
	"os"
	"path/filepath"
	"testing"

	"shale/internal/atomicfile"
)

func TestTurningTheDiskCacheOffRemovesItsFiles(t *testing.T) {
	t.Setenv("SHALE_HOME", t.TempDir())
	path := filepath.Join(os.Getenv("SHALE_HOME"), "prompts", "a-b-c.prompt")
	if err := atomicfile.Write(path, []byte("tokens"), 0o600); err != nil {
		t.Fatal(err)
	}
	if code, _, stderr := runMain("", "settings", "prompt_cache.disk", "off"); code != 0 {
		t.Fatal(stderr)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("the file is still there")
	}
}
