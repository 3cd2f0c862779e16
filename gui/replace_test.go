package gui

import (
	"testing"

	"fyne.io/fyne/v2"

	"shale/internal/fault"
)

func errFull() error { return fault.New(fault.Unavailable, "The card is full.").Fix("Close the game.") }

func TestAnswerAgainKeepsTheOldReplyUnlessThereIsANewOne(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("a", "first")
		h.control(fyne.KeyR)
		h.emit(answer("half"))
		h.wantStored("a>first") // what a crash would leave
		h.end(errFull())
		h.wantStored("a>first")
		h.wantShown("first", "The card is full.", "The earlier messages are kept.")
		h.wantAbsent("half")

		h.control(fyne.KeyR)
		h.click("Stop")
		h.wantStored("a>first")
		h.wantShown("first")

		h.control(fyne.KeyR)
		h.emit(answer("enough"))
		h.click("Stop")
		h.wantStored("a>enough")
	})
}

func TestAFailedEditKeepsTheOldTurnsAndItsOwnText(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("a", "1")
		h.exchange("b", "2")
		h.chat.edit(0)
		h.say(" changed")
		h.end(errFull())
		h.wantStored("a>1|b>2")
		h.wantShown("The card is full.", "a changed", "the 3 messages after it")

		h.exchange("!", "3")
		h.wantStored("a changed!>3")
		if edit := h.chat.chat.stored().Edit; edit != nil {
			t.Errorf("the edit %+v is still stored", edit)
		}
	})
}

func TestQuittingDuringAnEditLosesNeitherSide(t *testing.T) {
	o := Options{ChatsDir: t.TempDir()}
	withWindow(t, o, func(h *harness) {
		h.exchange("a", "1")
		h.exchange("b", "2")
		h.chat.edit(0)
		h.say(" changed")
		h.emit(answer("half"))
	})
	for _, offered := range []bool{true, false} {
		withWindow(t, o, func(h *harness) {
			h.chat.open(h.chat.list.entries[0])
			h.settle()
			h.wantStored("a>1|b>2")
			if got := h.chat.composer.input.Text == "a changed"; got != offered {
				t.Errorf("the composer has %q; want the edit: %t", h.chat.composer.input.Text, offered)
			}
			h.press(fyne.KeyEscape)
		})
	}
}
