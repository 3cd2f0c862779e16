package openai

import (
	"cmp"
	"encoding/json"
	"fmt"

	"shale/app/api/internal/wire"
	"shale/engine/chat"
)

type message struct {
	Role             string     `json:"role"`
	Content          content    `json:"content"`
	ReasoningContent string     `json:"reasoning_content"`
	Reasoning        wire.Raw   `json:"reasoning"` // vLLM's and Ollama's name for it
	ToolCalls        []pastCall `json:"tool_calls"`
	ToolCallID       string     `json:"tool_call_id"`
	FunctionCall     *struct{}  `json:"function_call"` // read only to be refused
}

type pastCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string   `json:"name"`
		Arguments wire.Raw `json:"arguments"`
	} `json:"function"`
}

// content is a list of parts, or a string that stands for one text part.
type content []part

type part struct {
	Type     string   `json:"type"`
	Text     *string  `json:"text"`
	Refusal  string   `json:"refusal"`
	ImageURL imageURL `json:"image_url"`
	File     struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	return wire.ListOrText(data, (*[]part)(c), func(text string) part { return part{Type: "text", Text: &text} })
}

// imageURL is an object, or its URL alone.
type imageURL struct {
	URL string `json:"url"`
}

func (u *imageURL) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &u.URL)
	}
	type fields imageURL
	return json.Unmarshal(data, (*fields)(u))
}

func translateMessages(messages []message) ([]chat.Message, error) {
	if len(messages) == 0 {
		return nil, wire.Invalid("messages", "The request has no messages. Send at least one.")
	}
	translated := make([]chat.Message, len(messages))
	for i, m := range messages {
		// Agents send a tool's pictures in a user message after its result.
		fresh := i == len(messages)-1 && m.Role != "tool" && (i == 0 || messages[i-1].Role != "tool")
		var err error
		if translated[i], err = m.translate(fmt.Sprintf("messages[%d]", i), fresh); err != nil {
			return nil, err
		}
	}
	return translated, nil
}

// translate names the message as field in its errors.
func (m message) translate(field string, fresh bool) (out chat.Message, err error) {
	role := chat.Role(m.Role)
	switch {
	case m.Role == "function" || m.FunctionCall != nil:
		return out, wire.Unsupported(field, "the older function calls", "Send tool_calls, and results with the role tool.")
	case m.Role == "developer":
		role = chat.System
	case role != chat.System && role != chat.User && role != chat.Assistant && role != chat.ToolResult:
		return out, wire.Invalid(field+".role", "%s has the role %.40q. Use system, developer, user, assistant or tool.", field, m.Role)
	}
	if m.Content == nil && (role == chat.System || role == chat.User) {
		return out, wire.Invalid(field+".content", "%s has no content. Send its text as content.", field)
	}
	c := wire.Content{Fresh: fresh}
	for i, p := range m.Content {
		if err := p.addTo(&c, fmt.Sprintf("%s.content[%d]", field, i)); err != nil {
			return out, err
		}
	}
	out = c.Message(role)
	if role == chat.ToolResult {
		out.CallID = m.ToolCallID
	}
	if role != chat.Assistant {
		return out, nil
	}
	out.Thinking = cmp.Or(m.ReasoningContent, m.Reasoning.Text())
	for _, call := range m.ToolCalls {
		out.Calls = append(out.Calls, chat.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments.Text()})
	}
	return out, nil
}

func (p part) addTo(c *wire.Content, field string) error {
	switch p.Type {
	case "text":
		return c.AddTextPart(field, p.Text)
	case "refusal":
		return c.AddTextPart(field, &p.Refusal)
	case "image_url":
		return c.AddPictureURL(field, p.ImageURL.URL)
	case "file":
		return c.AddFile(field, p.File.Name, p.File.Data)
	}
	return c.AddUnknown(field, p.Type)
}
