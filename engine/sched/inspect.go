package sched

import (
	"time"

	"shale/engine/draft"
	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/engine/runner"
)

// Inspector reaches into an idle scheduler, so that tests can check drafts against passes of their own.
type Inspector struct {
	*prefix.Conversation                 // what the first slot holds
	Sequence             runner.Sequence // that slot's
	s                    *Scheduler
}

// Inspect returns an Inspector, which may be used only while no job waits or runs.
func (s *Scheduler) Inspect() Inspector {
	return Inspector{Conversation: &s.slots[0].Conversation, Sequence: s.slots[0].sequence, s: s}
}

// Rewind has the first slot forget all but its first tokens.
func (i Inspector) Rewind(keep int) { i.s.slots[0].rewind(keep) }

// Drafter is nil without drafts.
func (i Inspector) Drafter() *draft.Drafter { return i.s.drafter }

// SetDrafter replaces the drafter. nil turns drafts off.
func (i Inspector) SetDrafter(d *draft.Drafter) { i.s.drafter = d }

// SetClock replaces the clock that times the passes.
func (i Inspector) SetClock(clock func() time.Duration) { i.s.config.Clock = clock }

// Guess is the model's own draft.Head.
func (i Inspector) Guess(next llama.Token, guesses []llama.Token) error {
	return i.s.guess(next, guesses)
}
