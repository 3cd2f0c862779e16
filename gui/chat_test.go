package gui

import (
	"fmt"
	"testing"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"shale/engine"
	"shale/internal/fault"
)

func answer(text string) engine.Event { return engine.Event{Kind: engine.Answer, Text: text} }

func TestReplyFromWaitingToCopy(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("**hi**")
		h.emit(engine.Event{Kind: engine.Waiting})
		h.wantShown("**hi**", "Waiting for the model to load")

		usage := engine.Usage{ContextTokens: 8192, PromptTokens: 2000, PrefilledTokens: 512}
		h.emit(engine.Event{Kind: engine.Prefilling, Usage: usage})
		h.wantShown("512 of 2,000 tokens")

		usage.ReplyTokens, usage.ReplyTime = 51, 2*time.Second
		h.emit(engine.Event{Kind: engine.Thinking, Text: "pondering"}, engine.Event{Kind: engine.Answer, Text: "It is **so**", Usage: usage})
		h.wantShown("It is so", "25.0 tokens/s", "2,051 of 8,192 tokens")
		h.wantAbsent("pondering")
		h.click("Thinking")
		h.wantShown("pondering")

		h.end(nil)
		h.click("Copy")
		h.wantClipboard("It is **so**")
		h.say("more")
		h.wantRequests("user:**hi**", "user:**hi**|assistant:It is **so**|user:more")
	})
}

func TestEnterSendsAndShiftEnterBreaksTheLine(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("  ")
		h.wantRequests()
		shift, input := &fyne.KeyEvent{Name: desktop.KeyShiftLeft}, h.chat.composer.input
		input.KeyDown(shift)
		h.press(fyne.KeyReturn)
		input.KeyUp(shift)
		h.say("直す")
		h.say("too soon")
		h.wantRequests("user:  \n直す")
		h.wantShown("too soon")
	})
}

func TestStopKeepsWhatWasWritten(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("hi")
		h.emit(answer("half"))
		h.click("Stop")
		h.wantShown("half", "Stopped", "Send")
		h.wantAbsent("canceled")
	})
}

func TestNewChatEndsTheReplyAndForgets(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("old")
		h.emit(answer("half"))
		h.click("New chat")
		h.workers.Wait()
		h.wantAbsent("half")
		h.click("Make a list List five tips for a first hiking trip.")
		h.wantRequests("user:old", "user:List five tips for a first hiking trip.")
	})
}

func TestFailedMessageIsNotLost(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		busy := fault.New(fault.Busy, "The queue is full.").Fix("Wait a moment.")
		h.say("one")
		h.end(busy)
		h.wantShown("one", "The queue is full.", "Wait a moment.")
		h.click("Try again")
		h.wantAbsent("The queue is full.")
		h.end(busy)
		h.click("Edit message")
		h.say(" more")
		h.end(busy)
		h.say("two")
		h.wantRequests("user:one", "user:one", "user:one more", "user:two")
		h.wantAbsent("Try again")
		h.wantAbsent("Sending replaces")
	})
}

func TestFollowsTheStreamUnlessScrolledUp(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("hi")
		for i := range 100 {
			h.backend.events <- answer(fmt.Sprintf("line %d.\n\n", i))
		}
		h.settle()
		h.wantShown("line 99.")
		h.wantAbsent("line 1.")

		h.press(fyne.KeyPageUp)
		h.emit(answer("newest\n\n"))
		h.wantShown("line 80.")
		h.wantAbsent("newest")

		h.click("Jump to the end")
		h.emit(answer("very newest"))
		h.wantShown("very newest")
		h.wantAbsent("Jump to the end")
	})
}

func TestTokensAreBatchedIntoFrames(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("hi")
		h.frames = 0
		go func() {
			for range 990 {
				h.backend.events <- answer("a ")
				time.Sleep(time.Millisecond)
			}
		}()
		h.run(time.Second)
		if h.frames < 20 || h.frames > 31 {
			t.Errorf("got %d frames in a second, want about 30", h.frames)
		}
	})
}

func TestHiddenWindowRests(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("hi")
		h.Hide()
		h.settle()
		h.frames = 0
		h.backend.locked(func() { h.backend.polls = 0 })
		h.emit(answer("unseen"))
		h.end(nil)
		h.run(time.Minute)
		h.backend.locked(func() {
			if h.frames != 0 || h.backend.polls != 0 {
				t.Errorf("got %d frames and %d polls, want none", h.frames, h.backend.polls)
			}
		})
		h.Show()
		h.settle()
		h.wantShown("unseen")
	})
}
