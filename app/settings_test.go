package app

import (
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
)

func TestASettingThatNoLoadCouldUseIsRefused(t *testing.T) {
	notGGUF := newHome(t, "{}")
	s := serviceOn(t, nil, 16, cardIn(firstSlot, "AMD", 16), cardIn(secondSlot, "NVIDIA", 8))
	cmd := new(cobra.Command)
	cmd.SetContext(t.Context())
	for _, c := range []struct{ key, text, stored string }{
		{"model", notGGUF, ""}, {"mmproj", filepath.Join(t.TempDir(), "gone.gguf"), ""}, {"engine.draft_model", notGGUF, ""},
		{"downloads.folder", notGGUF, ""}, {"engine.gpus", "7", ""},
		{"engine.gpus", "1, amd", secondSlot + "," + firstSlot}, {"engine.vision_gpu", "1", secondSlot},
	} {
		if err := setSetting(cmd, s, c.key, c.text); (err == nil) != (c.stored != "") || s.Settings().Get(c.key) != c.stored {
			t.Errorf("%+v: stored %q, %v", c, s.Settings().Get(c.key), err)
		}
	}
}
