package openai

import (
	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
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

	Progress *wire.Progress `json:"prompt_progress,omitzero"`
}

type choice struct {
	Index        int       `json:"index"`
	Message      *turn     `json:"message,omitzero"`
	Delta        *piece    `json:"delta,omitzero"`
	Logprobs     *logprobs `json:"logprobs"` // strict clients require it even when null
	FinishReason *string   `json:"finish_reason"`
}

type logprobs struct {
	Content []wire.Logprob `json:"content"`
}

// turn is the assistant's whole message. An empty list of calls is left out, since it has hung clients.
type turn struct {
	Role             string     `json:"role"`
	Content          *string    `json:"content"` // null beside calls, if there is no text
	ReasoningContent string     `json:"reasoning_content,omitzero"`
	ToolCalls        []toolCall `json:"tool_calls,omitempty"`
}

// piece is what a chunk adds to the message.
type piece struct {
	Role             string     `json:"role,omitzero"`
	Content          *string    `json:"content,omitzero"`
	ReasoningContent string     `json:"reasoning_content,omitzero"`
	ToolCalls        []toolCall `json:"tool_calls,omitempty"`
}

// toolCall is a call, or in a stream a piece of one. Only the first piece has the id, type and name.
type toolCall struct {
	Index    *int     `json:"index,omitzero"`
	ID       string   `json:"id,omitzero"`
	Type     string   `json:"type,omitzero"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments"`
}

func newToolCall(c chat.Call) toolCall {
	return toolCall{ID: c.ID, Type: "function", Function: function{Name: c.Name, Arguments: c.Arguments}}
}

type usage struct {
	PromptTokens     int           `json:"prompt_tokens"`
	CompletionTokens int           `json:"completion_tokens"`
	TotalTokens      int           `json:"total_tokens"`
	PromptDetails    promptDetails `json:"prompt_tokens_details"`
	ReplyDetails     replyDetails  `json:"completion_tokens_details"`
}

type promptDetails struct {
	CachedTokens int `json:"cached_tokens"`
}

type replyDetails struct {
	ReasoningTokens int `json:"reasoning_tokens"`
}

func newUsage(u engine.Usage) *usage {
	return &usage{
		PromptTokens:     u.PromptTokens,
		CompletionTokens: u.ReplyTokens,
		TotalTokens:      u.PromptTokens + u.ReplyTokens,
		PromptDetails:    promptDetails{u.CachedTokens},
		ReplyDetails:     replyDetails{u.ThinkingTokens},
	}
}

func finishReason(f engine.Finish) *string {
	switch f {
	case engine.FinishLength:
		return new("length")
	case engine.FinishCalls:
		return new("tool_calls")
	}
	return new("stop")
}
