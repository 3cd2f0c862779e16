package gui

import (
	"testing"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/fault"
)

func failedLoad() engine.Stats {
	return engine.Stats{State: engine.Failed, Err: fault.New(fault.TooLarge, "It does not fit.").Fix("Choose a smaller model.")}
}

func TestStarterFromOfferToUnload(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Download 1.5 GiB")
		model := engine.Model{ID: "starter"}
		h.setStats(engine.Stats{State: engine.Loading, Model: model, Progress: engine.Progress{Step: "Downloading", DoneBytes: 1 << 29, TotalBytes: 1 << 31}})
		h.wantShown("Loading Small One", "Downloading", "512 MiB of 2.0 GiB", "25%")
		h.click("Cancel")

		model.Placement, model.Notes = "All is on the card.", []string{"The context was lowered."}
		h.setStats(engine.Stats{State: engine.Ready, Model: model})
		h.wantShown("Ready", "All is on the card.", "The context was lowered.")
		h.say("hi")
		h.wantAbsent("All is on the card.")

		h.click("Models")
		h.wantShown("All is on the card.")
		h.click("Load")
		h.click("Unload")
		h.wantCalls("load starter", "unload", "load other", "unload")
	})
}

func TestFailedLoadIsRetriedAsLastAskedFor(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.click("Models")
		h.window.Canvas().Focus(h.models.name)
		h.press(fyne.KeyReturn)
		h.say(` "owner/name" `)
		h.setStats(failedLoad())
		h.wantShown("It does not fit.", "Choose a smaller model.")
		h.click("Load again")
		h.wantCalls("load owner/name", "load ")
	})
}

func TestFailedLoadAtLaunchIsRetried(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(failedLoad())
		h.wantAbsent("Dismiss")
		h.click("Load again")
		h.wantCalls("load ")
	})
}

func TestFailedLoadBesideARunningModel(t *testing.T) {
	survived := func() engine.Stats {
		return engine.Stats{State: engine.Ready, Model: engine.Model{ID: "starter"}, Err: failedLoad().Err}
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
		h.wantCalls("load ", "load ", "load ")
	})
}

func TestAPIAddressOrWhyThereIsNone(t *testing.T) {
	const address = "http://127.0.0.1:8080/v1"
	withWindow(t, Options{APIURL: address}, func(h *harness) {
		h.click("Copy address")
		h.wantClipboard(address)
	})
	withWindow(t, Options{APIErr: fault.New(fault.Busy, "The port is taken.").Fix("Choose another.")}, func(h *harness) {
		h.wantShown("The API is not running", "The port is taken. Choose another.")
		h.wantAbsent("Copy address")
	})
}
