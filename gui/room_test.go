package gui

import (
	"strings"
	"testing"
	"time"

	"shale/engine"
	"shale/internal/fault"
)

func ready(id string, contextTokens int) engine.Stats {
	return engine.Stats{State: engine.Ready, Model: engine.Info{ID: id, ContextTokens: contextTokens, TrainedTokens: 4096}}
}

func TestTheMeterCountsUnsentTextInThePresentContext(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(ready(starterID, 8192))
		h.exchange("one two", "three")
		h.wantShown("18 of 8,192 tokens") // three words in the frames of three messages
		h.write("four five six")
		h.settle()
		h.wantShown("21 of 8,192 tokens")
		h.dropPaths(h.fileOf("a.txt", []byte(strings.Repeat("word ", 96))))
		h.run(time.Second)
		h.wantShown("a.txt 100 tokens", "121 of 8,192 tokens")
		h.setStats(ready(starterID, 256))
		h.wantShown("121 of 256 tokens")
	})
}

func TestAFullContextLeavesOutTheOldestTurns(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(ready(starterID, 256))
		long := strings.Repeat("w ", 99) + "w"
		for _, prompt := range []string{"a", "b", "c"} {
			h.exchange(prompt, long)
		}
		h.say("d")
		h.end(&engine.TooLongError{PromptTokens: 339, ContextTokens: 256})
		h.wantShown("The context is full", "339 tokens")
		h.wantAbsent("--context")
		h.click("Leave out the oldest messages")
		h.emit(answer("fine"))
		h.end(nil)
		h.wantStored("a>" + long + "|b>" + long + "|c>" + long + "|d>fine")
		if got := h.lastRequest().Messages; len(got) != 3 || got[0].Text != "c" {
			t.Errorf("got %d messages from %q on, want three from c", len(got), got[0].Text)
		}
		h.click("Include them again")
		h.say("e")
		if got := h.lastRequest().Messages; len(got) != 9 {
			t.Errorf("got %d messages, want all nine", len(got))
		}
	})
}

func TestAFullContextIsEnlargedAndTheReplyGoesOn(t *testing.T) {
	withWindow(t, Options{}, func(h *harness) {
		h.setStats(ready(starterID, 1024))
		h.say("a")
		h.emit(answer("half"))
		h.finish(engine.Result{Finish: engine.FinishLength, Usage: engine.Usage{ContextTokens: 1024, PromptTokens: 1000, ReplyTokens: 24}})
		h.wantAbsent("Leave out")

		h.backend.locked(func() { h.backend.loadErr = fault.New(fault.TooLarge, "It needs more RAM.").Fix("Use --kv int8.") })
		h.click("Enlarge it to 2,048 tokens")
		h.wantShown("It needs more RAM.")
		h.wantAbsent("--kv")
		if got := h.backend.Settings().Get(contextKey); got != "" {
			t.Errorf("got the context %s, want the setting as it was", got)
		}

		h.backend.locked(func() { h.backend.loadErr = nil })
		h.click("Enlarge it to 2,048 tokens")
		h.wantRequests("user:a", "user:a|assistant:half")
		if got := h.backend.Settings().Get(contextKey); got != "2048" {
			t.Errorf("got the context %s, want 2048", got)
		}
		h.finish(engine.Result{Finish: engine.FinishLength, Usage: engine.Usage{ContextTokens: 2048, PromptTokens: 1024, ReplyTokens: 50}})
		h.wantShown("Reached the reply limit", "Continue")
		h.wantAbsent("The context is full")
	})
}
