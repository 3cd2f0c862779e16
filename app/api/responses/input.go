package responses

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"shale/app/api/internal/wire"
	"shale/engine/chat"
)

// input is a list of items, or a string that stands for one message of the user.
type input []pastItem

func (in *input) UnmarshalJSON(data []byte) error {
	return wire.ListOrText(data, (*[]pastItem)(in), func(text string) pastItem {
		return pastItem{Role: "user", Content: content{{Type: "input_text", Text: &text}}}
	})
}

// pastItem has the fields of every type of item.
type pastItem struct {
	Type      string   `json:"type"`
	ID        wire.Raw `json:"id"`
	Role      string   `json:"role"`
	Content   content  `json:"content"`
	Summary   content  `json:"summary"`
	CallID    string   `json:"call_id"`
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Arguments wire.Raw `json:"arguments"`
	Input     wire.Raw `json:"input"`
	Output    wire.Raw `json:"output"` // its shape depends on the type
	Tools     []tool   `json:"tools"`
}

// content is a list of parts, or a string that stands for one text part.
type content []pastPart

type pastPart struct {
	Type     string  `json:"type"`
	Text     *string `json:"text"`
	Refusal  string  `json:"refusal"`
	ImageURL string  `json:"image_url"`
	FileName string  `json:"filename"`
	FileData string  `json:"file_data"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	return wire.ListOrText(data, (*[]pastPart)(c), func(text string) pastPart { return pastPart{Type: "input_text", Text: &text} })
}

func (c content) message(field string, role chat.Role, fresh bool) (chat.Message, error) {
	all := wire.Content{Fresh: fresh}
	for i, p := range c {
		var err error
		switch field := fmt.Sprintf("%s[%d]", field, i); p.Type {
		case "input_text", "output_text", "text", "reasoning_text", "summary_text":
			err = all.AddTextPart(field, p.Text)
		case "refusal":
			all.AddText(p.Refusal)
		case "input_image":
			err = all.AddPictureURL(field, p.ImageURL)
		case "input_file":
			err = all.AddFile(field, p.FileName, p.FileData)
		default:
			err = all.AddUnknown(field, p.Type)
		}
		if err != nil {
			return chat.Message{}, err
		}
	}
	return all.Message(role), nil
}

// history joins items into turns: an assistant's reasoning, text and calls are several items but one message.
type history struct {
	messages []chat.Message
	opening  []string // the system texts before anything else, which become one turn
	box      *toolbox
}

func translateInput(instructions string, items input, earlier int, box *toolbox) ([]chat.Message, error) {
	h := history{box: box}
	if instructions != "" {
		h.opening = []string{instructions}
	}
	for i, item := range items {
		field := "previous_response_id"
		if i >= earlier {
			field = fmt.Sprintf("input[%d]", i-earlier)
		}
		if err := h.add(field, item, i == len(items)-1); err != nil {
			return nil, err
		}
	}
	switch {
	case len(h.opening) > 0:
		return append([]chat.Message{{Role: chat.System, Text: strings.Join(h.opening, "\n\n")}}, h.messages...), nil
	case len(h.messages) == 0:
		return nil, wire.Invalid("input", "The request has no input. Send a text, or a list with at least one message.")
	}
	return h.messages, nil
}

func (h *history) add(field string, item pastItem, last bool) error {
	switch kind := cmp.Or(item.Type, "message"); {
	case kind == "message":
		return h.addMessage(field, item, last)
	case kind == "agent_message": // from another of Codex's agents
		item.Role = "user"
		return h.addMessage(field, item, false)
	case kind == "configuration_update": // a change of Codex's settings, which is not for the model
	case kind == "reasoning":
		return h.addReasoning(field, item)
	case kind == "function_call":
		h.addCall(item, item.Arguments.Text())
	case kind == "custom_tool_call":
		h.addCall(item, customArguments(item.Input.Text()))
	case kind == "function_call_output" || kind == "custom_tool_call_output":
		return h.addResult(field+".output", item)
	case kind == "additional_tools" || kind == "tool_search_output":
		return h.box.declare(field+".tools", "", item.Tools)
	case strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_call_output") || strings.HasPrefix(kind, "mcp_"):
		// The work of a tool that OpenAI ran, in a conversation that began there.
	default:
		return wire.Unsupported(field, fmt.Sprintf("items of the type %.40q", kind), "Send messages, reasoning, and the calls and results of your own tools.")
	}
	return nil
}

func (h *history) addMessage(field string, item pastItem, last bool) error {
	role := chat.Role(item.Role)
	switch {
	case item.Role == "developer":
		role = chat.System
	case role != chat.System && role != chat.User && role != chat.Assistant:
		return wire.Invalid(field+".role", "%s has the role %.40q. Use system, developer, user or assistant.", field, item.Role)
	}
	if item.Content == nil && role != chat.Assistant {
		return wire.Invalid(field+".content", "%s has no content. Send its text as content.", field)
	}
	// Agents send a tool's pictures in a user message after its result.
	m, err := item.Content.message(field+".content", role, last && h.last(chat.ToolResult) == nil)
	switch turn := h.last(chat.Assistant); {
	case role == chat.System && len(h.messages) == 0 && len(m.Pictures)+len(m.Files) == 0:
		h.opening = append(h.opening, m.Text)
	case role == chat.Assistant && turn != nil && turn.Text == "":
		turn.Text, turn.Pictures, turn.Files = m.Text, m.Pictures, m.Files
	case role == chat.Assistant && turn != nil && len(turn.Calls) > 0:
		turn.Text += "\n" + m.Text // a new turn would part the calls from their results
	default:
		h.messages = append(h.messages, m)
	}
	return err
}

func (h *history) addReasoning(field string, item pastItem) error {
	parts := item.Content
	if len(parts) == 0 {
		parts = item.Summary
	}
	m, err := parts.message(field+".content", chat.Assistant, false)
	if m.Text != "" {
		turn := h.assistant()
		turn.Thinking = strings.TrimPrefix(turn.Thinking+"\n", "\n") + m.Text
	}
	return err
}

func (h *history) addCall(item pastItem, arguments string) {
	turn := h.assistant()
	turn.Calls = append(turn.Calls, chat.Call{ID: item.CallID, Name: flatName(item.Namespace, item.Name), Arguments: arguments})
}

func (h *history) addResult(field string, item pastItem) error {
	var parts content
	if len(item.Output) > 0 && json.Unmarshal(item.Output, &parts) != nil {
		parts = content{{Type: "text", Text: new(string(item.Output))}} // a result that the client left as JSON
	}
	m, err := parts.message(field, chat.ToolResult, false)
	m.CallID = item.CallID
	h.messages = append(h.messages, m)
	return err
}

// last returns the last message if it has the role.
func (h *history) last(role chat.Role) *chat.Message {
	if n := len(h.messages); n > 0 && h.messages[n-1].Role == role {
		return &h.messages[n-1]
	}
	return nil
}

// assistant returns the assistant's turn that is under way, or begins one.
func (h *history) assistant() *chat.Message {
	if h.last(chat.Assistant) == nil {
		h.messages = append(h.messages, chat.Message{Role: chat.Assistant})
	}
	return h.last(chat.Assistant)
}
