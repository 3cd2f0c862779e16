package wire

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// foreign has the fields with which llama.cpp's server or vLLM would change a reply, and Shale cannot. Each is refused
// unless it has a value that does nothing there. One that only tunes another, such as mirostat_tau, needs no check.
type foreign struct {
	N      Raw `json:"n"`
	NCmpl  Raw `json:"n_cmpl"`
	BestOf Raw `json:"best_of"`

	TypicalP          Raw `json:"typical_p"`
	TFSZ              Raw `json:"tfs_z"`
	TopNSigma         Raw `json:"top_n_sigma"`
	DynatempRange     Raw `json:"dynatemp_range"`
	Mirostat          Raw `json:"mirostat"`
	XTCProbability    Raw `json:"xtc_probability"`
	DRYMultiplier     Raw `json:"dry_multiplier"`
	AdaptiveTarget    Raw `json:"adaptive_target"`
	MinKeep           Raw `json:"min_keep"`
	Samplers          Raw `json:"samplers"`
	UseBeamSearch     Raw `json:"use_beam_search"`
	LogitsProcessors  Raw `json:"logits_processors"`
	VLLMXArgs         Raw `json:"vllm_xargs"`
	AllowedTokenIDs   Raw `json:"allowed_token_ids"`
	BadWords          Raw `json:"bad_words"`
	RepetitionCheck   Raw `json:"repetition_detection"`
	NIndent           Raw `json:"n_indent"`
	TMaxPredictMS     Raw `json:"t_max_predict_ms"`
	Grammar           Raw `json:"grammar"`
	GuidedGrammar     Raw `json:"guided_grammar"`
	GuidedRegex       Raw `json:"guided_regex"`
	GuidedChoice      Raw `json:"guided_choice"`
	GuidedWhitespace  Raw `json:"guided_whitespace_pattern"`
	StructuralTag     Raw `json:"structural_tag"`
	LoRA              Raw `json:"lora"`
	ChatTemplate      Raw `json:"chat_template"`
	Documents         Raw `json:"documents"`
	GenerationPrompt  Raw `json:"generation_prompt"`
	AddSpecialTokens  Raw `json:"add_special_tokens"`
	TruncatePrompt    Raw `json:"truncate_prompt_tokens"`
	MMProcessorKwargs Raw `json:"mm_processor_kwargs"`
	MediaIOKwargs     Raw `json:"media_io_kwargs"`
	BudgetMessage     Raw `json:"reasoning_budget_message"`

	Echo              Raw `json:"echo"`
	IncludeStop       Raw `json:"include_stop_str_in_output"`
	IncludeReasoning  Raw `json:"include_reasoning"`
	ReasoningFormat   Raw `json:"reasoning_format"`
	ParseToolCalls    Raw `json:"parse_tool_calls"`
	NProbs            Raw `json:"n_probs"`
	PostSamplingProbs Raw `json:"post_sampling_probs"`
	PromptLogprobs    Raw `json:"prompt_logprobs"`
	ReturnTokenIDs    Raw `json:"return_token_ids"`
	TokensAsIDs       Raw `json:"return_tokens_as_token_ids"`
}

const (
	useOwnSamplers = "Use temperature, top_k, top_p, min_p and the penalties."
	useSchema      = "Describe the answer with a JSON schema in response_format."
	useLogprobs    = "Use top_logprobs."
	sendEach       = "Send one request for each reply."
	leaveItOut     = "Leave it out."
)

// check refuses the first field that asks for something.
func (f *foreign) check() error {
	for _, field := range []struct {
		name    string
		value   Raw
		neutral func(Raw) bool
		remedy  string
	}{
		{"n", f.N, oneOf("1", "1.0"), sendEach},
		{"n_cmpl", f.NCmpl, atMost(1), sendEach},
		{"best_of", f.BestOf, atMost(1), sendEach},
		{"typical_p", f.TypicalP, oneOf("1", "1.0"), useOwnSamplers},
		{"tfs_z", f.TFSZ, oneOf("1", "1.0"), useOwnSamplers},
		{"top_n_sigma", f.TopNSigma, atMost(0), useOwnSamplers},
		{"dynatemp_range", f.DynatempRange, atMost(0), useOwnSamplers},
		{"mirostat", f.Mirostat, Raw.zero, useOwnSamplers},
		{"xtc_probability", f.XTCProbability, atMost(0), useOwnSamplers},
		{"dry_multiplier", f.DRYMultiplier, Raw.zero, useOwnSamplers},
		{"adaptive_target", f.AdaptiveTarget, negative, useOwnSamplers},
		{"min_keep", f.MinKeep, atMost(1), useOwnSamplers},
		{"samplers", f.Samplers, usualSamplers, "Leave it out: the order of Shale's samplers is fixed."},
		{"use_beam_search", f.UseBeamSearch, Raw.zero, useOwnSamplers},
		{"logits_processors", f.LogitsProcessors, Raw.zero, "Use logit_bias."},
		{"vllm_xargs", f.VLLMXArgs, Raw.zero, leaveItOut},
		{"allowed_token_ids", f.AllowedTokenIDs, Raw.zero, "Use logit_bias, or a JSON schema with an enum."},
		{"bad_words", f.BadWords, Raw.zero, "Use logit_bias."},
		{"repetition_detection", f.RepetitionCheck, Raw.zero, "Use max_tokens and the penalties."},
		{"n_indent", f.NIndent, atMost(0), "Use stop."},
		{"t_max_predict_ms", f.TMaxPredictMS, atMost(0), "Use max_tokens, or close the connection."},
		{"grammar", f.Grammar, Raw.zero, useSchema},
		{"guided_grammar", f.GuidedGrammar, Raw.zero, useSchema},
		{"guided_regex", f.GuidedRegex, Raw.zero, useSchema},
		{"guided_choice", f.GuidedChoice, Raw.zero, useSchema},
		{"guided_whitespace_pattern", f.GuidedWhitespace, Raw.zero, leaveItOut},
		{"structural_tag", f.StructuralTag, Raw.zero, "Declare tools."},
		{"lora", f.LoRA, Raw.zero, "Load a model that has the adapter merged in."},
		{"chat_template", f.ChatTemplate, Raw.zero, "Leave it out: Shale uses the model's own template."},
		{"documents", f.Documents, Raw.zero, "Put them in a message, or in chat_template_kwargs."},
		{"generation_prompt", f.GenerationPrompt, Raw.zero, "Send the reply's start as a last message, with continue_final_message."},
		{"add_special_tokens", f.AddSpecialTokens, Raw.zero, "Leave it out: the prompt has those that the model needs."},
		{"truncate_prompt_tokens", f.TruncatePrompt, Raw.zero, "Shorten the conversation: Shale never trims a prompt."},
		{"mm_processor_kwargs", f.MMProcessorKwargs, Raw.zero, "Scale the picture, or set engine.image_tokens."},
		{"media_io_kwargs", f.MediaIOKwargs, Raw.zero, leaveItOut},
		{"reasoning_budget_message", f.BudgetMessage, Raw.zero, leaveItOut},
		{"echo", f.Echo, Raw.zero, leaveItOut},
		{"include_stop_str_in_output", f.IncludeStop, Raw.zero, "Leave it out; Messages names the stop string in stop_sequence."},
		{"include_reasoning", f.IncludeReasoning, oneOf("true"), "Ignore the thinking, or set reasoning_effort to none."},
		{"reasoning_format", f.ReasoningFormat, oneOf("auto", "deepseek", "parsed"), "Leave it out: thinking comes apart from the answer."},
		{"parse_tool_calls", f.ParseToolCalls, oneOf("true"), "Set tool_choice to none."},
		{"n_probs", f.NProbs, atMost(0), useLogprobs},
		{"post_sampling_probs", f.PostSamplingProbs, Raw.zero, useLogprobs},
		{"prompt_logprobs", f.PromptLogprobs, Raw.zero, useLogprobs},
		{"return_token_ids", f.ReturnTokenIDs, Raw.zero, leaveItOut},
		{"return_tokens_as_token_ids", f.TokensAsIDs, Raw.zero, leaveItOut},
	} {
		if len(field.value) > 0 && !field.neutral(field.value) {
			return Unsupported(field.name, "this value of "+field.name, field.remedy)
		}
	}
	return nil
}

// zero reports whether a value is null, false, 0 or empty.
func (r Raw) zero() bool {
	if number, err := strconv.ParseFloat(string(r), 64); err == nil {
		return number == 0
	}
	return string(r) == "false" || string(r) == `""` || strings.Trim(string(r), "[]{} \t\r\n") == ""
}

func oneOf(words ...string) func(Raw) bool {
	return func(r Raw) bool { return slices.Contains(words, r.Text()) }
}

func atMost(limit float64) func(Raw) bool {
	return func(r Raw) bool {
		number, err := strconv.ParseFloat(string(r), 64)
		return err == nil && number <= limit
	}
}

func negative(r Raw) bool { return atMost(0)(r) && !r.zero() }

// usualSamplers takes llama.cpp's default order, by names or letters, if it has every step that Shale takes. Front ends
// send that when the user has chosen nothing.
func usualSamplers(r Raw) bool {
	var steps []string
	if json.Unmarshal(r, &steps) == nil {
		own := []string{"top_k", "top_p", "min_p", "temperature"}
		return slices.Equal(slices.DeleteFunc(steps, func(step string) bool { return !slices.Contains(own, step) }), own)
	}
	return strings.Map(func(letter rune) rune {
		if strings.ContainsRune("kpmt", letter) {
			return letter
		}
		return -1
	}, r.Text()) == "kpmt"
}
