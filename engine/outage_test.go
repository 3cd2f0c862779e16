package engine_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"shale/engine"
	"shale/engine/synth"
	"shale/internal/fault"
)

func TestAnOutageFailsRequestsWithItsCauseUntilItEnds(t *testing.T) {
	e := loaded(t, setup{}, engine.SharedModel(t, synth.TinyDense()), long())
	running := send(t.Context(), e, ask("hi", 0), nil)
	waiting := send(t.Context(), e, ask("ho", 0), nil)
	e.SetOutage(fault.New(fault.Unavailable, "The card is full.").Fix("Close the game."))
	late := send(t.Context(), e, ask("hi", 1), nil)
	for name, p := range map[string]*pending{"running": running, "waiting": waiting, "late": late} {
		<-p.done
		if !errors.Is(p.err, fault.Unavailable) || p.err.Error() != "The card is full. Close the game." || p.result.Finish != engine.FinishFailed {
			t.Errorf("the %s request: got %q and %v, want the outage", name, p.result.Finish, p.err)
		}
	}
	if s := e.Stats(); !errors.Is(s.Trouble(), fault.Unavailable) || s.Shown() != engine.Failed {
		t.Errorf("got %v in the state %s, want the outage", s.Trouble(), s.Shown())
	}

	e.SetOutage(nil)
	answer(t, e, ask("hi", 1))
	if s := e.Stats(); s.Trouble() != nil || s.Shown() != engine.Ready {
		t.Errorf("afterwards: got %v in the state %s, want a ready model", s.Trouble(), s.Shown())
	}
}

func TestAPassThatHangsShowsBeforeItIsGivenUp(t *testing.T) {
	e := loaded(t, setup{StallTime: 5 * time.Second}, engine.SharedModel(t, synth.TinyDense()), onCPU())
	release := e.Hold(t)
	eventually(t, "trouble", func() bool { return e.Stats().Trouble() != nil })
	if s := e.Stats(); s.State != engine.Ready || !strings.Contains(s.Trouble().Error(), "more than 1s") {
		t.Fatalf("got %v in the state %s, want a late pass of a loaded model", s.Trouble(), s.State)
	}
	release()
	answer(t, e, ask("hi", 1))
	if err := e.Stats().Trouble(); err != nil {
		t.Errorf("after the pass: got %v, want no trouble", err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(5 * time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
