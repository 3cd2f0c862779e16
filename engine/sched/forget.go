package sched

import (
	"slices"

	"shale/engine/prefix"
)

// Forget has the scheduler empty the slots whose conversations the store has just forgotten. It does not wait.
func (s *Scheduler) Forget() {
	s.mustForget.Store(true)
	s.signal()
}

// forgotten reports whether a slot holds a conversation that no other request may see.
func (s *Scheduler) forgotten(sl *slot) bool {
	return len(sl.Tokens) > 0 && s.config.Store.Forgotten(sl.Stamp)
}

// forget empties the idle slots whose conversations are forgotten, if there may be any.
func (s *Scheduler) forget() {
	if !s.mustForget.Swap(false) {
		return
	}
	emptied := false
	for _, sl := range s.slots {
		if sl.job == nil && s.forgotten(sl) {
			sl.rewind(0)
			sl.Conversation = prefix.Conversation{}
			emptied = true
		}
	}
	if !emptied {
		return
	}
	s.holdSnapshots()
	clear(s.decoding[:cap(s.decoding)]) // ended jobs, with their text
	if s.drafter != nil {
		s.drafting = nil // a reply under way hands over its text again
		s.drafter.Begin(nil)
	}
	// Rewinding only marks the KV's cells as free. They can be zeroed once no slot has any.
	if !slices.ContainsFunc(s.slots, func(sl *slot) bool { return len(sl.Tokens) > 0 }) {
		s.runner.Clear()
	}
}
