package anthropic

import (
	"cmp"
	"fmt"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
)

type messagesRequest struct {
	wire.Tuning
	System     content   `json:"system"`
	Messages   []message `json:"messages"`
	Tools      []tool    `json:"tools"`
	ToolChoice struct {
		Type       string `json:"type"`
		Name       string `json:"name"`
		SingleCall bool   `json:"disable_parallel_tool_use"`
	} `json:"tool_choice"`
	OutputConfig struct {
		Effort string      `json:"effort"`
		Format wire.Format `json:"format"`
	} `json:"output_config"`
	OutputFormat wire.Format `json:"output_format"` // the older place of the format
}

type tool struct {
	Type        string   `json:"type"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	InputSchema wire.Raw `json:"input_schema"`
	Strict      bool     `json:"strict"`
}

// translate returns the engine's request, or the first thing that is wrong with this one.
func (r *messagesRequest) translate() (engine.Request, error) {
	r.ReasoningEffort = cmp.Or(r.OutputConfig.Effort, r.ReasoningEffort)
	out, tuningErr := r.Request("anthropic")
	if out.Effort == chat.EffortDefault {
		out.Effort = chat.EffortOff // clients that did not ask for thinking expect the answer in the first block
	}
	format := r.OutputConfig.Format
	if format.Type == "" {
		format = r.OutputFormat
	}
	var messagesErr, formatErr error
	out.Messages, messagesErr = translateMessages(r.System, r.Messages)
	// The model goes on from a last message of its own.
	out.Continue = len(out.Messages) > 0 && out.Messages[len(out.Messages)-1].Role == chat.Assistant
	out.Format, formatErr = format.Translate("output_config.format")
	toolsErr := r.addTools(&out)
	extensionsErr := r.Complete(&out)
	return out, cmp.Or(messagesErr, tuningErr, formatErr, toolsErr, extensionsErr, out.Validate())
}

func (r *messagesRequest) addTools(out *engine.Request) (err error) {
	for i, t := range r.Tools {
		if t.Type != "" && t.Type != "custom" && len(t.InputSchema) == 0 {
			continue // one that Anthropic defines or runs, such as web search
		}
		declared, err := wire.Function{Name: t.Name, Description: t.Description, Parameters: t.InputSchema, Strict: t.Strict}.Tool(fmt.Sprintf("tools[%d]", i))
		if err != nil {
			return err
		}
		out.Tools = append(out.Tools, declared)
	}
	out.SingleCall = r.ToolChoice.SingleCall
	if r.ToolChoice.Type == "tool" {
		out.ToolChoice, err = wire.Named(r.ToolChoice.Name, out.Tools)
	} else {
		out.ToolChoice, err = wire.Choice(r.ToolChoice.Type, out.Tools)
	}
	return err
}
