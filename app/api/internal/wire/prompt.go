package wire

import (
	"bytes"
	"encoding/json"

	"shale/engine"
)

// Prompt is a completion's prompt: a text, a list of token ids, or a list with one of those in it.
type Prompt struct {
	Text   string
	Tokens []int32
}

// UnmarshalJSON refuses several prompts, each of which would need a reply of its own.
func (p *Prompt) UnmarshalJSON(data []byte) error {
	if p.decode(data) {
		return nil
	}
	var items []skipped
	if json.Unmarshal(data, &items) == nil && len(items) == 1 && p.decode(data[1:len(data)-1]) {
		return nil
	}
	return Unsupported("prompt", "this kind of prompt", "Send one text or one list of token ids, and a request of its own for each further prompt.")
}

func (p *Prompt) decode(data []byte) (ok bool) {
	data = bytes.TrimSpace(data)
	*p = Prompt{}
	switch data[0] {
	case '"':
		return json.Unmarshal(data, &p.Text) == nil
	case '[':
		return !bytes.ContainsAny(data[1:], `"[{n`) && json.Unmarshal(data, &p.Tokens) == nil
	}
	return false
}

// Completion asks for more of the prompt, or with a suffix for what lies between the two. p is nil if a request has none.
func (p *Prompt) Completion(suffix string) (*engine.Completion, error) {
	switch {
	case p == nil:
		return &engine.Completion{}, Invalid("prompt", "The request has no prompt. Send the text to continue, or send messages to /v1/chat/completions.")
	case suffix == "":
		return &engine.Completion{Text: p.Text, Tokens: p.Tokens}, nil
	case len(p.Tokens) > 0:
		return &engine.Completion{}, Unsupported("suffix", "a suffix after token ids", "Send the prompt as text.")
	}
	return &engine.Completion{Infill: &engine.Infill{Prefix: p.Text, Suffix: suffix}}, nil
}
