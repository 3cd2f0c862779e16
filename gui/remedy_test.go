package gui

import (
	"strings"
	"testing"

	"shale/engine"
	"shale/gui/backend"
	"shale/internal/fault"
)

func TestARemedyIsAButtonAndNoKeyOrCommand(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		fail := func(err error) {
			h.click("Chat")
			h.setStats(engine.Stats{State: engine.Failed, Err: err})
		}
		for key, title := range settingTitles {
			fail(fault.New(fault.Invalid, "It failed.").Change(key, "Change %s."))
			h.wantAbsent(key)
			h.click("Change “" + title + "”")
			if got := textOf(h.settings.content); h.front != &h.settings.page || !strings.Contains(got, title) {
				t.Errorf("%s: got %q, want its field in sight", key, got)
			}
		}
		fail(fault.New(fault.Runtime, "It failed.").Fix("`shale doctor` tells more."))
		h.wantShown("The doctor tells more.", "Open the doctor")
		fail(fault.New(fault.Runtime, "It failed.").Fix("Run `shale setup --pack vulkan` again."))
		h.wantShown("Run the setup again.")
		h.click("Run the setup")
		if h.front != &h.setup.page {
			t.Errorf("got %q, want the setup", textOf(h.root))
		}
	})
}

func TestOneControlKeepsVRAMForGames(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.backend.store("engine.headroom", "1/4")
		h.run(2 * listInterval)
		h.click("Settings")
		h.wantShown("Now 25% of each card.")
		h.click("4 GiB")
		h.wantSetting("engine.reserve", "4GiB")
		h.wantSetting("engine.headroom", "")
		h.wantAbsent("Now ")
	})
}

func TestOneBannerShowsAtATime(t *testing.T) {
	withWindow(t, Options{Notices: []backend.Notice{{Title: "First news"}, {Title: "Second news"}}}, func(h *harness) {
		h.setStats(engine.Stats{State: engine.Ready, Outage: fault.New(fault.Unavailable, "The card is full.")})
		h.wantShown("The card is full.", "1 of 3")
		h.wantAbsent("news")
		h.setStats(engine.Stats{State: engine.Ready})
		h.wantShown("First news")
		h.wantAbsent("Second news")
		h.click("Dismiss")
		h.wantShown("Second news")
	})
}
