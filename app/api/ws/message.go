package ws

import (
	"bytes"
	"encoding/json"

	"shale/app/api/compat"
	"shale/app/api/internal/wire"
	"shale/app/api/openai"
	"shale/engine/chat"
)

// command has the fields of every message from a client.
type command struct {
	Type    string   `json:"type"`
	ID      string   `json:"id"`
	Request wire.Raw `json:"request"`
	Topic   string   `json:"topic"`
}

// peek reads the type and the id from the start of a message, which may be cut off.
func peek(text []byte) (c command) {
	const most = 1024
	decoder := json.NewDecoder(bytes.NewReader(text[:min(len(text), most)]))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var name json.Token
		var value wire.Raw
		name, _ = decoder.Token() // Decode fails too
		err = decoder.Decode(&value)
		switch name {
		case "type":
			c.Type = value.Text()
		case "id":
			c.ID = value.Text()
		}
	}
	return c
}

// message has the fields of every message to a client.
type message struct {
	Type     string         `json:"type"`
	ID       string         `json:"id,omitzero"`
	Topic    string         `json:"topic,omitzero"`
	Model    string         `json:"model,omitzero"`
	Text     string         `json:"text,omitzero"`
	Call     *call          `json:"call,omitzero"`
	Logprob  *wire.Logprob  `json:"logprob,omitzero"`
	Progress *wire.Progress `json:"progress,omitzero"`
	Finish   string         `json:"finish,omitzero"`
	Usage    *usage         `json:"usage,omitzero"`
	Timings  *wire.Timings  `json:"timings,omitzero"`
	Error    *openai.Error  `json:"error,omitzero"`
	Sample   *compat.Sample `json:"sample,omitzero"`
	Notice   *compat.Notice `json:"notice,omitzero"`
}

type call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

func newCall(c chat.Call) *call { return &call{c.ID, c.Name, c.Arguments} }

type usage struct {
	PromptTokens   int `json:"prompt_tokens"`
	CachedTokens   int `json:"cached_tokens"`
	ReplyTokens    int `json:"completion_tokens"`
	ThinkingTokens int `json:"reasoning_tokens"`
}

func failure(id string, err error) message {
	return message{Type: "error", ID: id, Error: new(openai.NewError(wire.Explain(err)))}
}

// refusal has an id only if it is the end of the chat that the command would have begun.
func refusal(c command, err error) message {
	if c.Type != "chat" || wire.Explain(err).Code == idInUse {
		c.ID = ""
	}
	return failure(c.ID, err)
}
