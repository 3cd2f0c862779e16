package anthropic

import (
	"cmp"
	"encoding/json"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
)

// signature signs nothing, but clients drop a thinking block that has none.
const signature = "shale"

type reply struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Model   string  `json:"model"`
	Content []block `json:"content"`
	ending
	Usage   usage         `json:"usage"`
	Timings *wire.Timings `json:"timings,omitzero"`
}

type ending struct {
	StopReason   *string `json:"stop_reason"`
	StopSequence *string `json:"stop_sequence"`
}

// block has the fields of every type of content block and of delta. Those of its type are there even when empty.
type block struct {
	Type        string          `json:"type"`
	Text        *string         `json:"text,omitzero"`
	Thinking    *string         `json:"thinking,omitzero"`
	Signature   *string         `json:"signature,omitzero"`
	ID          string          `json:"id,omitzero"`
	Name        string          `json:"name,omitzero"`
	Input       json.RawMessage `json:"input,omitzero"`
	PartialJSON *string         `json:"partial_json,omitzero"`
}

// usage has disjoint parts: clients add them up to see how full the context is.
type usage struct {
	InputTokens   int `json:"input_tokens"`
	CreatedTokens int `json:"cache_creation_input_tokens"` // always 0, since keeping a prompt costs nothing extra
	CachedTokens  int `json:"cache_read_input_tokens"`
	OutputTokens  int `json:"output_tokens"`
}

func newUsage(u engine.Usage) usage {
	return usage{InputTokens: u.PromptTokens - u.CachedTokens, CachedTokens: u.CachedTokens, OutputTokens: u.ReplyTokens}
}

func newEnding(r engine.Result) ending {
	switch {
	case r.Finish == engine.FinishLength:
		return ending{StopReason: new("max_tokens")}
	case r.Finish == engine.FinishCalls:
		return ending{StopReason: new("tool_use")}
	case r.StopText != "":
		return ending{StopReason: new("stop_sequence"), StopSequence: &r.StopText}
	}
	return ending{StopReason: new("end_turn")}
}

func toolUse(c chat.Call, input string) block {
	return block{Type: "tool_use", ID: c.ID, Name: c.Name, Input: json.RawMessage(input)}
}

func (m reply) finished(r engine.Result) reply {
	if r.Thinking != "" {
		m.Content = append(m.Content, block{Type: "thinking", Thinking: &r.Thinking, Signature: new(signature)})
	}
	if r.Answer != "" {
		m.Content = append(m.Content, block{Type: "text", Text: &r.Answer})
	}
	for _, call := range r.Calls {
		m.Content = append(m.Content, toolUse(call, cmp.Or(call.Arguments, "{}")))
	}
	m.Model, m.ending, m.Usage, m.Timings = cmp.Or(r.Model, m.Model), newEnding(r), newUsage(r.Usage), wire.NewTimings(r.Usage)
	return m
}
