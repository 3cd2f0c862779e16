package gui

import (
	"path/filepath"
	"testing"

	"shale/engine"
	"shale/gui/chats"
	"shale/internal/fault"
	"shale/internal/units"
)

func TestAChatStaysUntilItsCacheIsGone(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("secret", "1")
		h.run(draftInterval)
		h.write("unsent") // its save falls due after the second try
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
		h.wantShown("unsent")
		h.chat.askToDelete()
		h.click("Delete")
		h.run(draftInterval)
		h.wantStored()
		h.wantCalls("forget "+owner, "forget "+owner)
	})
}

func TestDeletingAChatLeavesNoFileOfIt(t *testing.T) {
	dir := t.TempDir()
	withWindow(t, Options{ChatsDir: dir}, func(h *harness) {
		h.setStats(seeing())
		h.dropPaths(h.fileOf("a.txt", []byte("of the old version")), h.fileOf("a.png", pngOfWidth(1)))
		h.exchange("secret", "1")
		h.chat.ask(h.chat.chat, 0, chats.Message{Prompt: "edited"})
		h.end(nil)
		h.dropPaths(h.fileOf("b.txt", []byte("of the draft")))
		h.run(2 * draftInterval)
		if files, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(files) != 3 {
			t.Errorf("got %q, want three attachments", files)
		}
		h.write("not saved yet")
		h.chat.askToDelete()
		h.click("Delete")
		h.wantAbsent("b.txt")
	})
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	stored, _ := filepath.Glob(filepath.Join(dir, "*.*"))
	if len(files)+len(stored) > 0 {
		t.Errorf("got %q and %q, want nothing", files, stored)
	}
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
