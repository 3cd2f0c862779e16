package openai

import (
	"shale/app/api/internal/wire"
	"shale/engine"
)

// completion is a whole reply, or one chunk of a streamed one.
type completion struct {
	ID      string        `json:"id"`
	Object  string        `json:"object"`
	Created int64         `json:"created"`
	Model   string        `json:"model"`
	Choices []choice      `json:"choices"`
	Usage   *usage        `json:"usage,omitzero"`
	Timings *wire.Timings `json:"timings,omitzero"`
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

func newUsage(u engine.Usage) *usage {
	return &usage{
		PromptTokens:     u.PromptTokens,
		CompletionTokens: u.ReplyTokens,
		TotalTokens:      u.PromptTokens + u.ReplyTokens,
		PromptDetails:    promptDetails{u.CachedTokens},
	}
}

func finishReason(f engine.Finish) *string {
	if f == engine.FinishLength {
		return new("length")
	}
	return new("stop")
}
