package gui

import (
	"slices"
	"sync"

	"shale/engine/chat"
	"shale/gui/chats"
)

// conversation is a chat that has been open in the window. Its reply goes on, and is saved, whatever the window shows.
type conversation struct {
	id    string
	store *chats.Store
	// These belong to Fyne's goroutine.
	reply     *reply // to the last turn, if that was asked since the chat was opened
	failure   error  // of a replacement, until the chat is shown
	ownSystem bool   // the system prompt no longer follows the settings

	mu        sync.Mutex // guards chat and replacing; never held across the disk
	chat      chats.Chat
	replacing *replacement

	saving  sync.Mutex // orders the writes, and guards deleted
	deleted bool
}

func newConversation(store *chats.Store, c chats.Chat) *conversation {
	return &conversation{id: c.ID, store: store, chat: c, ownSystem: len(c.Turns) > 0}
}

// change must replace a turn's pictures and not alter them, since snapshots share them.
func (c *conversation) change(f func(*chats.Chat)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f(&c.chat)
}

func (c *conversation) snapshot() (copied chats.Chat) {
	c.change(func(now *chats.Chat) { copied, copied.Turns = *now, slices.Clone(now.Turns) })
	return copied
}

// stored is the chat as the disk must have it.
func (c *conversation) stored() (copied chats.Chat) {
	c.change(func(now *chats.Chat) {
		copied = *now
		if c.replacing != nil {
			copied.Turns = c.replacing.turns
		}
		copied.Turns = slices.Clone(copied.Turns)
	})
	return copied
}

func (c *conversation) length() (turns int) {
	c.change(func(now *chats.Chat) { turns = len(now.Turns) })
	return turns
}

func (c *conversation) turn(i int) (t chats.Turn) {
	c.change(func(now *chats.Chat) { t = now.Turns[i] })
	return t
}

func (c *conversation) system() (prompt string) {
	c.change(func(now *chats.Chat) { prompt = now.System })
	return prompt
}

func (c *conversation) hasPictures() (has bool) {
	c.change(func(now *chats.Chat) {
		has = slices.ContainsFunc(now.Turns, func(t chats.Turn) bool { return len(t.Pictures) > 0 })
	})
	return has
}

func (c *conversation) busy() bool { return c.reply != nil && !c.reply.state().ended }

// replyTo is where the reply of a turn stands.
func (c *conversation) replyTo(i int) replyState {
	if c.reply != nil && i == c.length()-1 {
		return c.reply.state()
	}
	return storedState(c.turn(i).Reply)
}

// save writes the chat as it is now, so the order in which workers get here does not matter. A chat without messages
// is not stored.
func (c *conversation) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	saved := c.stored()
	if c.deleted || len(saved.Turns) == 0 {
		return nil
	}
	if err := c.store.Save(saved); err != nil {
		return err
	}
	c.change(func(now *chats.Chat) {
		for i := range min(len(now.Turns), len(saved.Turns)) {
			now.Turns[i].Pictures = withoutData(now.Turns[i].Pictures, saved.Turns[i].Pictures)
		}
	})
	return nil
}

// withoutData frees the memory of those pictures that are among the saved ones.
func withoutData(pictures, saved []chats.Picture) []chats.Picture {
	pictures = slices.Clone(pictures)
	for i, p := range pictures {
		if slices.ContainsFunc(saved, func(s chats.Picture) bool { return s.SHA256 == p.SHA256 }) {
			pictures[i].Data = nil
		}
	}
	return pictures
}

// retire returns once no save is under way, and lets none follow.
func (c *conversation) retire() {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.deleted = true
}

// messages is the request for a reply to the last turn. It leaves out the messages that got no answer, since templates
// want the roles to alternate, and for a model that is blind the pictures of earlier ones.
func (c *conversation) messages(blind bool) ([]chat.Message, error) {
	now := c.snapshot()
	var messages []chat.Message
	if now.System != "" {
		messages = append(messages, chat.Message{Role: chat.System, Text: now.System})
	}
	for i, t := range now.Turns {
		last := i == len(now.Turns)-1
		if !last && t.Reply.Answer == "" {
			continue
		}
		if blind && !last {
			t.Pictures = nil
		}
		asked := chat.Message{Role: chat.User, Text: t.Prompt}
		for _, picture := range t.Pictures {
			data, err := c.store.ReadPicture(picture)
			if err != nil {
				return nil, err
			}
			asked.Pictures = append(asked.Pictures, chat.Picture{Data: data})
		}
		if messages = append(messages, asked); !last {
			messages = append(messages, chat.Message{Role: chat.Assistant, Text: t.Reply.Answer, Thinking: t.Reply.Thinking})
		}
	}
	return messages, nil
}
