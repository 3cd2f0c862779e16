package openai

import (
	"encoding/json"
	"fmt"
	"strings"

	"shale/app/api/internal/wire"
	"shale/engine/chat"
)

type message struct {
	Role             string     `json:"role"`
	Content          content    `json:"content"`
	ReasoningContent string     `json:"reasoning_content"`
	ToolCalls        []struct{} `json:"tool_calls"`
	FunctionCall     *struct{}  `json:"function_call"`
}

// content is a list of parts, or a string that stands for one text part.
type content []part

type part struct {
	Type string  `json:"type"`
	Text *string `json:"text"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(c))
	}
	*c = content{{Type: "text"}}
	return json.Unmarshal(data, &(*c)[0].Text)
}

func translateMessages(messages []message) ([]chat.Message, error) {
	if len(messages) == 0 {
		return nil, wire.Invalid("messages", "The request has no messages. Send at least one.")
	}
	translated := make([]chat.Message, len(messages))
	for i, m := range messages {
		var err error
		if translated[i], err = m.translate(fmt.Sprintf("messages[%d]", i)); err != nil {
			return nil, err
		}
	}
	return translated, nil
}

// translate names the message as field in its errors.
func (m message) translate(field string) (chat.Message, error) {
	if m.Role == "tool" || m.Role == "function" || len(m.ToolCalls) > 0 || m.FunctionCall != nil {
		return chat.Message{}, wire.Unsupported(field, "tool calls or their results",
			"Leave out "+field+", or send it as text.")
	}
	var out chat.Message
	switch m.Role {
	case "system", "developer":
		out.Role = chat.System
	case "user":
		out.Role = chat.User
	case "assistant":
		out.Role, out.Thinking = chat.Assistant, m.ReasoningContent
	default:
		return out, wire.Invalid(field+".role", "%s has the role %q. Use system, developer, user or assistant.", field, m.Role)
	}
	if m.Content == nil && out.Role != chat.Assistant {
		return out, wire.Invalid(field+".content", "%s has no content. Send its text as content.", field)
	}
	texts := make([]string, len(m.Content))
	for i, p := range m.Content {
		partField := fmt.Sprintf("%s.content[%d]", field, i)
		if p.Type != "text" {
			return out, wire.Unsupported(partField, fmt.Sprintf("content of the type %q", p.Type), "Send only text parts.")
		}
		if p.Text == nil {
			return out, wire.Invalid(partField+".text", "%s has no text. Send it in the field text.", partField)
		}
		texts[i] = *p.Text
	}
	out.Text = strings.Join(texts, "\n")
	return out, nil
}
