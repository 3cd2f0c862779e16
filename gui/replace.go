package gui

import (
	"slices"
	"strings"
	"time"

	"shale/engine"
	"shale/gui/chats"
	"shale/internal/fault"
)

// replacement is an Answer again or an Edit whose reply has not ended. Until it has, the disk keeps the old turns.
type replacement struct {
	at    int          // the first turn that it replaces
	turns []chats.Turn // the whole chat before it
	edit  *chats.Edit  // nil if the message is unchanged
}

// put puts a turn in the place of those from a number on. A lone message without an answer is not worth keeping.
func (c *conversation) put(at int, turn chats.Turn) {
	c.change(func(now *chats.Chat) {
		if old := now.Turns[at:]; len(old) > 1 || len(old) == 1 && old[0].Reply.Answer != "" {
			c.replacing = &replacement{at: at, turns: now.Turns}
			if !sameMessage(turn, old[0]) {
				now.Edit = &chats.Edit{Turn: at, Prompt: turn.Prompt, Pictures: turn.Pictures}
				c.replacing.edit = now.Edit
			}
		}
		now.Turns = slices.Concat(now.Turns[:at], []chats.Turn{turn})
		now.Updated = time.Now()
	})
}

func sameMessage(a, b chats.Turn) bool {
	return a.Prompt == b.Prompt && slices.EqualFunc(a.Pictures, b.Pictures, func(x, y chats.Picture) bool { return x.SHA256 == y.SHA256 })
}

// accept lets a reply that has ended take the place of the old turns, if there are any and it has earned that: it is
// whole, or the user stopped it after some of its answer. It reports whether the reply stays.
func (c *conversation) accept(reply replyState, quitting bool) (stays bool) {
	earned := reply.err == nil
	if reply.finish == engine.FinishCancelled {
		earned = reply.answer != "" && !quitting
	}
	c.change(func(now *chats.Chat) {
		if c.replacing != nil && earned {
			if now.Edit == c.replacing.edit {
				now.Edit = nil
			}
			c.replacing = nil
		}
		stays = c.replacing == nil
	})
	return stays
}

// restore brings back the turns that a reply has failed to replace. The error is nil if the user stopped it.
func (p *chatPage) restore(c *conversation, err error) {
	var at int
	c.change(func(now *chats.Chat) {
		at, now.Turns = c.replacing.at, c.replacing.turns
		c.replacing = nil
	})
	c.reply = nil
	if err != nil {
		cause, remedy := fault.Explain(err)
		c.failure = &fault.Error{Kind: fault.Runtime, Cause: cause, Remedy: strings.TrimSpace(remedy + " The earlier messages are kept.")}
	}
	if p.opened[c.id] != nil {
		p.list.put(c.snapshot().Entry())
	}
	if p.chat == c {
		p.transcript.replace(at)
		p.resume()
	}
}

// resume shows what a failed replacement has left of itself: its error, and its edited message in the composer.
func (p *chatPage) resume() {
	c := p.chat
	if c.failure != nil {
		p.report(c.failure)
		c.failure = nil
	}
	edit := c.snapshot().Edit
	if edit != nil && edit.Turn >= 0 && edit.Turn < c.length() && p.editing == nil && !c.busy() {
		p.compose(edit.Turn, edit.Prompt, edit.Pictures)
	}
}

// dropEdit ends editing at the user's wish, so a stored edit does not come back.
func (p *chatPage) dropEdit() {
	c, stored := p.chat, false
	if p.editing != nil && !c.busy() {
		c.change(func(now *chats.Chat) { stored, now.Edit = now.Edit != nil, nil })
	}
	if stored {
		p.window.work(func() { p.save(c) })
	}
	p.cancelEdit()
}
