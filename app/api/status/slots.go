package status

import (
	"shale/app/api/internal/wire"
	"shale/engine"
)

// slotCount is how many requests the engine runs at a time.
const slotCount = 1

// running counts the slots that are at work.
func running(s engine.Stats) int {
	if s.State == engine.Working {
		return 1
	}
	return 0
}

// activity is the reply of /status.
type activity struct {
	Busy           bool   `json:"busy"`
	Queued         int    `json:"queued"`
	Phase          text   `json:"phase"`
	PromptTokens   count  `json:"prompt_tokens"`
	Generated      count  `json:"generated"`
	ElapsedS       amount `json:"elapsed_s"`
	TokensPerS     amount `json:"tokens_per_s"`
	TokensPerSMean amount `json:"tokens_per_s_mean"`
}

func (r *Reporter) activity() activity {
	s := r.source.Stats()
	l := newLive(s)
	return activity{
		Busy: running(s) > 0, Queued: l.Queued, Phase: l.Phase, PromptTokens: l.PromptTokens, Generated: l.Generated,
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
	if !wire.Loaded(s) {
		return []slot{}
	}
	return []slot{{ContextTokens: s.Model.ContextTokens, IsProcessing: running(s) > 0, PromptTokens: newLive(s).PromptTokens}}
}
