package wire

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/sample"
)

// Every stop is searched for after every token.
const (
	maxStops     = 32
	maxStopBytes = 1024
)

// Tuning has the fields that every dialect takes, whichever of them named each first.
type Tuning struct {
	extensions
	foreign

	Model      string `json:"model"`
	Stream     bool   `json:"stream"`
	KeepPrompt *bool  `json:"keep_prompt"`

	MaxTokens           Integer   `json:"max_tokens"`
	MaxCompletionTokens Integer   `json:"max_completion_tokens"`
	MaxOutputTokens     Integer   `json:"max_output_tokens"`
	NPredict            *Integer  `json:"n_predict"`
	StopTokenIDs        []Integer `json:"stop_token_ids"`
	Stop                stopList  `json:"stop"`
	StopSequences       stopList  `json:"stop_sequences"`
	SkipSpecialTokens   bool      `json:"skip_special_tokens"`

	Temperature       *float64 `json:"temperature"`
	TopP              *float64 `json:"top_p"`
	TopK              *Integer `json:"top_k"`
	MinP              *float64 `json:"min_p"`
	PresencePenalty   *float64 `json:"presence_penalty"`
	FrequencyPenalty  *float64 `json:"frequency_penalty"`
	RepeatPenalty     *float64 `json:"repeat_penalty"`
	RepetitionPenalty *float64 `json:"repetition_penalty"`
	PenaltyLastN      *Integer `json:"penalty_last_n"`
	RepeatLastN       *Integer `json:"repeat_last_n"`
	Seed              *seed    `json:"seed"`
	LogitBias         biasList `json:"logit_bias"`

	ReasoningEffort string `json:"reasoning_effort"`
	Reasoning       struct {
		Effort  string `json:"effort"`
		Summary string `json:"summary"`
	} `json:"reasoning"`
	Thinking              thinking `json:"thinking"`
	TemplateArguments     Raw      `json:"chat_template_kwargs"`
	ReasoningBudgetTokens *Integer `json:"reasoning_budget_tokens"`
	ThinkingTokenBudget   *Integer `json:"thinking_token_budget"`
	ThinkingBudget        *Integer `json:"thinking_budget"`
	ThinkingBudgetTokens  *Integer `json:"thinking_budget_tokens"`
}

// thinking is Anthropic's object. Clients of other servers send true or false under its name, or a word of their own.
type thinking struct {
	Type         string   `json:"type"`
	BudgetTokens *Integer `json:"budget_tokens"`
}

func (t *thinking) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		t.Type = map[string]string{"true": "enabled", "false": "disabled"}[string(data)]
		return nil
	}
	type fields thinking
	return json.Unmarshal(data, (*fields)(t))
}

// seed may also be an unsigned number of 64 bits, as random ones are in many programs.
type seed Integer

func (s *seed) UnmarshalJSON(data []byte) error {
	if n, err := strconv.ParseUint(string(data), 10, 64); err == nil {
		*s = seed(n)
		return nil
	}
	return (*Integer)(s).UnmarshalJSON(data)
}

// stopList is one string or a list of them.
type stopList []string

func (s *stopList) UnmarshalJSON(data []byte) error {
	return ListOrText(data, (*[]string)(s), func(text string) string { return text })
}

// Request returns the engine's request without its conversation, or the first thing that is wrong with the fields.
// The dialect adds the rest, and then calls Complete.
func (t *Tuning) Request(client string) (engine.Request, error) {
	effort, effortErr := t.effort()
	sampling, samplingErr := t.sampling()
	maxTokens, lengthErr := t.maxTokens()
	stopTokens, stopErr := t.stopTokens()
	r := engine.Request{
		Model: t.Model, Transient: t.KeepPrompt != nil && !*t.KeepPrompt,
		Client: client, Sampling: sampling, Effort: effort, TemplateArguments: json.RawMessage(t.TemplateArguments),
		MaxTokens: maxTokens, Stop: slices.Concat(t.Stop, t.StopSequences), StopTokens: stopTokens, HideSpecial: t.SkipSpecialTokens,
	}
	r.ThinkingBudget = t.budget(r.MaxTokens)
	return r, cmp.Or(t.check(), effortErr, samplingErr, checkStops(r.Stop), lengthErr, stopErr)
}

func (t *Tuning) maxTokens() (int, error) {
	var predict Integer
	if t.NPredict != nil {
		predict = *t.NPredict
		if predict == 0 { // llama.cpp then only reads the prompt
			return 0, Unsupported("n_predict", "an n_predict of 0", "Ask for one token.")
		}
	}
	err := cmp.Or(checkLength("max_tokens", t.MaxTokens), checkLength("max_completion_tokens", t.MaxCompletionTokens),
		checkLength("max_output_tokens", t.MaxOutputTokens), checkLength("n_predict", predict))
	return int(cmp.Or(max(0, t.MaxCompletionTokens), max(0, t.MaxOutputTokens), max(0, t.MaxTokens), max(0, predict))), err
}

func (t *Tuning) stopTokens() (tokens []int32, err error) {
	for _, id := range t.StopTokenIDs {
		if id < 0 || id > math.MaxInt32 || len(tokens) == maxStops {
			return nil, Invalid("stop_token_ids", "stop_token_ids is too long, or has a number that is no token's. Send at most %d ids.", maxStops)
		}
		tokens = append(tokens, int32(id))
	}
	return tokens, nil
}

func checkStops(stops []string) error {
	if len(stops) > maxStops || slices.ContainsFunc(stops, func(s string) bool { return len(s) > maxStopBytes }) {
		return Invalid("stop", "There are too many stop strings, or one is too long. Send at most %d, of %d bytes each.",
			maxStops, maxStopBytes)
	}
	return nil
}

func checkLength(field string, tokens Integer) error {
	if tokens < -1 {
		return Invalid(field, "The field %s cannot be %d. Send a positive number, or leave it out.", field, tokens)
	}
	return nil
}

func (t *Tuning) sampling() (sample.Options, error) {
	o := sample.Options{
		Temperature: t.Temperature, TopP: t.TopP, TopK: (*int)(t.TopK), MinP: t.MinP,
		PresencePenalty: t.PresencePenalty, FrequencyPenalty: t.FrequencyPenalty,
		RepeatPenalty: cmp.Or(t.RepeatPenalty, t.RepetitionPenalty), PenaltyWindow: (*int)(cmp.Or(t.PenaltyLastN, t.RepeatLastN)),
	}
	// Clients written for vLLM and llama.cpp send -1 for "none".
	if o.TopK != nil && *o.TopK == -1 {
		o.TopK = new(0)
	}
	if t.Seed != nil && *t.Seed != -1 {
		o.Seed = new(int64(*t.Seed))
	}
	o.Bias = t.LogitBias
	return o, o.Validate()
}

// effort lets any switch that turns thinking off win over a level.
func (t *Tuning) effort() (chat.Effort, error) {
	var template struct {
		EnableThinking  *bool  `json:"enable_thinking"`
		ReasoningEffort string `json:"reasoning_effort"`
	}
	if len(t.TemplateArguments) > 0 && json.Unmarshal(t.TemplateArguments, &template) != nil {
		return 0, Invalid("chat_template_kwargs",
			"chat_template_kwargs cannot be read. Send an object, with enable_thinking true or false and reasoning_effort a string.")
	}
	enabled := template.EnableThinking
	word := cmp.Or(t.ReasoningEffort, t.Reasoning.Effort, template.ReasoningEffort)
	if (enabled != nil && !*enabled) || t.Thinking.Type == "disabled" || word == "minimal" {
		return chat.EffortOff, nil
	}
	effort, ok := chat.ParseEffort(word)
	switch budget := t.Thinking.BudgetTokens; {
	case !ok:
		return 0, Invalid("reasoning_effort", "There is no reasoning effort %.40q. Use none, low, medium or high.", word)
	case effort != chat.EffortDefault:
		return effort, nil
	case budget != nil && *budget > 0 && *budget < 2048:
		return chat.EffortLow, nil
	case budget != nil && *budget > 0 && *budget < 8192:
		return chat.EffortMedium, nil
	case enabled != nil || t.Thinking.Type != "":
		return chat.EffortHigh, nil // some templates think only when told to
	}
	return chat.EffortDefault, nil
}

// budget keeps room for an answer when the client has set a limit on the reply but none on its thinking.
func (t *Tuning) budget(maxTokens int) int {
	const leastRoom = 512
	given := cmp.Or(t.ReasoningBudgetTokens, t.ThinkingTokenBudget, t.ThinkingBudget, t.ThinkingBudgetTokens, t.Thinking.BudgetTokens)
	switch {
	case given != nil:
		return max(0, int(*given))
	case maxTokens >= 2*leastRoom:
		return maxTokens - max(maxTokens/4, leastRoom)
	}
	return 0
}
