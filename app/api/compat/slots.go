package compat

import (
	"shale/engine"
	"shale/engine/sched"
)

// slotCount is how many requests the engine runs at a time.
func slotCount(s engine.Stats) int { return max(s.Model.Parallel, 1) }

// liveSlot is an entry of live.slots.
type liveSlot struct {
	Slot         int    `json:"slot"`
	State        string `json:"state"`
	Request      size   `json:"request"`
	Client       text   `json:"client"`
	PromptTokens count  `json:"prompt_tokens"`
	PromptRead   count  `json:"prompt_read"`
	Reused       count  `json:"reused"`
	Generated    count  `json:"generated"`
	TokS         amount `json:"tok_s"`
}

// liveSlots lists every slot, at work or not.
func liveSlots(s engine.Stats) []liveSlot {
	slots := []liveSlot{}
	for i := range slotCount(s) {
		if s.Loaded() {
			slots = append(slots, liveSlot{Slot: i, State: idle})
		}
	}
	for _, r := range s.Running {
		if r.Slot < len(slots) {
			slots[r.Slot] = liveSlot{
				Slot: r.Slot, State: stateOf(r), Request: set(r.ID), Client: set(r.Client), PromptTokens: set(r.PromptTokens),
				PromptRead: when(true, r.PrefilledTokens), Reused: when(true, r.CachedTokens), Generated: when(true, r.ReplyTokens),
				TokS: set(r.ReplyRate()),
			}
		}
	}
	return slots
}

func stateOf(r engine.Running) string {
	if r.Phase == sched.Decode {
		return generating
	}
	return reading
}

// activity is the reply of /status.
type activity struct {
	Busy           bool   `json:"busy"`
	Queued         int    `json:"queued"`
	Phase          text   `json:"phase"`
	PromptTokens   count  `json:"prompt_tokens"`
	Generated      count  `json:"generated"`
	MaxTokens      count  `json:"max_tokens"`
	ElapsedS       amount `json:"elapsed_s"`
	TokensPerS     amount `json:"tokens_per_s"`
	TokensPerSMean amount `json:"tokens_per_s_mean"`
}

func (r *Reporter) activity() activity {
	s := r.source.Stats()
	l := newLive(s)
	return activity{
		Busy: len(s.Running) > 0, MaxTokens: l.MaxTokens, Queued: l.Queued, Phase: l.Phase, PromptTokens: l.PromptTokens, Generated: l.Generated,
		ElapsedS: l.ElapsedS, TokensPerS: l.TokS, TokensPerSMean: l.TokSMean,
	}
}

// slot is an entry of /slots.
type slot struct {
	ID            int   `json:"id"`
	ContextTokens int   `json:"n_ctx"`
	IsProcessing  bool  `json:"is_processing"`
	PromptTokens  count `json:"n_prompt_tokens"`
}

func (r *Reporter) slots() []slot {
	s := r.source.Stats()
	return each(liveSlots(s), func(l liveSlot) slot {
		return slot{ID: l.Slot, ContextTokens: s.Model.ContextTokens, IsProcessing: l.State != idle, PromptTokens: l.PromptTokens}
	})
}
