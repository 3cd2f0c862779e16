package gui

import (
	"testing"
	"time"

	"shale/engine"
	"shale/engine/chat"
	"shale/internal/fault"
)

func (h *harness) wantModelAsked(want string) {
	h.t.Helper()
	if got := h.lastRequest().Model; got != want {
		h.t.Errorf("got a request for %q, want %q", got, want)
	}
}

// beside is the default model with "other" loaded beside it.
func beside(contextTokens int) engine.Stats {
	stats, other := ready(starterID, 8192), ready("other", contextTokens)
	other.Model.Efforts = []chat.Effort{chat.EffortOff, chat.EffortHigh}
	stats.Others = []engine.Stats{other}
	return stats
}

func TestEachChatHasItsOwnModel(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(ready(starterID, 8192))
		h.exchange("first", "one")
		h.wantModelAsked("")
		h.run(time.Second)
		h.click("New chat")
		h.click("Small One")
		h.choose("Other")
		h.wantCalls("wake other")
		h.setStats(beside(512))
		h.exchange("second", "two")
		h.wantModelAsked("other")
		h.wantShown("of 512 tokens", "Thinking: auto")
		h.wantSetting("model", starterID)

		h.click("New chat") // which keeps the model
		h.exchange("third", "three")
		h.wantModelAsked("other")
		h.click("first")
		h.wantShown("of 8,192 tokens")
		h.wantAbsent("Thinking: auto")

		h.click("second")
		h.backend.locked(func() { h.backend.models = h.backend.models[:1] })
		h.run(2 * listInterval)
		h.exchange("its model is gone", "four")
		h.wantModelAsked("")
	})
}

func TestTheOpenChatFollowsANewDefault(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(ready(starterID, 8192))
		h.click("Small One")
		h.choose("Other")
		h.backend.store("model", "third")
		h.setStats(ready("third", 8192))
		h.say("hello")
		h.wantModelAsked("")
	})
}

func TestAMessageLoadsTheDefaultAfterAnUnload(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.say("hello")
		h.wantModelAsked(starterID)
	})
}

func TestAChatsOwnModelIsEnlarged(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(beside(512))
		h.click("Small One")
		h.choose("Other")
		h.say("a")
		h.end(&engine.TooLongError{PromptTokens: 600, ContextTokens: 512})
		h.click("Enlarge it to 1,024 tokens")
		h.wantCalls("wake other", "suspend other", "wake other")
		h.wantSetting(contextKey, "")
		if got := h.backend.Settings().For("other").Get(contextKey); got != "1024" {
			t.Errorf("got the context %q, want 1024", got)
		}
	})
}

func TestAFailureOfAChatsModelLeadsToThatModelsSetting(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(ready(starterID, 8192))
		h.backend.locked(func() { h.backend.loadErr = fault.New(fault.TooLarge, "No room.").Change(contextKey, "Lower %s.") })
		h.click("Small One")
		h.choose("Other")
		h.wantShown("No room. Lower “Context” in Settings.")
		h.wantAbsent("Room for") // one card at a time
		h.click("Change “Context”")
		h.say("2k")
		h.wantSetting(contextKey, "")
		if got := h.backend.Settings().For("other").Get(contextKey); got != "2048" {
			t.Errorf("got the context %q, want 2048", got)
		}
	})
}
