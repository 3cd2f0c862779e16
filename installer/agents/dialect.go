package agents

import (
	"encoding/json"
	"fmt"
)

// The tool of a check.
const (
	tool       = `"name": "get_temperature", "description": "Get the current temperature in a city."`
	toolName   = "get_temperature"
	toolSchema = `{"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}`
)

// dialect is as much of an API as a check needs. Its requests ask for no thinking, which could take minutes.
type dialect struct {
	route string
	// request has verbs for the model, the messages and the tools.
	request string
	tool    string
	// result has verbs for a call's id and what the tool gave.
	result string
	read   func(body []byte) (reply, error)
}

// reply is a model's turn.
type reply struct {
	text    string
	calls   []call
	history []json.RawMessage // the turn as a client sends it back
}

type call struct{ id, name, arguments string }

func completions() dialect {
	return dialect{
		route:   "/v1/chat/completions",
		request: `{"model": %s, "messages": [%s], "tools": [%s], "max_tokens": 256, "temperature": 0, "reasoning_effort": "none"}`,
		tool:    fmt.Sprintf(`{"type": "function", "function": {%s, "parameters": %s}}`, tool, toolSchema),
		result:  `{"role": "tool", "tool_call_id": %s, "content": %s}`,
		read: func(body []byte) (r reply, err error) {
			var got struct {
				Choices [1]struct{ Message json.RawMessage }
			}
			var message struct {
				Content string
				Calls   []struct {
					ID       string
					Function struct{ Name, Arguments string }
				} `json:"tool_calls"`
			}
			if err = json.Unmarshal(body, &got); err == nil {
				err = json.Unmarshal(got.Choices[0].Message, &message)
			}
			r.text, r.history = message.Content, []json.RawMessage{got.Choices[0].Message}
			for _, c := range message.Calls {
				r.calls = append(r.calls, call{c.ID, c.Function.Name, c.Function.Arguments})
			}
			return r, err
		},
	}
}

func responses() dialect {
	return dialect{
		route:   "/v1/responses",
		request: `{"model": %s, "input": [%s], "tools": [%s], "max_output_tokens": 256, "temperature": 0, "reasoning": {"effort": "none"}}`,
		tool:    fmt.Sprintf(`{"type": "function", %s, "parameters": %s}`, tool, toolSchema),
		result:  `{"type": "function_call_output", "call_id": %s, "output": %s}`,
		read: func(body []byte) (r reply, err error) {
			var raw struct{ Output []json.RawMessage }
			var got struct {
				Output []struct {
					Type, Name, Arguments string
					CallID                string `json:"call_id"`
					Content               []struct{ Text string }
				}
			}
			if err = json.Unmarshal(body, &raw); err == nil {
				err = json.Unmarshal(body, &got)
			}
			for _, item := range got.Output {
				if item.Type == "function_call" {
					r.calls = append(r.calls, call{item.CallID, item.Name, item.Arguments})
				} else if item.Type == "message" && len(item.Content) > 0 {
					r.text += item.Content[0].Text
				}
			}
			r.history = raw.Output
			return r, err
		},
	}
}

func messages() dialect {
	return dialect{
		route:   "/v1/messages?beta=true",
		request: `{"model": %s, "messages": [%s], "tools": [%s], "max_tokens": 256, "temperature": 0, "thinking": {"type": "disabled"}}`,
		tool:    fmt.Sprintf(`{%s, "input_schema": %s}`, tool, toolSchema),
		result:  `{"role": "user", "content": [{"type": "tool_result", "tool_use_id": %s, "content": %s}]}`,
		read: func(body []byte) (r reply, err error) {
			var raw struct{ Content json.RawMessage }
			var blocks []struct {
				Type, Text, ID, Name string
				Input                json.RawMessage
			}
			if err = json.Unmarshal(body, &raw); err == nil {
				err = json.Unmarshal(raw.Content, &blocks)
			}
			for _, b := range blocks {
				if r.text += b.Text; b.Type == "tool_use" {
					r.calls = append(r.calls, call{b.ID, b.Name, string(b.Input)})
				}
			}
			r.history = []json.RawMessage{fmt.Appendf(nil, `{"role": "assistant", "content": %s}`, raw.Content)}
			return r, err
		},
	}
}
