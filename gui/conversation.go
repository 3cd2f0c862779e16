package gui

import (
	"slices"
	"sync"
	"sync/atomic"

	"shale/gui/chats"
)

// conversation is a chat that has been open in the window. Its reply goes on, and is saved, whatever the window shows.
type conversation struct {
	id    string
	store *chats.Store
	// These belong to Fyne's goroutine.
	reply     *reply // to the last turn, if that was asked since the chat was opened
	failure   error  // of a reply that was withdrawn, until the chat is shown
	ownSystem bool   // the system prompt no longer follows the settings
	preparing bool   // room is being made for a reply
	dropped   bool   // the user has deleted it
	draft     *draft // nil until the chat is first shown
	edit      *draft // nil unless a sent message is being changed; it stands in front of the draft
	editTurn  int

	mu       sync.Mutex // guards chat and revision; never held across the disk
	chat     chats.Chat
	revision int // counts the changes, but for those of what is unsent

	saveDue atomic.Bool // a worker is waiting to save what is unsent
	saving  sync.Mutex  // orders the writes, and guards the rest
	onDisk  bool
	deleted bool
}

func newConversation(store *chats.Store, c chats.Chat) *conversation {
	return &conversation{id: c.ID, store: store, chat: c, ownSystem: len(c.Turns) > 0, onDisk: !c.Empty()}
}

// change may alter the chat's turns, but must replace any slice within one, since snapshots share those.
func (c *conversation) change(f func(*chats.Chat)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f(&c.chat)
	c.revision++
}

// read takes something from a conversation's chat.
func read[T any](c *conversation, take func(*chats.Chat) T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return take(&c.chat)
}

func (c *conversation) snapshot() chats.Chat {
	return read(c, func(now *chats.Chat) chats.Chat {
		copied := *now
		copied.Turns = slices.Clone(now.Turns)
		return copied
	})
}

func (c *conversation) entry() chats.Entry { return read(c, (*chats.Chat).Entry) }
func (c *conversation) empty() bool        { return read(c, (*chats.Chat).Empty) }

func (c *conversation) length() int {
	return read(c, func(now *chats.Chat) int { return len(now.Turns) })
}

func (c *conversation) turn(i int) chats.Turn {
	return read(c, func(now *chats.Chat) chats.Turn { return now.Turns[i] })
}

func (c *conversation) system() string {
	return read(c, func(now *chats.Chat) string { return now.System })
}

func (c *conversation) options() chats.Options {
	return read(c, func(now *chats.Chat) chats.Options { return now.Options })
}

func (c *conversation) hasPictures() bool {
	return read(c, func(now *chats.Chat) bool {
		return slices.ContainsFunc(now.Turns, func(t chats.Turn) bool { return t.NeedsVision() })
	})
}

// answering reports whether a reply is under way.
func (c *conversation) answering() bool { return c.reply != nil && !c.reply.state().ended }

// busy reports whether the turns must stay as they are.
func (c *conversation) busy() bool { return c.preparing || c.answering() }

// replyTo is where the reply of a turn stands.
func (c *conversation) replyTo(i int) replyState {
	if c.reply != nil && i == c.length()-1 {
		return c.reply.state()
	}
	return storedState(c.turn(i).Reply)
}

// save writes the chat as it is now, so the order in which workers get here does not matter. An empty chat is not stored.
func (c *conversation) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	now := c.snapshot()
	switch {
	case c.deleted, now.Empty() && !c.onDisk:
		return nil
	case now.Empty():
		err := c.store.Delete(c.id)
		c.onDisk = err != nil
		return err
	}
	c.onDisk = true
	return c.store.Save(now)
}

// retire returns once no save is under way, and lets none follow.
func (c *conversation) retire() {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.deleted = true
}
