package gui

import (
	"testing"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/engine/chat"
	"shale/gui/look"
	"shale/internal/fault"
)

func errFull() error { return fault.New(fault.Unavailable, "The card is full.").Fix("Close the game.") }

func (h *harness) tap(button *look.Button) {
	button.Tapped(nil)
	h.settle()
}

func (h *harness) lastRequest() (request engine.Request) {
	h.backend.locked(func() { request = h.backend.requests[len(h.backend.requests)-1] })
	return request
}

func TestAnswerAgainKeepsTheOldReplyInFrontUnlessThereIsANewOne(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("a", "first")
		h.control(fyne.KeyR)
		h.end(errFull())
		h.wantStored("a>first")
		h.wantShown("first", "The card is full.", "The earlier answer is kept.")

		h.control(fyne.KeyR)
		h.click("Stop")
		h.wantStored("a>first")
		h.wantAbsent("/2")

		h.control(fyne.KeyR)
		h.emit(answer("half"))
		h.end(errFull())
		h.wantShown("half", "2/2")
		h.tap(h.chat.transcript.views[0].arrows.back)
		h.wantStored("a>first")
	})
}

func TestVersionsComeBackAfterARestart(t *testing.T) {
	o := Options{ChatsDir: t.TempDir()}
	withWindow(t, o, func(h *harness) {
		h.exchange("a", "first")
		h.exchange("b", "later")
		h.tap(h.chat.transcript.views[0].again)
		h.emit(answer("second"))
		h.end(nil)
		h.chat.edit(0)
		h.say(" changed")
		h.emit(answer("third")) // and Shale quits
	})
	withWindow(t, o, func(h *harness) {
		h.click("a changed")
		h.wantShown("2/2 a changed third")
		h.tap(h.chat.transcript.views[0].asked.arrows.back)
		h.wantShown("1/2 a second 2/2")
		h.tap(h.chat.transcript.views[0].arrows.back)
		h.wantShown("1/2 a first 1/2", "b later")
		h.say("c")
		h.wantRequests("user:a|assistant:first|user:b|assistant:later|user:c")
	})
}

func TestAFailedEditKeepsTheOldTurnsAndItsOwnText(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.exchange("a", "1")
		h.exchange("b", "2")
		h.chat.edit(0)
		h.say(" changed")
		h.end(errFull())
		h.wantShown("2/2 a changed", "The card is full.")
		h.click("Try again")
		h.emit(answer("3"))
		h.end(nil)
		h.wantStored("a changed>3")
		h.tap(h.chat.transcript.views[0].asked.arrows.back)
		h.wantStored("a>1|b>2")
	})
}

func TestContinueGoesOnWhereTheReplyStopped(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		usage := engine.Usage{Model: starterID, ContextTokens: 100, PromptTokens: 10, ReplyTokens: 3}
		h.say("hi")
		h.emit(engine.Event{Kind: engine.Thinking, Text: "hm"}, engine.Event{Kind: engine.Answer, Text: "One", Usage: usage})
		h.click("Stop")
		h.click("Continue")
		h.wantShown("One")
		h.emit(engine.Event{Kind: engine.Answer, Text: " two.", Usage: usage})
		h.end(nil)
		h.wantRequests("user:hi", "user:hi|assistant:One")
		if r := h.lastRequest(); !r.Continue || r.Messages[1].Thinking != "hm" {
			t.Errorf("got %+v, want the reply continued after its thinking", r)
		}
		h.wantStored("hi>One two.")
		h.wantShown("Small One · 6 tokens")
		h.wantAbsent("Continue")
	})
}

func TestEachChatKeepsItsOwnDraft(t *testing.T) {
	o := Options{ChatsDir: t.TempDir()}
	wantInput := func(h *harness, want string, attachments int) {
		h.t.Helper()
		if got, items := h.chat.composer.input.Text, h.chat.chat.writing().items; got != want || len(items) != attachments {
			h.t.Errorf("got %q with %d attachments, want %q with %d", got, len(items), want, attachments)
		}
	}
	withWindow(t, o, func(h *harness) {
		h.exchange("old", "1")
		h.write("unsent")
		h.dropPaths(h.fileOf("a.txt", []byte("notes")))
		h.control(fyne.KeyN) // before the file is read
		wantInput(h, "", 0)
		h.write("new")
		h.click("old")
		wantInput(h, "unsent", 1)
		h.chat.edit(0)
		h.write(" changed") // and Shale quits at once
	})
	withWindow(t, o, func(h *harness) {
		h.click("Draft: new")
		wantInput(h, "new", 0)
		h.chat.composer.input.SetText("")
		h.click("old")
		wantInput(h, "old changed", 0)
		h.press(fyne.KeyEscape)
		wantInput(h, "unsent", 1)
		h.exchange("", "2")
		h.run(draftInterval)
		h.wantStored("old>1|unsent>2")
		h.wantAbsent("Draft")
		if stored, _ := h.chat.store.Load(h.chat.chat.id); !stored.Draft.IsZero() || stored.Edit != nil {
			t.Errorf("got %+v and %+v, want nothing unsent", stored.Draft, stored.Edit)
		}
	})
}

func TestOptionsBelongToTheirChat(t *testing.T) {
	o := Options{ChatsDir: t.TempDir()}
	thinker := ready(starterID, 8192)
	thinker.Model.Efforts = []chat.Effort{chat.EffortOff, chat.EffortHigh}
	withWindow(t, o, func(h *harness) {
		h.setStats(ready(starterID, 8192))
		h.wantAbsent("Thinking")
		h.setStats(thinker)
		h.click("Thinking: auto")
		h.wantShown("Off On")
		h.choose("Off")
		h.click("Options")
		h.window.Canvas().FocusNext()
		h.say("2,5")
		h.wantShown("from 0 to 2")
		h.press(fyne.KeyHome)
		h.press(fyne.KeyDelete)
		h.write("0")
		h.window.Canvas().FocusNext()
		h.say("1,500")
		h.exchange("a", "1")
	})
	withWindow(t, o, func(h *harness) {
		h.setStats(thinker)
		h.click("a")
		h.wantShown("Thinking: off")
		h.exchange("b", "2")
		if r := h.lastRequest(); r.Effort != chat.EffortOff || *r.Sampling.Temperature != 0.5 || r.MaxTokens != 1500 {
			t.Errorf("got %+v, want the chat's options", r)
		}
		h.control(fyne.KeyN)
		h.say("c")
		if r := h.lastRequest(); r.Effort != chat.EffortDefault || r.Sampling.Temperature != nil || r.MaxTokens != 0 {
			t.Errorf("got %+v, want the model's own", r)
		}
	})
}
