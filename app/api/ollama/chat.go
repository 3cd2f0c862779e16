package ollama

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
)

type chatRequest struct {
	Common
	Messages []pastMessage       `json:"messages"`
	Tools    []wire.FunctionTool `json:"tools"`
}

type pastMessage struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	Thinking   string     `json:"thinking"`
	Images     []string   `json:"images"`
	ToolCalls  []pastCall `json:"tool_calls"`
	ToolName   string     `json:"tool_name"`
	ToolCallID string     `json:"tool_call_id"`
}

type pastCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string   `json:"name"`
		Arguments wire.Raw `json:"arguments"`
	} `json:"function"`
}

// Chat answers with the assistant's next turn. Without messages, it only loads or unloads the model.
func (s *Server) Chat(w http.ResponseWriter, r *http.Request) error {
	var body chatRequest
	request, err := wire.ReadRequest(w, r, &body, func() (engine.Request, error) {
		if len(body.Messages) == 0 {
			return engine.Request{}, nil
		}
		return body.translate(body.addConversation)
	})
	if err != nil {
		return err
	}
	return s.answer(w, r, &body.Common, request, fillMessage)
}

func (r *chatRequest) addConversation(out *engine.Request) (err error) {
	out.Messages = make([]chat.Message, len(r.Messages))
	var open []chat.Call // of the last reply, as long as no result answers them
	for i, m := range r.Messages {
		// Agents send a tool's pictures in a user message after its result.
		fresh := i == len(r.Messages)-1 && (i == 0 || out.Messages[i-1].Role != chat.ToolResult)
		translated, err := m.translate(fmt.Sprintf("messages[%d]", i), fresh)
		if err != nil {
			return err
		}
		if translated.Role == chat.ToolResult {
			translated.CallID, open = m.answers(open)
		} else {
			open = slices.Clone(translated.Calls)
		}
		out.Messages[i] = translated
	}
	out.Continue = out.Messages[len(out.Messages)-1].Role == chat.Assistant // as Ollama does
	out.Tools, err = wire.Functions(r.Tools)
	return err
}

// translate names the message as field in its errors.
func (m pastMessage) translate(field string, fresh bool) (chat.Message, error) {
	role := chat.Role(strings.ToLower(m.Role))
	if !slices.Contains([]chat.Role{chat.System, chat.User, chat.Assistant, chat.ToolResult}, role) {
		return chat.Message{}, wire.Invalid(field+".role", "%s has the role %.40q. Use system, user, assistant or tool.", field, m.Role)
	}
	out, err := withPictures(field+".images", role, m.Content, m.Images, fresh && role != chat.ToolResult)
	if role != chat.Assistant {
		return out, err
	}
	out.Thinking = m.Thinking
	for i, call := range m.ToolCalls {
		id := cmp.Or(call.ID, fmt.Sprint("call_", i))
		out.Calls = append(out.Calls, chat.Call{ID: id, Name: call.Function.Name, Arguments: call.Function.Arguments.Text()})
	}
	return out, err
}

// answers finds a result's call by its id, or else by the tool's name, or else by order. Most clients drop the ids.
func (m pastMessage) answers(open []chat.Call) (id string, rest []chat.Call) {
	if len(open) == 0 {
		return m.ToolCallID, nil
	}
	i := slices.IndexFunc(open, func(c chat.Call) bool { return c.ID == m.ToolCallID })
	if i < 0 {
		i = max(0, slices.IndexFunc(open, func(c chat.Call) bool { return c.Name == m.ToolName }))
	}
	id = open[i].ID
	return id, slices.Delete(open, i, i+1)
}

type message struct {
	Role      string     `json:"role"`
	Content   string     `json:"content"`
	Thinking  string     `json:"thinking,omitzero"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Function function `json:"function"`
}

type function struct {
	Index     int             `json:"index"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"` // an object, not a string
}

func newToolCall(index int, c chat.Call) toolCall {
	return toolCall{ID: c.ID, Function: function{Index: index, Name: c.Name, Arguments: json.RawMessage(c.Arguments)}}
}

func fillMessage(out *reply, said message, _ *engine.Result) {
	said.Role = "assistant"
	out.Message = &said
}
