package gui

import (
	"testing"
	"time"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/internal/fault"
)

func failedLoad() engine.Stats {
	return engine.Stats{State: engine.Failed, Err: fault.New(fault.TooLarge, "It does not fit.").Fix("Choose a smaller model.")}
}

func TestStoredModelFromOfferToUnload(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.wantShown("Last used: Small One")
		h.click("Load")
		model := engine.Info{ID: "starter"}
		h.setStats(engine.Stats{State: engine.Loading, Model: model, Progress: engine.Progress{Step: "Downloading", DoneBytes: 1 << 29, TotalBytes: 1 << 31}})
		h.wantShown("Loading Small One", "Downloading", "512 MiB of 2.0 GiB", "25%")
		h.click("Cancel")

		model.Placement, model.Notes = "All is on the card.", []string{"The context was lowered."}
		h.setStats(engine.Stats{State: engine.Ready, Model: model})
		h.wantShown("Ready", "The context was lowered.")
		h.click("Details")
		h.wantShown("All is on the card.")
		h.say("hi")
		h.wantAbsent("All is on the card.")

		h.click("Models")
		h.wantShown("The context was lowered.")
		h.click("Load")
		h.click("Unload")
		h.wantCalls("load starter", "cancel load", "load other", "unload")
	})
}

func TestModelsAreVerifiedAndDeleted(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Models")
		h.wantAbsent("Small One") // it is not on this computer
		h.click("Verify")
		h.wantShown("Stop · 50%")
		h.end(fault.New(fault.Damaged, "A byte is wrong.").Fix("Download it again."))
		h.wantShown("A byte is wrong. Download it again.")
		h.click("Verify")
		h.click("Stop · 50%")
		h.wantAbsent("A byte is wrong.")
		h.wantAbsent("No damage")
		h.click("Verify")
		h.end(nil)
		h.wantShown("No damage was found.")

		h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "other"}})
		h.click("Delete")
		h.wantShown("Delete Other?", "will be unloaded first", "frees 1.0 GiB")
		h.press(fyne.KeyReturn) // Cancel has the keyboard
		h.wantCalls()
		h.click("Delete")
		h.click("Delete")
		h.wantCalls("delete other")
		h.wantShown("No model yet")
	})
}

func TestPartialDownloadsResumeAndOwnFilesStay(t *testing.T) {
	withPC(t, Options{}, func(b *fakeBackend) {
		b.store("model", "other")
		b.models[0].Partial, b.models[0].MissingBytes = true, 1<<29
		b.models[1].Own, b.models[1].Path = true, "/models/other.gguf"
	}, func(h *harness) {
		h.click("Models")
		h.wantShown("512 MiB of 1.5 GiB still to download · Apache-2.0 Delete Resume", "your own file · /models/other.gguf Verify Load")
		h.click("Resume")
		h.click("Download 512 MiB and start")
		h.click("Continue in the background")
		h.click("Models")
		h.click("Show the download")
		h.end(nil)
		h.wantShown("What would you like to ask?")
		h.wantCalls("install starter")
	})
}

func TestFailedLoadAtLaunchIsRetried(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(failedLoad())
		h.wantAbsent("Dismiss")
		h.click("Load again")
		h.wantCalls("retry")
	})
}

func TestFailedLoadBesideARunningModel(t *testing.T) {
	survived := func() engine.Stats {
		return engine.Stats{State: engine.Ready, Model: engine.Info{ID: "starter"}, Err: failedLoad().Err}
	}
	withWindow(t, Options{}, func(h *harness) {
		pages := []string{"Models", "Monitor", "Chat"}
		for _, page := range pages {
			h.click(page)
			h.setStats(survived()) // a new failure shows, though it reads like the one dismissed
			h.wantShown("It does not fit.", "Choose a smaller model.", "Small One is still running.")
			h.click("Load again")
			h.click("Dismiss")
			for _, other := range pages {
				h.click(other)
				h.wantAbsent("It does not fit.")
			}
		}
		h.wantCalls("retry", "retry", "retry")
	})
}

func TestAPIAddressOrWhyThereIsNone(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Copy address")
		h.wantClipboard("http://127.0.0.1:8080/v1")
		h.backend.locked(func() { h.backend.apiErr = fault.New(fault.Busy, "The port is taken.").Fix("Choose another.") })
		h.settle()
		h.wantShown("The API is not running", "The port is taken. Choose another.")
		h.wantAbsent("Copy address")
	})
}

func TestOneClickMeasuresTheSpeed(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Models")
		h.wantAbsent("Measure speed")
		h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "other"}})
		h.click("Measure speed")
		h.click("Stop")
		h.click("Measure speed")
		h.finish(engine.Result{Usage: engine.Usage{ReplyTokens: 101, ReplyTime: 4 * time.Second}})
		h.wantShown("25.0 tokens a second Measured just now")
		h.setStats(engine.Stats{State: engine.Ready, Model: engine.Info{ID: "starter"}})
		h.wantAbsent("25.0")
	})
}
