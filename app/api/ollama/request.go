package ollama

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"shale/app/api/internal/wire"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/grammar"
)

// Common has the fields of both chat and generate. It is exported for encoding/json.
type Common struct {
	Model       string       `json:"model"`
	Stream      *bool        `json:"stream"`
	Format      wire.Raw     `json:"format"`
	Think       wire.Raw     `json:"think"`
	KeepAlive   keepAlive    `json:"keep_alive"`
	Logprobs    bool         `json:"logprobs"`
	TopLogprobs wire.Integer `json:"top_logprobs"`
	Options     options      `json:"options"`
}

// options have llama.cpp's names, but for one. Those that say how to load a model are ignored: the settings do that.
type options struct {
	wire.Tuning
	NumPredict wire.Integer `json:"num_predict"`
}

// keepAlive is how long a model is to stay loaded after a request. Only zero counts; the settings decide the rest.
type keepAlive struct{ zero bool }

func (k *keepAlive) UnmarshalJSON(data []byte) error {
	text := wire.Raw(data).Text()
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		k.zero = seconds == 0
	} else if duration, err := time.ParseDuration(text); err == nil {
		k.zero = duration == 0
	}
	return nil
}

// translate returns the engine's request, which add gives its prompt, or the first thing that is wrong with this one.
func (c *Common) translate(add func(*engine.Request) error) (engine.Request, error) {
	o := &c.Options
	o.Model = untagged(c.Model)
	o.MaxCompletionTokens = cmp.Or(max(0, o.NumPredict), o.MaxCompletionTokens) // Ollama's -1 and -2 set no limit
	effort, effortErr := c.effort()
	out, tuningErr := o.Request("ollama")
	out.Effort = cmp.Or(effort, out.Effort)
	out.Logprobs, out.TopLogprobs = c.Logprobs || c.TopLogprobs > 0, int(c.TopLogprobs)
	var formatErr error
	out.Format, formatErr = c.format()
	promptErr := add(&out)
	extensionsErr := o.Complete(&out)
	return out, cmp.Or(effortErr, tuningErr, formatErr, promptErr, extensionsErr, out.Validate())
}

func (c *Common) effort() (chat.Effort, error) {
	switch word := c.Think.Text(); word {
	case "true":
		return chat.EffortHigh, nil
	case "false":
		return chat.EffortOff, nil
	default:
		effort, ok := chat.ParseEffort(word)
		if !ok {
			return 0, wire.Invalid("think", "think cannot be %.40q. Use true, false, low, medium or high.", word)
		}
		return effort, nil
	}
}

func (c *Common) format() (grammar.Format, error) {
	switch text := c.Format.Text(); {
	case text == "":
		return grammar.Format{}, nil
	case text == "json":
		return grammar.Format{JSON: true}, nil
	case c.Format[0] == '{':
		return grammar.Format{Schema: json.RawMessage(c.Format)}, nil
	default:
		return grammar.Format{}, wire.Invalid("format", `format cannot be %.40q. Send "json", or a JSON schema as an object.`, text)
	}
}

// withPictures is a message that shows its pictures before its text.
func withPictures(field string, role chat.Role, text string, images []string, fresh bool) (chat.Message, error) {
	c := wire.Content{Fresh: fresh}
	for i, image := range images {
		if err := c.AddPicture(fmt.Sprintf("%s[%d]", field, i), image); err != nil {
			return chat.Message{}, err
		}
	}
	c.AddText(text)
	return c.Message(role), nil
}
