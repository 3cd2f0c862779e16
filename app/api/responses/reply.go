package responses

import (
	"encoding/json"

	"shale/app/api/internal/wire"
	"shale/engine"
)

// The statuses of a response and of its items.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

// response does not repeat the request's instructions and tools, since every heartbeat carries it.
type response struct {
	ID            string          `json:"id"`
	Object        string          `json:"object"`
	CreatedAt     int64           `json:"created_at"`
	Status        string          `json:"status"`
	Model         string          `json:"model"`
	Output        []*item         `json:"output"`
	Error         *failure        `json:"error"`
	Incomplete    *shortfall      `json:"incomplete_details"`
	ParallelCalls bool            `json:"parallel_tool_calls"`
	ToolChoice    string          `json:"tool_choice"`
	Tools         [0]struct{}     `json:"tools"`
	Store         bool            `json:"store"`
	Previous      *string         `json:"previous_response_id"`
	Metadata      json.RawMessage `json:"metadata"`
	Usage         *usage          `json:"usage"`
	Timings       *wire.Timings   `json:"timings,omitzero"`
}

type failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type shortfall struct {
	Reason string `json:"reason"`
}

// item has the fields of every type of output. Those of its type are there even when empty: Codex discards an item
// that lacks one.
type item struct {
	Type      string  `json:"type"`
	ID        string  `json:"id"`
	Status    string  `json:"status"`
	Role      string  `json:"role,omitzero"`
	Summary   []*part `json:"summary,omitzero"`
	Content   []*part `json:"content,omitzero"`
	CallID    string  `json:"call_id,omitzero"`
	Namespace string  `json:"namespace,omitzero"`
	Name      string  `json:"name,omitzero"`
	Arguments *string `json:"arguments,omitzero"`
	Input     *string `json:"input,omitzero"`
}

type part struct {
	Type        string         `json:"type"`
	Text        string         `json:"text"`
	Annotations []struct{}     `json:"annotations,omitzero"`
	Logprobs    []wire.Logprob `json:"logprobs,omitzero"`
}

// event has the fields of every type of event.
type event struct {
	Type         string         `json:"type"`
	Sequence     int            `json:"sequence_number"`
	Response     *response      `json:"response,omitzero"`
	OutputIndex  *int           `json:"output_index,omitzero"`
	ItemID       string         `json:"item_id,omitzero"`
	ContentIndex *int           `json:"content_index,omitzero"`
	SummaryIndex *int           `json:"summary_index,omitzero"`
	Item         *item          `json:"item,omitzero"`
	Part         *part          `json:"part,omitzero"`
	Delta        *string        `json:"delta,omitzero"`
	Text         *string        `json:"text,omitzero"`
	Name         string         `json:"name,omitzero"`
	Arguments    *string        `json:"arguments,omitzero"`
	Input        *string        `json:"input,omitzero"`
	Logprobs     []wire.Logprob `json:"logprobs,omitzero"`
}

type usage struct {
	InputTokens  int `json:"input_tokens"`
	InputDetails struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputTokens  int `json:"output_tokens"`
	OutputDetails struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	TotalTokens int `json:"total_tokens"`
}

func newUsage(from engine.Usage) *usage {
	u := &usage{InputTokens: from.PromptTokens, OutputTokens: from.ReplyTokens, TotalTokens: from.PromptTokens + from.ReplyTokens}
	u.InputDetails.CachedTokens, u.OutputDetails.ReasoningTokens = from.CachedTokens, from.ThinkingTokens
	return u
}
