package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"shale/app/apptest"
)

func TestASettingThatNoLoadCouldUseIsRefused(t *testing.T) {
	notGGUF := apptest.NewHome(t, "{}")
	s := apptest.Open(t, nil, 16, apptest.Card(apptest.FirstSlot, "AMD", 16), apptest.Card(apptest.SecondSlot, "NVIDIA", 8))
	for _, c := range []struct{ key, text, stored string }{
		{"model", notGGUF, ""}, {"mmproj", filepath.Join(t.TempDir(), "gone.gguf"), ""}, {"engine.draft_model", notGGUF, ""},
		{"downloads.folder", notGGUF, ""}, {"engine.gpus", "7", ""},
		{"engine.gpus", "1, amd", apptest.SecondSlot + "," + apptest.FirstSlot}, {"engine.vision_gpu", "1", apptest.SecondSlot},
	} {
		if err := setSetting(t.Context(), s, "", c.key, c.text); (err == nil) != (c.stored != "") || s.Settings.Settings().Get(c.key) != c.stored {
			t.Errorf("%+v: stored %q, %v", c, s.Settings.Settings().Get(c.key), err)
		}
	}
}

func TestAnUnknownKeyIsNamedInTheTerminalAndByTheDoctor(t *testing.T) {
	apptest.NewHome(t, `{"engine": {"contxt": 512}}`)
	const want = `There is no setting "engine.contxt"`
	for _, command := range []string{"settings", "models"} {
		if code, _, stderr := runMain("", command); code != 0 || !strings.Contains(stderr, want) {
			t.Errorf("%s: got code %d and %q, want %q", command, code, stderr, want)
		}
	}
	if _, stdout, _ := runMain("", "doctor"); !strings.Contains(stdout, want) {
		t.Errorf("the doctor says %q, want %q", stdout, want)
	}
}

func TestTheListOfSettingsHidesTheKey(t *testing.T) {
	apptest.NewHome(t, `{"api": {"key": "secret"}}`)
	if _, listed, _ := runMain("", "settings"); !strings.Contains(listed, "api.key") || strings.Contains(listed, "secret") {
		t.Errorf("the list shows the key, or lacks its row:\n%s", listed)
	}
}

func TestASettingOfOneModelLeavesTheOthers(t *testing.T) {
	apptest.NewHome(t, `{"model": "starter", "engine": {"context": 1000}}`)
	for _, step := range []struct{ args, want string }{
		{"--model starter-vision engine.context 2k", ""},
		{"engine.context", "1000"},
		{"--model HuggingFaceTB/SmolVLM-256M-Instruct engine.context", "2048"},
		{"--model starter-vision context", "2048"},
		{"engine.split 1,2", ""},
		{"model starter-vision", ""},
		{"engine.split", ""},
		{"engine.context", "2048"},
		{"model starter", ""},
		{"engine.split", "1,2"},
		{"--model starter api.port 9", "api.port is the same for all models."},
	} {
		_, stdout, stderr := runMain("", strings.Fields("settings "+step.args)...)
		if got, _, _ := strings.Cut(stdout+stderr, "\n"); got != step.want {
			t.Errorf("%s: got %q, want %q", step.args, got, step.want)
		}
	}
}
