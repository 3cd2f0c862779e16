package app

import (
	"path/filepath"
	"testing"
)

func TestAFlagLiftsTheStoredChoicesThatItContradicts(t *testing.T) {
	newHome(t, `{"model": "starter", "engine": {"drafts": "off", "expert_cache": "1GiB"}}`)
	if _, err := serviceOn(t, overrides{"engine.cpu_only": "true"}, 16).Plan(t.Context(), serviceOn(t, nil, 16).Settings()); err != nil {
		t.Errorf("--cpu beside a stored cache: %v", err)
	}
	want, _ := filepath.Abs("head.gguf")
	if got := serviceOn(t, overrides{"engine.draft_model": `"head.gguf"`}, 16).InEffect().Engine; got.DraftModel != want || got.Drafts != "" {
		t.Errorf("got the head %q with drafts %q, want %q in use", got.DraftModel, got.Drafts, want)
	}
}
