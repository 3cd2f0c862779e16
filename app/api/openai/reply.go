package openai

import (
	"time"

	"shale/engine"
)

// completion is a whole reply, or one chunk of a streamed one.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitzero"`
	Timings *timings `json:"timings,omitzero"`
}

type choice struct {
	Index        int       `json:"index"`
	Message      *turn     `json:"message,omitzero"`
	Delta        *turn     `json:"delta,omitzero"`
	Logprobs     *struct{} `json:"logprobs"` // always null, but strict clients require it
	FinishReason *string   `json:"finish_reason"`
}

// turn is the assistant's message, or a piece of it.
type turn struct {
	Role             string  `json:"role,omitzero"`
	Content          *string `json:"content,omitzero"`
	ReasoningContent string  `json:"reasoning_content,omitzero"`
}

type usage struct {
	PromptTokens     int           `json:"prompt_tokens"`
	CompletionTokens int           `json:"completion_tokens"`
	TotalTokens      int           `json:"total_tokens"`
	PromptDetails    promptDetails `json:"prompt_tokens_details"`
}

type promptDetails struct {
	CachedTokens int `json:"cached_tokens"`
}

// timings has the names that llama.cpp's server and Strata use. A speed that is not known is null.
type timings struct {
	CacheN              int      `json:"cache_n"`
	PromptN             int      `json:"prompt_n"`
	PromptMS            float64  `json:"prompt_ms"`
	PromptPerTokenMS    *float64 `json:"prompt_per_token_ms"`
	PromptPerSecond     *float64 `json:"prompt_per_second"`
	PredictedN          int      `json:"predicted_n"`
	PredictedMS         float64  `json:"predicted_ms"`
	PredictedPerTokenMS *float64 `json:"predicted_per_token_ms"`
	PredictedPerSecond  *float64 `json:"predicted_per_second"`
}

func newUsage(u engine.Usage) *usage {
	return &usage{
		PromptTokens:     u.PromptTokens,
		CompletionTokens: u.ReplyTokens,
		TotalTokens:      u.PromptTokens + u.ReplyTokens,
		PromptDetails:    promptDetails{u.CachedTokens},
	}
}

func newTimings(u engine.Usage) *timings {
	t := &timings{
		CacheN:      u.CachedTokens,
		PromptN:     u.PromptTokens - u.CachedTokens,
		PromptMS:    float64(u.ReadTime) / float64(time.Millisecond),
		PredictedN:  u.ReplyTokens,
		PredictedMS: float64(u.ReplyTime) / float64(time.Millisecond),
	}
	t.PromptPerSecond, t.PromptPerTokenMS = speed(u.ReadRate())
	t.PredictedPerSecond, t.PredictedPerTokenMS = speed(u.ReplyRate())
	return t
}

func speed(rate float64) (perSecond, perTokenMS *float64) {
	if rate == 0 {
		return nil, nil
	}
	return &rate, new(1000 / rate)
}

func finishReason(f engine.Finish) *string {
	if f == engine.FinishLength {
		return new("length")
	}
	return new("stop")
}
