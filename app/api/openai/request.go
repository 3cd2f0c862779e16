package openai

import (
	"cmp"
	"encoding/json"
	"slices"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/sample"
)

// Every stop is searched for after every token.
const (
	maxStops     = 32
	maxStopBytes = 1024
)

type chatRequest struct {
	Model         string    `json:"model"`
	Messages      []message `json:"messages"`
	Stream        bool      `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	MaxTokens           wire.Whole `json:"max_tokens"`
	MaxCompletionTokens wire.Whole `json:"max_completion_tokens"`
	Stop                stopList   `json:"stop"`

	Temperature       *float64    `json:"temperature"`
	TopP              *float64    `json:"top_p"`
	TopK              *wire.Whole `json:"top_k"`
	MinP              *float64    `json:"min_p"`
	PresencePenalty   *float64    `json:"presence_penalty"`
	FrequencyPenalty  *float64    `json:"frequency_penalty"`
	RepeatPenalty     *float64    `json:"repeat_penalty"`
	RepetitionPenalty *float64    `json:"repetition_penalty"`
	Seed              *wire.Whole `json:"seed"`

	ReasoningEffort string `json:"reasoning_effort"`
	Reasoning       struct {
		Effort string `json:"effort"`
	} `json:"reasoning"`
	TemplateOptions struct {
		EnableThinking  *bool  `json:"enable_thinking"`
		ReasoningEffort string `json:"reasoning_effort"`
	} `json:"chat_template_kwargs"`

	// These are read only to be refused.
	Tools          []struct{}          `json:"tools"`
	ToolChoice     json.RawMessage     `json:"tool_choice"`
	Functions      []struct{}          `json:"functions"`
	FunctionCall   json.RawMessage     `json:"function_call"`
	N              *wire.Whole         `json:"n"`
	Logprobs       bool                `json:"logprobs"`
	TopLogprobs    wire.Whole          `json:"top_logprobs"`
	LogitBias      map[string]*float64 `json:"logit_bias"`
	Modalities     []string            `json:"modalities"`
	ResponseFormat struct {
		Type string `json:"type"`
	} `json:"response_format"`
}

// stopList is one string or a list of them.
type stopList []string

func (s *stopList) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = stopList{""}
	return json.Unmarshal(data, &(*s)[0])
}

// translate returns the engine's request, or the first thing that is wrong with this one.
func (r *chatRequest) translate() (engine.Request, error) {
	messages, messagesErr := translateMessages(r.Messages)
	effort, effortErr := r.effort()
	sampling := r.sampling()
	if err := cmp.Or(r.checkSupport(), messagesErr, effortErr, sampling.Validate(), r.checkLimits()); err != nil {
		return engine.Request{}, err
	}
	return engine.Request{
		Messages:  messages,
		Sampling:  sampling,
		Effort:    effort,
		MaxTokens: max(0, int(cmp.Or(r.MaxCompletionTokens, r.MaxTokens))),
		Stop:      r.Stop,
		Client:    "openai",
	}, nil
}

func (r *chatRequest) checkSupport() error {
	switch {
	case wantsTools(len(r.Tools), r.ToolChoice):
		return wire.Unsupported("tools", "tool calls", `Leave out tools, or set tool_choice to "none".`)
	case wantsTools(len(r.Functions), r.FunctionCall):
		return wire.Unsupported("functions", "function calls", `Leave out functions, or set function_call to "none".`)
	case r.N != nil && *r.N != 1:
		return wire.Unsupported("n", "any n but 1", "Send one request for each reply.")
	case r.Logprobs || r.TopLogprobs > 0:
		return wire.Unsupported("logprobs", "log probabilities", "Leave out logprobs and top_logprobs.")
	case len(r.LogitBias) > 0:
		return wire.Unsupported("logit_bias", "logit_bias", "Leave it out.")
	case slices.ContainsFunc(r.Modalities, func(m string) bool { return m != "text" }):
		return wire.Unsupported("modalities", "replies other than text", "Leave out modalities.")
	case cmp.Or(r.ResponseFormat.Type, "text") != "text":
		return wire.Unsupported("response_format", "a response_format other than text",
			"Leave it out, and ask for the format in a message.")
	}
	return nil
}

func wantsTools(declared int, choice json.RawMessage) bool {
	switch string(choice) {
	case `"none"`:
		return false
	case "", "null", `"auto"`:
		return declared > 0
	}
	return true
}

func (r *chatRequest) checkLimits() error {
	switch {
	case r.MaxTokens < -1:
		return badLength("max_tokens", r.MaxTokens)
	case r.MaxCompletionTokens < -1:
		return badLength("max_completion_tokens", r.MaxCompletionTokens)
	case len(r.Stop) > maxStops || slices.ContainsFunc(r.Stop, func(s string) bool { return len(s) > maxStopBytes }):
		return wire.Invalid("stop", "There are too many stop strings, or one is too long. Send at most %d, of %d bytes each.",
			maxStops, maxStopBytes)
	}
	return nil
}

func badLength(field string, tokens wire.Whole) error {
	return wire.Invalid(field, "The field %s cannot be %d. Send a positive number, or leave it out.", field, tokens)
}

func (r *chatRequest) sampling() sample.Options {
	o := sample.Options{
		Temperature: r.Temperature, TopP: r.TopP, TopK: (*int)(r.TopK), MinP: r.MinP,
		PresencePenalty: r.PresencePenalty, FrequencyPenalty: r.FrequencyPenalty,
		RepeatPenalty: cmp.Or(r.RepeatPenalty, r.RepetitionPenalty),
	}
	// Clients written for vLLM and llama.cpp send -1 for "none".
	if o.TopK != nil && *o.TopK == -1 {
		o.TopK = new(0)
	}
	if r.Seed != nil && *r.Seed != -1 {
		o.Seed = new(int64(*r.Seed))
	}
	return o
}

func (r *chatRequest) effort() (chat.Effort, error) {
	enabled := r.TemplateOptions.EnableThinking
	if enabled != nil && !*enabled {
		return chat.EffortOff, nil
	}
	switch word := cmp.Or(r.ReasoningEffort, r.Reasoning.Effort, r.TemplateOptions.ReasoningEffort); word {
	case "":
		if enabled != nil {
			return chat.EffortHigh, nil // some templates think only when told to
		}
		return chat.EffortDefault, nil
	case "none", "minimal":
		return chat.EffortOff, nil
	case "low":
		return chat.EffortLow, nil
	case "medium":
		return chat.EffortMedium, nil
	case "high", "xhigh", "max":
		return chat.EffortHigh, nil
	default:
		return 0, wire.Invalid("reasoning_effort", "There is no reasoning effort %q. Use none, low, medium or high.", word)
	}
}
