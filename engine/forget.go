package engine

import (
	"context"
	"slices"

	"shale/engine/prefix"
	"shale/internal/fault"
)

// Forget ends the requests of a Request.Owner, and removes all that they have left in the prompt cache, whichever
// model read them and whether or not one is loaded. It waits for the disk, but never for the model.
func (e *Engine) Forget(owner string) error {
	e.mu.Lock()
	jobs := slices.DeleteFunc(slices.Clone(e.admitted), func(j *job) bool { return j.owner != owner })
	e.mu.Unlock()
	for _, j := range jobs {
		j.abort(context.Canceled)
	}
	return e.forgot(e.prompts.Forget(owner))
}

// ClearPrompts empties the prompt cache. The requests under way go on, and leave nothing in it.
func (e *Engine) ClearPrompts() error { return e.forgot(e.prompts.Clear()) }

// forgot has the loaded model follow the store, which has just forgotten something with the given outcome.
func (e *Engine) forgot(err error) error {
	if m := e.loaded(); m != nil {
		m.eyes.forget()
		m.documents.Forget()
		m.scheduler.mustForget.Store(true)
		signal(m.scheduler.wake)
	}
	if err != nil {
		return fault.New(fault.Runtime, "A file of the prompt cache, which holds the text of prompts, could not be removed: %w.", err).
			Fix("Check the permissions of %s, and try again.", e.config.PromptDir)
	}
	return nil
}

// SetPromptBudgets changes Config.PromptRAMBytes and Config.PromptDiskBytes. Turning either off empties the cache.
func (e *Engine) SetPromptBudgets(ramBytes, diskBytes int64) error {
	if e.prompts.SetBudget(prefix.Budget{RAMBytes: ramBytes, DiskBytes: diskBytes}) {
		return e.ClearPrompts()
	}
	return nil
}

// TidyPrompts removes the conversations that have expired. Every load does so too.
func (e *Engine) TidyPrompts() { e.prompts.Tidy() }

// PromptDiskBytes is the size of all models' prompt files. It reads the disk.
func (e *Engine) PromptDiskBytes() int64 { return e.prompts.DiskBytes() }

// SavingPrompts reports whether a conversation is being written to the disk.
func (e *Engine) SavingPrompts() bool { return e.prompts.Saving() }

// forgotten reports whether a slot holds a conversation that no other request may see.
func (s *scheduler) forgotten(sl *slot) bool {
	return len(sl.Tokens) > 0 && s.engine.prompts.Forgotten(sl.Stamp)
}

// forget empties the idle slots whose conversations are forgotten, if there may be any.
func (s *scheduler) forget() {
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
	s.hold()
	clear(s.writers[:cap(s.writers)]) // ended jobs, with their text
	if s.m.drafter != nil {
		s.drafting = nil // a reply under way hands over its text again
		s.m.drafter.Begin(nil)
	}
	// Rewinding only marks the KV's cells as free. They can be zeroed once no slot has any.
	if !slices.ContainsFunc(s.slots, func(sl *slot) bool { return len(sl.Tokens) > 0 }) {
		s.m.runner.Clear()
	}
}
