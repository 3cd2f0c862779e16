package gui

import (
	"slices"
	"time"

	"shale/gui/chats"
)

// draftInterval is how much typing a crash can take.
const draftInterval = 2 * time.Second

// draft is a message that is being written. It belongs to its conversation, also while its files are being read.
type draft struct {
	chat    *conversation
	text    string
	items   []*attachment
	pasting int // reads of the clipboard that are under way
	// onReady is called once when nothing is being read any more, unless a file is refused. It may be nil.
	onReady func()
}

// newDraft takes a long text for a paste, since the input would be slow with it.
func (p *chatPage) newDraft(c *conversation, m chats.Message) *draft {
	d := &draft{chat: c, text: m.Prompt}
	for _, picture := range m.Pictures {
		item := &attachment{picture: &picture}
		p.transcript.previews.fill(p.showPicture(d, item), picture, func() {})
		d.items = append(d.items, item)
	}
	if slowToEdit(m.Prompt, 3*mostParagraphBytes) { // what was typed has more leeway than a paste
		d.text, m.Files = "", append(slices.Clone(m.Files), pastedFile(m.Prompt))
	}
	for _, file := range m.Files {
		item := &attachment{file: &file}
		p.showFile(d, item, file.Name)
		d.items = append(d.items, item)
	}
	return d
}

// message leaves out what is still being read.
func (d *draft) message() chats.Message {
	m := chats.Message{Prompt: d.text}
	for _, item := range d.items {
		if item.picture != nil {
			m.Pictures = append(m.Pictures, *item.picture)
		}
		if item.file != nil {
			m.Files = append(m.Files, *item.file)
		}
	}
	return m
}

func (d *draft) reading() bool {
	return d.pasting > 0 || slices.ContainsFunc(d.items, func(item *attachment) bool { return item.picture == nil && item.file == nil })
}

func (d *draft) settle() {
	if ready := d.onReady; ready != nil && !d.reading() {
		d.onReady = nil
		ready()
	}
}

// writing is the draft that the composer holds.
func (c *conversation) writing() *draft {
	if c.edit != nil {
		return c.edit
	}
	return c.draft
}

// nextTurn is where the message that is being written will go. Another version may have fewer turns than an edit knew.
func (c *conversation) nextTurn() int {
	if c.edit != nil {
		return min(c.editTurn, c.length())
	}
	return c.length()
}

// putUnsent writes the draft and the edit into a chat.
func (c *conversation) putUnsent(into *chats.Chat) {
	if c.draft == nil {
		return
	}
	into.Draft, into.Edit = c.draft.message(), nil
	if c.edit != nil {
		into.Edit = &chats.Edit{Turn: c.editTurn, Message: c.edit.message()}
	}
}

// restoreUnsent gives a chat that is shown for the first time its draft and its edit.
func (p *chatPage) restoreUnsent(c *conversation) {
	if c.draft != nil {
		return
	}
	stored := c.snapshot()
	c.draft = p.newDraft(c, stored.Draft)
	if stored.Edit != nil {
		c.edit, c.editTurn = p.newDraft(c, stored.Edit.Message), stored.Edit.Turn
	}
}

// keepUnsent follows every change to a draft. It saves a moment later, or when Shale quits.
func (p *chatPage) keepUnsent(c *conversation) {
	c.mu.Lock()
	c.putUnsent(&c.chat)
	c.mu.Unlock()
	p.window.requestFrame()
	if c.saveDue.Swap(true) {
		return
	}
	p.window.work(func() {
		p.window.await(time.After(draftInterval))
		c.saveDue.Store(false)
		p.save(c)
	})
}

// typed hears of each change to the input.
func (p *chatPage) typed(text string) {
	if d := p.chat.writing(); d.text != text {
		d.text = text
		p.keepUnsent(p.chat)
	}
}

// showDraft fills the composer with what is being written in the current chat.
func (p *chatPage) showDraft() {
	d := p.chat.writing()
	p.composer.input.fill(d.text)
	p.composer.showAttachments(d.items)
	p.window.requestFrame()
}

// edit brings a sent message back to the composer. The turns do not change until it is sent.
func (p *chatPage) edit(i int) {
	if i < 0 {
		return
	}
	c := p.chat
	c.writing().onReady = nil
	c.edit, c.editTurn = p.newDraft(c, c.turn(i).Message), i
	p.showDraft()
	p.window.redraw()
	p.window.focus()
}

func (p *chatPage) cancelEdit() {
	if c := p.chat; c.edit != nil {
		c.edit.onReady, c.edit = nil, nil
		p.keepUnsent(c)
		p.showDraft()
	}
}
