package compat

import (
	"fmt"

	"shale/engine"
	"shale/engine/sched"
)

// The values of live.State. There are no others, since clients switch on them.
const (
	unloaded   = "unloaded"
	idle       = "idle"
	reading    = "reading"
	generating = "generating"
)

// live describes the oldest running request, and the slots of all.
type live struct {
	State           string     `json:"state"`
	Queued          int        `json:"queued"`
	Phase           text       `json:"phase"`
	PromptTokens    count      `json:"prompt_tokens"`
	PromptRead      count      `json:"prompt_read"`
	PromptTotal     count      `json:"prompt_total"`
	Reused          count      `json:"reused"`
	Generated       count      `json:"generated"`
	MaxTokens       count      `json:"max_tokens"`
	ElapsedS        amount     `json:"elapsed_s"`
	TokS            amount     `json:"tok_s"`
	TokSMean        amount     `json:"tok_s_mean"`
	TokSWindowS     amount     `json:"tok_s_window_s"`
	PrefillTokSMean amount     `json:"prefill_tok_s_mean"`
	EncodingImages  *int       `json:"encoding_images,omitzero"`
	Parallel        count      `json:"parallel"`
	Running         int        `json:"running"`
	Waiting         int        `json:"waiting"`
	Slots           []liveSlot `json:"slots"`
}

func newLive(s engine.Stats) live {
	l := live{State: idle, Queued: s.Queued, Waiting: s.Queued, Running: len(s.Running), Slots: liveSlots(s)}
	l.Parallel = set(len(l.Slots))
	if s.Vision.Enabled {
		l.EncodingImages = &s.Vision.Reading
	}
	switch {
	case !l.Parallel.Known:
		l.State, l.Phase = unloaded, set(s.Progress.Step)
	case len(s.Running) > 0:
		l.describe(s.Running[0], s.Vision.Reading)
	}
	return l
}

func (l *live) describe(r engine.Running, pictures int) {
	l.State, l.PromptTokens, l.MaxTokens = stateOf(r), set(r.PromptTokens), set(r.MaxTokens)
	l.Reused, l.Generated = when(true, r.CachedTokens), when(true, r.ReplyTokens)
	l.ElapsedS, l.PrefillTokSMean = when(true, (r.EncodeTime+r.PrefillTime+r.ReplyTime).Seconds()), set(r.PrefillRate())
	// The engine keeps one speed, the whole reply's, so the window is as long as the reply.
	l.TokS, l.TokSMean, l.TokSWindowS = set(r.ReplyRate()), set(r.ReplyRate()), set(r.ReplyTime.Seconds())
	if l.State == reading {
		l.PromptRead, l.PromptTotal = when(true, r.PrefilledTokens), l.PromptTokens
	}
	switch {
	case r.Phase == sched.Decode:
		l.Phase = set("writing the reply")
	case r.Phase != sched.Encoding:
		l.Phase = set("reading the prompt")
	case pictures > 1:
		l.Phase = set(fmt.Sprintf("reading %d pictures", pictures))
	default:
		l.Phase = set("reading 1 picture")
	}
}

// replyRate is the speed of all running replies together.
func replyRate(s engine.Stats) amount {
	total := 0.0
	for _, r := range s.Running {
		total += r.ReplyRate()
	}
	return set(total)
}
