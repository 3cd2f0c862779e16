package gui

import (
	"errors"
	"maps"
	"slices"
	"time"

	"shale/gui/chats"
)

func (p *chatPage) askToDelete() {
	c := p.chat
	now := c.snapshot()
	const text = "Its messages will be removed from this computer, with all their versions and attachments, its draft, " +
		"and what the model has cached of them. That cannot be undone."
	p.window.confirm("Delete “"+now.Name()+"”?", text, "Delete", func() {
		p.drop(c)
		p.list.remove(c.id)
		p.show(newConversation(p.store, chats.New(time.Now())))
		p.window.ask(func() func() {
			// The cache goes first: while the chat is still listed, its deletion can be tried again.
			err := p.window.backend.Forget(c.id)
			if err != nil {
				p.save(c)
			}
			c.retire() // a chat that stays is opened anew, from the disk
			if err == nil {
				err = p.store.Delete(c.id)
			}
			return func() {
				p.report(err)
				p.list.find()
			}
		})
	})
}

// deleteAll removes every chat, and the whole prompt cache. It calls done on Fyne's goroutine.
func (p *chatPage) deleteAll(done func(error)) {
	opened := append(slices.Collect(maps.Values(p.opened)), p.chat)
	for _, c := range opened {
		p.drop(c)
	}
	p.list.entries = nil
	p.switchTo(newConversation(p.store, chats.New(time.Now())))
	p.window.ask(func() func() {
		for _, c := range opened {
			c.retire()
		}
		err := errors.Join(p.store.DeleteAll(), p.window.backend.ClearPrompts())
		return func() {
			p.list.find()
			done(err)
		}
	})
}

// drop ends a chat's reply, and takes the chat and its attachments out of the window's memory.
func (p *chatPage) drop(c *conversation) {
	if c.reply != nil {
		c.reply.cancel()
	}
	c.dropped = true
	delete(p.opened, c.id)
	p.counter.forget()
	clear(p.transcript.previews.known)
}
