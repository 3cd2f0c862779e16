package gui

import (
	"testing"

	"shale/engine"
	"shale/installer"
	"shale/installer/download"
)

// sideBySide has a default model at work, another loaded beside it, and a download.
func sideBySide(h *harness) {
	other := engine.Stats{State: engine.Ready, Model: engine.Info{ID: "other", ContextTokens: 2048, Placement: "It runs on the CPU."}}
	h.backend.locked(func() {
		h.backend.jobs = []installer.JobStatus{{
			ID: 7, Ref: "owner/large", Step: download.Step{Name: "Downloading owner/large", DoneBytes: 1 << 29, TotalBytes: 1 << 31},
			Transfer: download.Transfer{Name: "owner/large"},
		}}
	})
	h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: starterID}, Others: []engine.Stats{other}})
}

func TestOtherModelsAndDownloadsHaveTheirOwnButtons(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		sideBySide(h)
		h.wantShown("Also loaded: Other", "Downloading · 25%")
		h.open(&h.models.page)
		h.settle()
		h.click("Pause")
		h.wantShown("Paused")
		h.click("Cancel")
		h.tap(h.models.side.others["other"].unload)
		h.wantCalls("cancel job 7", "unload other")
	})
}
