package anthropic

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"shale/app/api/internal/wire"
	"shale/engine/chat"
)

// billingLine begins a line of Claude Code's system prompt that changes from one conversation or request to the next,
// and would void the prompt cache.
const billingLine = "x-anthropic-billing-header:"

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
}

// content is a list of parts, or a string that stands for one text part.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	return wire.ListOrText(data, (*[]part)(c), func(text string) part { return part{Type: "text", Text: &text} })
}

// part has the fields of every type of content block.
type part struct {
	Type      string   `json:"type"`
	Text      *string  `json:"text"`
	Thinking  string   `json:"thinking"`
	ID        string   `json:"id"`
	Name      string   `json:"name"`
	Input     wire.Raw `json:"input"`
	ToolUseID string   `json:"tool_use_id"`
	IsError   bool     `json:"is_error"`
	ToolName  string   `json:"tool_name"`
	Title     string   `json:"title"`
	Source    source   `json:"source"`
	Content   wire.Raw `json:"content"` // its shape depends on the type
}

// source is where an image or a document is, or as a string, where a search result is from.
type source struct {
	Type    string   `json:"type"`
	Data    string   `json:"data"`
	URL     string   `json:"url"`
	Content wire.Raw `json:"content"`
}

func (s *source) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &s.URL)
	}
	type fields source
	return json.Unmarshal(data, (*fields)(s))
}

func translateMessages(system content, messages []message) (out []chat.Message, err error) {
	if len(messages) == 0 {
		return nil, wire.Invalid("messages", "The request has no messages. Send at least one.")
	}
	if out, err = system.asSystem("system"); err != nil {
		return nil, err
	}
	for i, m := range messages {
		var turns []chat.Message
		switch field := fmt.Sprintf("messages[%d].content", i); {
		case m.Content == nil && m.Role != "assistant":
			err = wire.Invalid(field, "messages[%d] has no content. Send its text as content.", i)
		case m.Role == "system":
			turns, err = m.Content.asSystem(field)
		case m.Role == "user":
			turns, err = m.Content.asUser(field, !slices.ContainsFunc(messages[i+1:], func(m message) bool { return m.Role != "system" }))
		case m.Role == "assistant":
			turns, err = m.Content.asAssistant(field)
		default:
			err = wire.Invalid(fmt.Sprintf("messages[%d].role", i), "messages[%d] has the role %.40q. Use user, assistant or system.", i, m.Role)
		}
		if err != nil {
			return nil, err
		}
		out = append(out, turns...)
	}
	return out, nil
}

// asSystem returns no message for an empty text.
func (c content) asSystem(field string) ([]chat.Message, error) {
	var all wire.Content
	for i, p := range c {
		if p.Text != nil {
			if p.Text = new(withoutBilling(*p.Text)); *p.Text == "" {
				continue
			}
		}
		if err := p.addTo(&all, at(field, i), true); err != nil {
			return nil, err
		}
	}
	if all.Empty() {
		return nil, nil
	}
	return []chat.Message{all.Message(chat.System)}, nil
}

func withoutBilling(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(line, billingLine) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// asUser gives each tool result a message of its own. They come first, since templates want them next to the calls.
func (c content) asUser(field string, last bool) (out []chat.Message, err error) {
	own := wire.Content{Fresh: last && !slices.ContainsFunc(c, func(p part) bool { return p.Type == "tool_result" })}
	for i, p := range c {
		if p.Type != "tool_result" {
			if err := p.addTo(&own, at(field, i), true); err != nil {
				return nil, err
			}
			continue
		}
		var result wire.Content
		if p.IsError && !strings.Contains(strings.ToLower(string(p.Content)), "error") {
			result.AddText("Error:") // no template has a place for the flag
		}
		if err := addInner(&result, at(field, i)+".content", p.Content, true); err != nil {
			return nil, err
		}
		m := result.Message(chat.ToolResult)
		m.CallID = p.ToolUseID
		out = append(out, m)
	}
	if !own.Empty() || len(out) == 0 {
		out = append(out, own.Message(chat.User))
	}
	return out, nil
}

func (c content) asAssistant(field string) ([]chat.Message, error) {
	var (
		said     wire.Content
		thoughts []string
		calls    []chat.Call
	)
	for i, p := range c {
		switch p.Type {
		case "text":
			if err := said.AddTextPart(at(field, i), p.Text); err != nil {
				return nil, err
			}
		case "thinking":
			thoughts = append(thoughts, p.Thinking)
		case "tool_use":
			calls = append(calls, chat.Call{ID: p.ID, Name: p.Name, Arguments: p.Input.Text()})
		}
		// The other types are the work of Anthropic's servers, in a conversation that began there.
	}
	m := said.Message(chat.Assistant)
	m.Thinking, m.Calls = strings.Join(thoughts, "\n"), calls
	return []chat.Message{m}, nil
}

// addTo appends a text or an attachment. Only where nested is true may that have parts of its own.
func (p part) addTo(c *wire.Content, field string, nested bool) error {
	switch {
	case p.Type == "text":
		return c.AddTextPart(field, p.Text)
	case p.Type == "image" && p.Source.Type == "base64":
		return c.AddPicture(field, p.Source.Data)
	case p.Type == "image":
		return c.AddPictureURL(field, p.Source.URL)
	case p.Type == "tool_reference":
		c.AddText("The tool " + p.ToolName + " can be called now.")
	case p.Type == "document" && p.Source.Type == "text":
		addHeading(c, p.Title)
		c.AddText(p.Source.Data)
	case p.Type == "document" && p.Source.Type == "content" && nested:
		addHeading(c, p.Title)
		return addInner(c, field+".source.content", p.Source.Content, false)
	case p.Type == "document" && p.Source.Type != "content":
		return c.AddFile(field, p.Title, p.Source.Data)
	case p.Type == "search_result" && nested:
		addHeading(c, strings.TrimSpace(p.Title+" "+p.Source.URL))
		return addInner(c, field+".content", p.Content, false)
	default:
		return c.AddUnknown(field, p.Type)
	}
	return nil
}

func addHeading(c *wire.Content, title string) {
	if title != "" {
		c.AddText(title)
	}
}

func addInner(c *wire.Content, field string, raw wire.Raw, nested bool) error {
	var parts content
	if len(raw) > 0 && json.Unmarshal(raw, &parts) != nil {
		return wire.Invalid(field, "%s cannot be read. Send a string, or a list of content blocks.", field)
	}
	for i, p := range parts {
		if err := p.addTo(c, at(field, i), nested); err != nil {
			return err
		}
	}
	return nil
}

func at(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
