package openai

import (
	"cmp"
	"encoding/json"
	"slices"

	"shale/app/api/internal/wire"
	"shale/engine"
)

type chatRequest struct {
	wire.Tuning
	Messages       []message     `json:"messages"`
	StreamOptions  streamOptions `json:"stream_options"`
	ReturnProgress bool          `json:"return_progress"`

	Tools         []wire.FunctionTool `json:"tools"`
	ToolChoice    toolChoice          `json:"tool_choice"`
	ParallelCalls *bool               `json:"parallel_tool_calls"`
	Logprobs      bool                `json:"logprobs"`
	TopLogprobs   wire.Integer        `json:"top_logprobs"`

	// These are read only to be refused.
	Functions    []struct{} `json:"functions"`
	FunctionCall wire.Raw   `json:"function_call"`
	Modalities   []string   `json:"modalities"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

// toolChoice is an object, or a word that stands for its type.
type toolChoice struct {
	Type     string        `json:"type"`
	Function wire.Function `json:"function"`
	Allowed  struct {
		Mode  string              `json:"mode"`
		Tools []wire.FunctionTool `json:"tools"`
	} `json:"allowed_tools"`
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.Type)
	}
	type fields toolChoice
	return json.Unmarshal(data, (*fields)(c))
}

// ParseChat translates the body of a Chat Completions request.
func ParseChat(body []byte) (engine.Request, error) {
	var r chatRequest
	if err := wire.Decode(body, &r); err != nil {
		return engine.Request{}, err
	}
	return r.translate()
}

// translate returns the engine's request, or the first thing that is wrong with this one.
func (r *chatRequest) translate() (engine.Request, error) {
	out, tuningErr := r.Request("openai")
	var messagesErr error
	out.Messages, messagesErr = translateMessages(r.Messages)
	out.SingleCall = r.ParallelCalls != nil && !*r.ParallelCalls
	out.Logprobs, out.TopLogprobs = r.Logprobs || r.TopLogprobs > 0, int(r.TopLogprobs)
	toolsErr := r.addTools(&out)
	extensionsErr := r.Complete(&out)
	return out, cmp.Or(r.checkSupport(), tuningErr, messagesErr, toolsErr, extensionsErr, out.Validate())
}

func (r *chatRequest) checkSupport() error {
	switch {
	case len(r.Functions) > 0 && r.FunctionCall.Text() != "none":
		return wire.Unsupported("functions", "the older field functions", "Declare them in tools.")
	case slices.ContainsFunc(r.Modalities, func(m string) bool { return m != "text" }):
		return wire.Unsupported("modalities", "replies other than text", "Leave out modalities.")
	}
	return nil
}

func (r *chatRequest) addTools(out *engine.Request) (err error) {
	if out.Tools, err = wire.Functions(r.Tools); err != nil {
		return err
	}
	mode := r.ToolChoice.Type
	switch c := r.ToolChoice; c.Type {
	case "function":
		out.ToolChoice, err = wire.Named(c.Function.Name, out.Tools)
		return err
	case "allowed_tools":
		var names []string
		for _, t := range c.Allowed.Tools {
			names = append(names, t.Function.Name)
		}
		out.Tools, mode = wire.Allowed(out.Tools, names), c.Allowed.Mode
	}
	out.ToolChoice, err = wire.Choice(mode, out.Tools)
	return err
}
