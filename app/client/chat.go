package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"

	"shale/engine"
	"shale/engine/chat"
	"shale/internal/fault"
)

// NameOf returns the running Shale's name for the model that another name means. It is "" if that has no such model,
// or does not take this client's key.
func (c Client) NameOf(ctx context.Context, name string) string {
	code, body, err := c.get(ctx, "/v1/models/"+url.PathEscape(name))
	var model struct{ ID string }
	if err != nil || code != http.StatusOK || json.Unmarshal(body, &model) != nil {
		return ""
	}
	return model.ID
}

type chatRequest struct {
	Model       string        `json:"model"`
	Messages    []chatMessage `json:"messages"`
	MaxTokens   int           `json:"max_tokens,omitzero"`
	Temperature *float64      `json:"temperature,omitzero"`
	Seed        *int64        `json:"seed,omitzero"`
	Effort      string        `json:"reasoning_effort,omitzero"`
	KeepPrompt  bool          `json:"keep_prompt"`
	Stream      bool          `json:"stream"`
}

type chatMessage struct {
	Role     string     `json:"role"`
	Content  []chatPart `json:"content"`
	Thinking string     `json:"reasoning_content,omitzero"`
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitzero"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

// chatChunk is a piece of a streamed reply, or an error.
type chatChunk struct {
	Error   *struct{ Message, Code string }
	Choices []struct {
		Delta struct {
			Content  string
			Thinking string `json:"reasoning_content"`
		}
		Finish engine.Finish `json:"finish_reason"`
	}
	Timings *struct {
		CachedTokens    int     `json:"cache_n"`
		PrefilledTokens int     `json:"prompt_n"`
		ReadMS          float64 `json:"prompt_ms"`
		ReplyTokens     int     `json:"predicted_n"`
		ReplyMS         float64 `json:"predicted_ms"`
	}
}

// Generate is the pool's Generate, over the API, for what `shale run` asks: messages with pictures, an effort, a
// limit, a temperature and a seed. It emits thinking and answer. The result has the finish and the counts, but no text.
func (c Client) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	body, err := json.Marshal(newChatRequest(r))
	if err != nil {
		return engine.Result{}, err
	}
	reply, err := c.send(ctx, http.MethodPost, "/v1/chat/completions", bytes.NewReader(body))
	if err != nil {
		return engine.Result{}, err
	}
	defer reply.Body.Close()
	var result engine.Result
	lines := bufio.NewScanner(reply.Body)
	lines.Buffer(nil, mostBodyBytes)
	for lines.Scan() {
		var chunk chatChunk
		// A refusal is one line of plain JSON. Other lines part the events, or end them.
		if json.Unmarshal(bytes.TrimPrefix(lines.Bytes(), []byte("data: ")), &chunk) != nil {
			continue
		}
		if chunk.Error != nil {
			if chunk.Error.Code == "context_length_exceeded" {
				return result, fault.New(fault.TooLong, "%s", chunk.Error.Message)
			}
			return result, errors.New(chunk.Error.Message)
		}
		chunk.addTo(&result, emit)
	}
	if result.Finish == "" {
		return result, cmp.Or(ctx.Err(), fault.New(fault.Network, "The running Shale broke off its reply.").Fix("`shale status` says how it is."))
	}
	return result, nil
}

var effortWords = map[chat.Effort]string{
	chat.EffortOff: "none", chat.EffortLow: "low", chat.EffortMedium: "medium", chat.EffortHigh: "high", chat.EffortMax: "max",
}

func newChatRequest(r engine.Request) chatRequest {
	out := chatRequest{
		Model: r.Model, MaxTokens: r.MaxTokens, Temperature: r.Sampling.Temperature, Seed: r.Sampling.Seed, KeepPrompt: !r.Transient, Stream: true,
		Effort: effortWords[r.Effort],
	}
	for _, m := range r.Messages {
		message := chatMessage{Role: string(m.Role), Thinking: m.Thinking}
		for _, p := range m.Pictures {
			part := chatPart{Type: "image_url"}
			part.Image.URL = "data:application/octet-stream;base64," + base64.StdEncoding.EncodeToString(p.Data) // Shale goes by the bytes
			message.Content = append(message.Content, part)
		}
		message.Content = append(message.Content, chatPart{Type: "text", Text: m.Text})
		out.Messages = append(out.Messages, message)
	}
	return out
}

func (c chatChunk) addTo(result *engine.Result, emit func(engine.Event)) {
	for _, choice := range c.Choices {
		if text := choice.Delta.Thinking; text != "" {
			emit(engine.Event{Kind: engine.Thinking, Text: text})
		}
		if text := choice.Delta.Content; text != "" {
			emit(engine.Event{Kind: engine.Answer, Text: text})
		}
		result.Finish = cmp.Or(choice.Finish, result.Finish)
	}
	if t := c.Timings; t != nil {
		result.CachedTokens = t.CachedTokens
		result.PromptTokens = t.CachedTokens + t.PrefilledTokens
		result.PrefilledTokens = result.PromptTokens
		result.ReplyTokens = t.ReplyTokens
		result.PrefillTime = time.Duration(t.ReadMS * float64(time.Millisecond))
		result.ReplyTime = time.Duration(t.ReplyMS * float64(time.Millisecond))
	}
}
