// Package chats stores the window's conversations: a JSON file for each, and their pictures by content. docs/chat.md
// describes the format.
package chats

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"strings"
	"time"

	"shale/internal/fault"
	"shale/internal/textfile"
)

// version is that of the files which this release writes, and the latest that it reads.
const version = 1

// maxTitleRunes bounds a title that is taken from a message.
const maxTitleRunes = 60

// Chat is a conversation.
type Chat struct {
	ID      string    `json:"-"` // the file's name without its ending
	Title   string    `json:"title,omitempty"`
	System  string    `json:"system,omitempty"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"` // when the last message was sent
	Turns   []Turn    `json:"turns"`
	Edit    *Edit     `json:"edit,omitempty"`
}

// Edit is a changed message that has been sent but not answered. The turns that it would replace stay until it is.
type Edit struct {
	Turn     int       `json:"turn"` // counted from 0
	Prompt   string    `json:"prompt"`
	Pictures []Picture `json:"pictures,omitempty"`
}

// Turn is a message of the user with the model's reply.
type Turn struct {
	Prompt   string    `json:"prompt"`
	Pictures []Picture `json:"pictures,omitempty"`
	Reply    Reply     `json:"reply"`
}

// Reply is what the model wrote, and how that ended.
type Reply struct {
	Thinking string `json:"thinking,omitempty"`
	Answer   string `json:"answer,omitempty"`
	Finish   string `json:"finish,omitempty"` // as the engine names it; empty if the reply never ended
	Cause    string `json:"cause,omitempty"`  // of a failure
	Remedy   string `json:"remedy,omitempty"`

	Model         string `json:"model,omitempty"`
	ContextTokens int    `json:"context_tokens,omitempty"`
	PromptTokens  int    `json:"prompt_tokens,omitempty"`
	ReplyTokens   int    `json:"reply_tokens,omitempty"`
	ReplyMillis   int64  `json:"reply_ms,omitempty"`
}

// New returns an empty chat with an id of its own.
func New(now time.Time) Chat {
	return Chat{ID: now.UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:8]), Created: now, Updated: now}
}

// Name is the title, or else the start of the first message.
func (c Chat) Name() string {
	name := c.Title
	if name == "" && len(c.Turns) > 0 {
		first := c.Turns[0]
		if name = excerpt(first.Prompt, maxTitleRunes); name == "" && len(first.Pictures) > 0 {
			name = first.Pictures[0].Name
		}
	}
	if name == "" {
		return "Untitled chat"
	}
	return name
}

// excerpt is the start of a text on one line.
func excerpt(text string, mostRunes int) string {
	var runes []rune
	for word := range strings.FieldsSeq(text) {
		if len(runes) > 0 {
			runes = append(runes, ' ')
		}
		if runes = append(runes, []rune(word)...); len(runes) > mostRunes {
			return strings.TrimSpace(string(runes[:mostRunes])) + "…"
		}
	}
	return string(runes)
}

type file struct {
	Version int `json:"version"`
	Chat
}

func encode(c Chat) ([]byte, error) {
	if c.Turns == nil {
		c.Turns = []Turn{}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(file{version, c})
	return out.Bytes(), err
}

// decode names the file by path in its errors.
func decode(path string, data []byte) (Chat, error) {
	var f file
	data = []byte(textfile.Decode(data))
	err := json.Unmarshal(data, &f)
	if err != nil { // a later version may have given any other field a new shape
		_ = json.Unmarshal(data, &struct{ Version *int }{&f.Version})
	}
	const remedy = "It is left as it is. Repair it in a text editor, or move it out of its folder."
	switch {
	case f.Version > version:
		return Chat{}, fault.New(fault.Unsupported, "The chat %s was saved by a later Shale (format %d).", path, f.Version).
			Fix("It is left as it is. Update Shale to open it.")
	case err != nil:
		return Chat{}, fault.New(fault.Damaged, "The chat %s is damaged: %w.", path, err).Fix(remedy)
	case f.Version < 1 || f.Turns == nil:
		return Chat{}, fault.New(fault.Damaged, "%s is not a chat: it lacks a version or turns.", path).Fix(remedy)
	}
	return f.Chat, nil
}
