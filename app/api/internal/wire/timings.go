package wire

import (
	"time"

	"shale/engine"
)

// Timings has the names that llama.cpp's server and Strata use. A speed that is not known is null.
type Timings struct {
	CacheN              int      `json:"cache_n"`
	PromptN             int      `json:"prompt_n"`
	PromptMS            float64  `json:"prompt_ms"`
	PromptPerTokenMS    *float64 `json:"prompt_per_token_ms"`
	PromptPerSecond     *float64 `json:"prompt_per_second"`
	PredictedN          int      `json:"predicted_n"`
	PredictedMS         float64  `json:"predicted_ms"`
	PredictedPerTokenMS *float64 `json:"predicted_per_token_ms"`
	PredictedPerSecond  *float64 `json:"predicted_per_second"`
	DraftN              int      `json:"draft_n,omitzero"`
	DraftNAccepted      *int     `json:"draft_n_accepted,omitzero"`
}

// NewTimings describes a finished request.
func NewTimings(u engine.Usage) *Timings {
	t := &Timings{
		CacheN:      u.CachedTokens,
		PromptN:     u.PromptTokens - u.CachedTokens,
		PromptMS:    Milliseconds(u.PrefillTime),
		PredictedN:  u.ReplyTokens,
		PredictedMS: Milliseconds(u.ReplyTime),
	}
	if u.DraftTokens > 0 {
		t.DraftN, t.DraftNAccepted = u.DraftTokens, &u.AcceptedTokens
	}
	t.PromptPerSecond, t.PromptPerTokenMS = speed(u.PrefillRate())
	t.PredictedPerSecond, t.PredictedPerTokenMS = speed(u.ReplyRate())
	return t
}

func speed(rate float64) (perSecond, perTokenMS *float64) {
	if rate == 0 {
		return nil, nil
	}
	return &rate, new(1000 / rate)
}

// Milliseconds keeps the fraction that Duration.Milliseconds drops.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Progress is how much of a prompt has been read, under llama.cpp's names.
type Progress struct {
	Total     int     `json:"total"`
	Cache     int     `json:"cache"`
	Processed int     `json:"processed"` // the cached tokens included
	TimeMS    float64 `json:"time_ms"`
}

// NewProgress describes a running request.
func NewProgress(u engine.Usage) *Progress {
	return &Progress{Total: u.PromptTokens, Cache: u.CachedTokens, Processed: u.PrefilledTokens, TimeMS: Milliseconds(u.PrefillTime)}
}
