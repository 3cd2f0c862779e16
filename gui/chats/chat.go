// Package chats stores the window's conversations: a JSON file for each, and their attachments by content.
// docs/chat.md describes the format.
package chats

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"shale/internal/fault"
	"shale/internal/textfile"
)

// version is that of the files which this release writes, and the latest that it reads.
const version = 2

// maxTitleRunes bounds a title that is taken from a message.
const maxTitleRunes = 60

// Chat is a conversation.
type Chat struct {
	ID      string    `json:"-"` // the file's name without its ending
	Title   string    `json:"title,omitempty"`
	System  string    `json:"system,omitempty"`
	Options Options   `json:"options,omitzero"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"` // when the last message was sent
	Turns   []Turn    `json:"turns"`
	LeftOut int       `json:"left_out,omitempty"` // how many of the first turns the model no longer gets
	Draft   Message   `json:"draft,omitzero"`
	Edit    *Edit     `json:"edit,omitempty"`
}

// Options say how a chat is answered. A zero value leaves the choice to the model.
type Options struct {
	Model       string   `json:"model,omitempty"`
	Effort      string   `json:"effort,omitempty"` // off, low, medium, high or max
	Temperature *float64 `json:"temperature,omitempty"`
	MaxTokens   int      `json:"max_tokens,omitempty"`
}

// Message is what the user says.
type Message struct {
	Prompt   string    `json:"prompt"`
	Pictures []Picture `json:"pictures,omitempty"`
	Files    []File    `json:"files,omitempty"`
}

// IsZero reports whether there is nothing to send or to keep.
func (m Message) IsZero() bool {
	return strings.TrimSpace(m.Prompt) == "" && len(m.Pictures)+len(m.Files) == 0
}

// Same reports whether a model gets the same of two messages.
func (m Message) Same(other Message) bool {
	return m.Prompt == other.Prompt &&
		slices.EqualFunc(m.Pictures, other.Pictures, func(a, b Picture) bool { return a.SHA256 == b.SHA256 }) &&
		slices.EqualFunc(m.Files, other.Files, func(a, b File) bool { return a.Key() == b.Key() })
}

// texts are the prompt and the names of the attachments.
func (m Message) texts() []string {
	texts := []string{m.Prompt}
	for _, picture := range m.Pictures {
		texts = append(texts, picture.Name)
	}
	for _, file := range m.Files {
		texts = append(texts, file.Name)
	}
	return texts
}

// Edit is an unsent change to a message.
type Edit struct {
	Turn int `json:"turn"` // counted from 0
	Message
}

// Turn is a message of the user with the model's reply.
type Turn struct {
	Message
	Reply Reply `json:"reply"`
	// Earlier and Later are the other versions of this turn, each with the turns that followed it.
	Earlier [][]Turn `json:"earlier,omitempty"`
	Later   [][]Turn `json:"later,omitempty"`
}

// Reply is what the model wrote, and how that ended.
type Reply struct {
	Thinking string `json:"thinking,omitempty"`
	Answer   string `json:"answer,omitempty"`
	Finish   string `json:"finish,omitempty"` // as the engine names it; empty if the reply never ended
	Cause    string `json:"cause,omitempty"`  // of a failure
	Remedy   string `json:"remedy,omitempty"`
	Full     bool   `json:"full,omitempty"` // the context had no room for it, or for the rest of it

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

// Empty reports whether the chat has no message, sent or not.
func (c Chat) Empty() bool { return len(c.Turns) == 0 && c.Draft.IsZero() }

// Name is the title, or else the start of the first message.
func (c Chat) Name() string {
	if c.Title != "" {
		return c.Title
	}
	first, label := c.Draft, "Draft: "
	if len(c.Turns) > 0 {
		first, label = c.Turns[0].Message, ""
	}
	for _, text := range first.texts() {
		if name := excerpt(text, maxTitleRunes); name != "" {
			return label + name
		}
	}
	return "Untitled chat"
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
	case hasEmptyVersion(f.Turns) || f.LeftOut < 0 || f.Edit != nil && f.Edit.Turn < 0:
		return Chat{}, fault.New(fault.Damaged, "The chat %s is damaged: it names a turn that it does not have.", path).Fix(remedy)
	case f.Version == 1:
		fromVersion1(&f.Chat)
	}
	return f.Chat, nil
}

// fromVersion1 marks the replies that a full context ended. Version 1 had no other limit on a reply, and stored the
// advice to use a flag with a prompt that was too long. All its fields have kept their meaning.
func fromVersion1(c *Chat) {
	for i := range c.Turns {
		r := &c.Turns[i].Reply
		r.Full = r.Finish == "length" || strings.HasPrefix(r.Cause, "The prompt is too long")
		if r.Full {
			r.Cause, r.Remedy = "", ""
		}
	}
}
