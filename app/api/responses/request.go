package responses

import (
	"cmp"
	"slices"

	"shale/app/api/internal/wire"
	"shale/engine"
)

const resend = "Shale stores no responses: send the whole conversation in input, with store set to false."

type createRequest struct {
	wire.Tuning
	Instructions  string     `json:"instructions"`
	Input         input      `json:"input"`
	Tools         []tool     `json:"tools"`
	ToolChoice    toolChoice `json:"tool_choice"`
	ParallelCalls *bool      `json:"parallel_tool_calls"`
	Text          struct {
		Format wire.Format `json:"format"`
	} `json:"text"`
	Include     []string     `json:"include"`
	TopLogprobs wire.Integer `json:"top_logprobs"`
	Metadata    wire.Raw     `json:"metadata"`

	// These are read only to be refused.
	PreviousResponseID string   `json:"previous_response_id"`
	Conversation       wire.Raw `json:"conversation"`
	Prompt             wire.Raw `json:"prompt"`
	Background         bool     `json:"background"`

	box toolbox // set by translate
}

// translate returns the engine's request, or the first thing that is wrong with this one.
func (r *createRequest) translate() (engine.Request, error) {
	out, tuningErr := r.Request("responses")
	var messagesErr, formatErr, choiceErr error
	toolsErr := r.box.declare("tools", "", r.Tools)
	out.Messages, messagesErr = translateInput(r.Instructions, r.Input, &r.box)
	out.Tools, out.ToolChoice, choiceErr = r.ToolChoice.translate(r.box.tools)
	out.Format, formatErr = r.Text.Format.Translate("text.format")
	out.SingleCall = r.ParallelCalls != nil && !*r.ParallelCalls
	out.Logprobs, out.TopLogprobs = r.TopLogprobs > 0 || slices.Contains(r.Include, "message.output_text.logprobs"), int(r.TopLogprobs)
	extensionsErr := r.Complete(&out)
	return out, cmp.Or(r.checkSupport(), messagesErr, tuningErr, formatErr, toolsErr, choiceErr, extensionsErr, out.Validate())
}

func (r *createRequest) checkSupport() error {
	switch {
	case r.PreviousResponseID != "":
		return wire.Unsupported("previous_response_id", "previous_response_id", resend)
	case len(r.Conversation) > 0:
		return wire.Unsupported("conversation", "stored conversations", resend)
	case len(r.Prompt) > 0:
		return wire.Unsupported("prompt", "stored prompts", "Send the text in instructions.")
	case r.Background:
		return wire.Unsupported("background", "responses in the background", "Set stream to true and keep the connection open.")
	}
	return nil
}
