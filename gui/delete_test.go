package gui

import (
	"testing"

	"shale/engine"
	"shale/internal/fault"
	"shale/internal/units"
)

func TestAChatStaysUntilItsCacheIsGone(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("secret", "1")
		var owner string
		h.backend.locked(func() {
			owner = h.backend.requests[0].Owner
			h.backend.forgetErr = fault.New(fault.Runtime, "A file could not be removed.")
		})
		h.chat.askToDelete()
		h.click("Delete")
		h.wantShown("A file could not be removed.", "secret")
		h.wantStored("secret>1")

		h.backend.locked(func() { h.backend.forgetErr = nil })
		h.chat.open(h.chat.list.entries[0])
		h.settle()
		h.chat.askToDelete()
		h.click("Delete")
		h.wantStored()
		h.wantCalls("forget "+owner, "forget "+owner)
	})
}

func TestSettingsShowAndRemoveWhatIsStored(t *testing.T) {
	withPC(t, Options{}, func(b *fakeBackend) {
		b.store("model", starterID)
		b.promptBytes = 3 * units.GiB
		b.stats.Prompts = engine.PromptCache{RAMBytes: 200 * units.MiB}
	}, func(h *harness) {
		h.exchange("one", "1")
		h.click("New chat")
		h.say("two")
		h.click("Settings")
		h.settings.scroller.Page(9)
		h.wantShown("3.0 GiB on disk, 200 MiB in RAM")
		h.click("Clear")
		h.wantShown("Nothing on disk")

		h.click("Delete all…")
		h.click("Delete all")
		h.wantCalls("clear", "clear")
		h.wantStored()
		if entries := h.chat.list.entries; len(entries) != 0 {
			t.Errorf("the list still has %+v", entries)
		}
	})
}
