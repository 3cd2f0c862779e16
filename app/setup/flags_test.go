package setup_test

import (
	"path/filepath"
	"testing"

	"shale/app/apptest"
	"shale/installer/settings"
)

func TestAFlagLiftsTheStoredChoicesThatItContradicts(t *testing.T) {
	apptest.NewHome(t, `{"model": "starter", "engine": {"drafts": "off", "expert_cache": "1GiB"}}`)
	if _, err := apptest.Open(t, settings.Overrides{"engine.cpu_only": "true"}, 16).Setup.Plan(t.Context(), apptest.Open(t, nil, 16).Settings.Settings()); err != nil {
		t.Errorf("--cpu beside a stored cache: %v", err)
	}
	want, _ := filepath.Abs("head.gguf")
	if got := apptest.Open(t, settings.Overrides{"engine.draft_model": `"head.gguf"`}, 16).Settings.InEffect().Engine; got.DraftModel != want || got.Drafts != "" {
		t.Errorf("got the head %q with drafts %q, want %q in use", got.DraftModel, got.Drafts, want)
	}
}
