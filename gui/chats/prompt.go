package chats

import (
	"strings"

	"shale/engine/chat"
	"shale/engine/document"
)

// Prompt is what the model gets of a chat, in the reply to a message that follows so many of its turns. It leaves out
// the messages that got no answer, since templates want the roles to alternate, and for a model that is blind the
// pictures of all but the last.
func (s *Store) Prompt(c Chat, turns int, last Message, blind bool) ([]chat.Message, error) {
	var messages []chat.Message
	if c.System != "" {
		messages = append(messages, chat.Message{Role: chat.System, Text: c.System})
	}
	for _, t := range c.Turns[min(c.LeftOut, turns):turns] {
		if t.Reply.Answer == "" {
			continue
		}
		if blind {
			t.Pictures = nil
		}
		asked, err := s.Compose(t.Message, blind)
		if err != nil {
			return nil, err
		}
		messages = append(messages, asked, chat.Message{Role: chat.Assistant, Text: t.Reply.Answer, Thinking: t.Reply.Thinking})
	}
	asked, err := s.Compose(last, blind && !last.NeedsVision())
	return append(messages, asked), err
}

// NeedsVision reports whether a model that is blind would get nothing of one of the message's attachments.
func (m Message) NeedsVision() bool {
	for _, f := range m.Files {
		if f.IsScan() {
			return true
		}
	}
	return len(m.Pictures) > 0
}

// Compose writes a message out: its pictures, its files, and last what was typed. A paste is as if it had been typed.
func (s *Store) Compose(m Message, withoutScans bool) (chat.Message, error) {
	out := chat.Message{Role: chat.User}
	var text strings.Builder
	addPictures := func(pictures []Picture) error {
		for _, picture := range pictures {
			data, err := s.ReadPicture(picture)
			if err != nil {
				return err
			}
			out.Pictures = append(out.Pictures, chat.Picture{At: text.Len(), Data: data})
		}
		return nil
	}
	addText := func(part string) {
		if text.Len() > 0 && part != "" {
			text.WriteString("\n\n")
		}
		text.WriteString(part)
	}
	if err := addPictures(m.Pictures); err != nil {
		return out, err
	}
	for _, file := range m.Files {
		content, err := s.ReadFile(file)
		if err != nil {
			return out, err
		}
		if !file.Pasted {
			content = document.Quote(file.Name, content)
		}
		addText(content)
		if withoutScans {
			continue
		}
		if err := addPictures(file.Scans); err != nil {
			return out, err
		}
	}
	addText(m.Prompt)
	out.Text = text.String()
	return out, nil
}
