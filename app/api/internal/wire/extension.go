package wire

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"

	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
)

// extensions are the fields of llama.cpp's server and vLLM whose effect depends on the rest of the request.
type extensions struct {
	ResponseFormat    Format         `json:"response_format"` // of Chat Completions, which those servers take in any dialect
	JSONSchema        Raw            `json:"json_schema"`
	GuidedJSON        Raw            `json:"guided_json"`
	StructuredOutputs map[string]Raw `json:"structured_outputs"`

	MinTokens Integer `json:"min_tokens"`
	IgnoreEOS bool    `json:"ignore_eos"`

	ContinueFinalMessage *bool `json:"continue_final_message"`
	AddGenerationPrompt  *bool `json:"add_generation_prompt"`
}

// Complete applies the extensions to a request that has its messages, its tools and its dialect's own format.
func (e *extensions) Complete(r *engine.Request) error {
	return cmp.Or(e.addFormat(r), e.addMinTokens(r), e.addContinuation(r))
}

func (e *extensions) addFormat(r *engine.Request) error {
	format, err := e.ResponseFormat.Translate("response_format")
	if err != nil {
		return err
	}
	structured, err := e.structured()
	if err != nil {
		return err
	}
	for _, given := range []struct {
		field  string
		format grammar.Format
	}{
		{"response_format", format}, {"json_schema", schemaIn(e.JSONSchema)}, {"guided_json", schemaIn(e.GuidedJSON)}, {"structured_outputs", structured},
	} {
		hasSchema := len(r.Format.Schema) > 0
		switch {
		case hasSchema && len(given.format.Schema) > 0 && !slices.Equal(r.Format.Schema, given.format.Schema):
			return Invalid(given.field, "The request has a schema in %s, and another one beside it. Send only one.", given.field)
		case !hasSchema && !given.format.Free():
			r.Format = given.format
		}
	}
	return nil
}

// schemaIn takes a schema, or as vLLM also does, a string that holds one.
func schemaIn(r Raw) grammar.Format {
	if text := r.Text(); text != "" {
		return grammar.Format{Schema: json.RawMessage(text)}
	}
	return grammar.Format{}
}

func (e *extensions) structured() (grammar.Format, error) {
	for _, key := range slices.Sorted(maps.Keys(e.StructuredOutputs)) {
		if key != "json" && key != "json_object" && key != "disable_fallback" && !e.StructuredOutputs[key].zero() {
			return grammar.Format{}, Unsupported("structured_outputs", "structured_outputs other than json and json_object", useSchema)
		}
	}
	format := schemaIn(e.StructuredOutputs["json"])
	format.JSON = !e.StructuredOutputs["json_object"].zero()
	return format, nil
}

func (e *extensions) addMinTokens(r *engine.Request) error {
	field := "min_tokens"
	r.MinTokens = max(0, int(e.MinTokens))
	if e.IgnoreEOS {
		field = "ignore_eos"
		r.MinTokens = math.MaxInt
	}
	mayCall := len(r.Tools) > 0 && r.ToolChoice.Mode != chat.ChoiceNone
	if r.MinTokens > 0 && (mayCall || !r.Format.Free()) { // nothing can follow the last bracket
		return Unsupported(field, field+" together with tools or a response format", leaveItOut)
	}
	return nil
}

func (e *extensions) addContinuation(r *engine.Request) error {
	const field = "continue_final_message"
	if e.ContinueFinalMessage != nil {
		r.Continue = *e.ContinueFinalMessage
	}
	if e.AddGenerationPrompt != nil && !*e.AddGenerationPrompt && !r.Continue {
		return Unsupported("add_generation_prompt", "add_generation_prompt set to false", "Leave it out, or set "+field+".")
	}
	if e.ContinueFinalMessage == nil || !r.Continue || len(r.Messages) == 0 {
		return nil
	}
	last := r.Messages[len(r.Messages)-1]
	if len(r.Messages) == 1 || last.Role != chat.Assistant || len(last.Calls)+len(last.Pictures) > 0 {
		return Invalid(field, "%s needs a last message that is the assistant's text, after another message. Send one, or leave the field out.", field)
	}
	return nil
}
