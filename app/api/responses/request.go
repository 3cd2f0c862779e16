package responses

import (
	"cmp"
	"slices"

	"shale/app/api/internal/wire"
	"shale/engine"
)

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

	Store              *bool  `json:"store"`
	PreviousResponseID string `json:"previous_response_id"`

	// These are read only to be refused.
	Conversation wire.Raw `json:"conversation"`
	Prompt       wire.Raw `json:"prompt"`
	Background   bool     `json:"background"`

	sent rawInput // set by decode, if the request has to do with the store
	box  toolbox  // set by translate
}

func (r *createRequest) stores() bool {
	return (r.Store == nil || *r.Store) && (r.KeepPrompt == nil || *r.KeepPrompt)
}

func (r *createRequest) decode(text []byte) error {
	if err := wire.Decode(text, r); err != nil || (!r.stores() && !r.recalls()) {
		return err
	}
	var again struct {
		Input rawInput `json:"input"`
	}
	err := wire.Decode(text, &again)
	r.sent = again.Input
	return err
}

// translate returns the engine's request, or the first thing that is wrong with this one. The input begins with so
// many items of earlier responses.
func (r *createRequest) translate(earlier int) (engine.Request, error) {
	out, tuningErr := r.Request("responses")
	var messagesErr, formatErr, choiceErr error
	toolsErr := r.box.declare("tools", "", r.Tools)
	out.Messages, messagesErr = translateInput(r.Instructions, r.Input, earlier, &r.box)
	out.Tools, out.ToolChoice, choiceErr = r.ToolChoice.translate(r.box.tools)
	out.Format, formatErr = r.Text.Format.Translate("text.format")
	out.SingleCall = r.ParallelCalls != nil && !*r.ParallelCalls
	out.Logprobs, out.TopLogprobs = r.TopLogprobs > 0 || slices.Contains(r.Include, "message.output_text.logprobs"), int(r.TopLogprobs)
	extensionsErr := r.Complete(&out)
	return out, cmp.Or(r.checkSupport(), messagesErr, tuningErr, formatErr, toolsErr, choiceErr, extensionsErr, out.Validate())
}

func (r *createRequest) checkSupport() error {
	switch {
	case len(r.Conversation) > 0:
		return wire.Unsupported("conversation", "conversation objects", "Use previous_response_id, or send the whole conversation in input.")
	case len(r.Prompt) > 0:
		return wire.Unsupported("prompt", "stored prompts", "Send the text in instructions.")
	case r.Background:
		return wire.Unsupported("background", "responses in the background", "Set stream to true and keep the connection open.")
	}
	return nil
}
