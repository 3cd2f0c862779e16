package gui

import (
	"strings"
	"time"

	"shale/gui/chats"
	"shale/internal/fault"
)

// send asks what is in the composer. While a reply runs, it stays there.
func (p *chatPage) send() {
	c, d := p.chat, p.chat.writing()
	if d.reading() {
		d.onReady = p.send
		return
	}
	if c.busy() || !p.sendable(d) {
		return
	}
	at := c.nextTurn()
	if c.edit != nil {
		c.edit = nil
	} else {
		c.draft = &draft{chat: c}
	}
	p.ask(c, at, d.message())
	p.showDraft()
}

// sendable reports whether there is a message that the model can take.
func (p *chatPage) sendable(d *draft) bool {
	m := d.message()
	return !m.IsZero() && (!m.NeedsVision() || !p.blind())
}

// ask puts a message after so many turns, and has it answered. What stood there stays, as another version.
func (p *chatPage) ask(c *conversation, at int, m chats.Message) {
	if c.busy() {
		return
	}
	before := -1
	c.change(func(now *chats.Chat) {
		if at < len(now.Turns) {
			before = len(now.Turns[at].Earlier)
		}
		now.Ask(at, m)
		now.Updated = time.Now()
		c.putUnsent(now)
	})
	p.answer(c, replyState{}, before)
}

// answerAgain asks for another version of a turn's reply.
func (p *chatPage) answerAgain(c *conversation, i int) {
	if i >= 0 {
		p.ask(c, i, c.turn(i).Message)
	}
}

// goOn continues the last reply, or begins it anew if it has no answer to continue.
func (p *chatPage) goOn(c *conversation) {
	last := c.length() - 1
	switch begun := c.replyTo(last); {
	case c.busy():
	case begun.answer == "":
		p.answerAgain(c, last)
	default:
		p.answer(c, replyState{thinking: begun.thinking, answer: begun.answer, usage: begun.usage}, -1)
	}
}

// answer has the last turn answered. If nothing comes of that, the version before comes back, unless it is -1.
func (p *chatPage) answer(c *conversation, begun replyState, before int) {
	p.opened[c.id], c.ownSystem = c, true
	c.reply = p.generate(c, begun, before)
	p.list.put(c.entry())
	if p.chat != c {
		return
	}
	p.wanted, p.seenLoad = "", p.modelOf(c).stats.Loaded()
	p.report(nil)
	p.transcript.replace(c.length() - 1)
	p.transcript.feed.Follow()
	p.window.redraw()
	p.window.focus()
}

// withdraw brings back the version that a reply has failed to follow. The error is nil if the user stopped it.
func (p *chatPage) withdraw(c *conversation, before int, err error) {
	at, withdrawn := c.length()-1, false
	c.change(func(now *chats.Chat) { withdrawn = now.Withdraw(before) })
	if !withdrawn {
		return
	}
	c.reply = nil
	if err != nil {
		cause, remedy := fault.Explain(err)
		remedy = strings.TrimSpace(remedy + " The earlier answer is kept.")
		c.failure = &fault.Error{Kind: fault.Runtime, Cause: cause, Remedy: remedy, Setting: settingOf(err)}
	}
	p.window.work(func() { p.save(c) })
	if p.chat == c {
		p.transcript.replace(at)
		p.showFailure()
	}
}

func (p *chatPage) showFailure() {
	if c := p.chat; c.failure != nil {
		p.report(c.failure)
		c.failure = nil
	}
}

// showVersion goes on from a turn's place with another of its versions.
func (p *chatPage) showVersion(at, version int) {
	c := p.chat
	if c.busy() {
		return
	}
	c.reply = nil
	c.change(func(now *chats.Chat) { now.Show(at, version) })
	p.list.put(c.entry())
	p.window.work(func() { p.save(c) })
	p.transcript.replaceInPlace(at)
	p.window.redraw()
}
