package gui

import (
	"cmp"
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine/chat"
	"shale/gui/chats"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

// nearlyFull is the share of the context, in percent, at which its meter warns.
const nearlyFull = 85

// composer is where the user writes, with the message's attachments above and the conversation's size below.
type composer struct {
	page              *chatPage
	content           *look.Box
	input             *input
	attached          *look.Box
	send, stop        *look.Button
	thinking, options *look.Button
	context           *look.Box
	fill              *look.Meter
	fillText          *look.Label

	editing, blind         *look.Box
	editingText, blindText *prose.View
}

func newComposer(p *chatPage) *composer {
	c := &composer{
		page:        p,
		input:       newInput(p.window, "Message the model", 1, 7),
		attached:    look.Wrap(8, 6).Pad(6, 4),
		send:        look.NewButton(look.Primary, "Send", theme.MoveUpIcon(), p.send),
		stop:        look.NewButton(look.Outlined, "Stop", theme.MediaStopIcon(), p.stop),
		thinking:    look.NewSmallButton("Thinking", nil, p.chooseEffort),
		options:     look.NewSmallButton("Options", theme.SettingsIcon(), p.chooseOptions),
		fill:        look.NewMeter(),
		fillText:    look.NewLabel("", look.Small()),
		editingText: prose.NewPlain("Sending starts a new version from here. Arrows lead back to the old one.", look.Style{Size: 13}),
		blindText:   prose.NewPlain("", look.Style{Size: 13}),
	}
	c.editing = look.Row(8, look.NewIcon(theme.DocumentCreateIcon(), theme.ColorNamePrimary, 16), look.Grow(c.editingText),
		look.NewSmallButton("Cancel", nil, p.cancelEdit)).Pad(10, 6).Paint(look.PrimaryTint, "", 8)
	c.blind = look.Row(8, look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 16), look.Grow(c.blindText),
		look.NewButton(look.Outlined, "Choose a model", nil, p.chooseModel).Inset(10, 5)).Pad(10, 6).Paint(look.WarningTint, "", 8)
	c.context = look.Row(8, look.Column(0, c.fill).Wide(44), c.fillText).Pad(6, 0)
	attach := look.NewSmallButton("Attach", theme.MailAttachmentIcon(), p.pickAttachment)
	tools := look.Wrap(6, 0, look.Row(2, attach, c.options, c.thinking), c.context).Pad(2, 0)
	c.content = look.Column(4, c.editing, c.blind, c.attached, c.input, look.Row(10, look.Grow(tools), c.stop, c.send))
	c.input.frame(c.content.Card().Pad(8, 8), 12)
	c.input.onEnter = p.send
	c.input.OnChanged = p.typed
	return c
}

func (c *composer) showAttachments(items []*attachment) {
	var views []fyne.CanvasObject
	for _, item := range items {
		views = append(views, item.view)
	}
	c.attached.SetChildren(views...)
	look.SetVisible(c.attached, len(items) > 0)
}

func (c *composer) update(now snapshot) {
	p, current := c.page, c.page.chat
	d, o := current.writing(), current.options()
	look.SetVisible(c.stop, current.answering())
	look.SetVisible(c.send, !c.stop.Visible())
	setEnabled(c.send, d.reading() || p.sendable(d))
	look.SetVisible(c.editing, current.edit != nil)

	c.options.SetKind(kindIf(current.system() != "" || o.Temperature != nil || o.MaxTokens > 0))
	look.SetVisible(c.thinking, len(p.efforts()) > 0)
	c.thinking.Set("Thinking: "+effortCaption(effortOf(o), p.efforts()), theme.MenuDropDownIcon())
	c.thinking.SetKind(kindIf(effortOf(o) != chat.EffortDefault))

	for _, item := range d.items {
		if item.file != nil {
			item.chip.show(*item.file, p.counter.file(*item.file))
		}
	}
	m := d.message()
	warning := c.pictureWarning(now, m)
	c.blindText.SetText(warning)
	look.SetVisible(c.blind, warning != "" && !p.problem.content.Visible())
	c.updateContext(m)
}

func kindIf(selected bool) look.Kind {
	if selected {
		return look.Selected
	}
	return look.Quiet
}

// pictureWarning says which pictures the model will not get, or nothing.
func (c *composer) pictureWarning(now snapshot, m chats.Message) string {
	blind := c.page.blind()
	if blind && len(m.Pictures) > 0 {
		return cmp.Or(now.Vision.Why, "This model cannot see pictures. Choose one that can.")
	}
	for _, f := range m.Files {
		switch {
		case blind && f.IsScan():
			return f.Name + " is a scan: its pages are pictures, which this model cannot see. Choose one that can."
		case blind && f.Scanned > 0:
			return fmt.Sprintf("%s has %s without text, which this model cannot see. It gets the rest.", f.Name, units.Counted(f.Scanned, "page"))
		case f.Scanned > len(f.Scans):
			return fmt.Sprintf("%s has %s without text. The model sees the first %d.", f.Name, units.Counted(f.Scanned, "page"), len(f.Scans))
		}
	}
	if blind && c.page.chat.hasPictures() {
		return "This model cannot see the pictures in this chat, so it gets only the text."
	}
	return ""
}

// updateContext shows the size of the next prompt, in the context of the model that will get it.
func (c *composer) updateContext(unsent chats.Message) {
	p, current := c.page, c.page.chat
	size := p.info().ContextTokens
	used := p.counter.unsent(unsent)
	if !current.answering() {
		used = used.plus(p.counter.history(current))
	} else if usage := current.reply.state().usage; usage.ContextTokens > 0 {
		size = usage.ContextTokens
		used.tokens += usage.PromptTokens + usage.ReplyTokens
	} else {
		used.pending = true
	}
	look.SetVisible(c.context, size > 0 && !current.empty() && (!used.pending || c.context.Visible()))
	if used.pending { // a guess between two counts would only flicker
		return
	}
	color := look.Context
	if used.tokens >= size {
		color = theme.ColorNameError
	} else if used.tokens*100 >= size*nearlyFull {
		color = theme.ColorNameWarning
	}
	c.fill.Set(int64(used.tokens), int64(size), color)
	text := fmt.Sprintf("%s of %s", units.Count(used.tokens), tokens(size))
	if used.guessed {
		text = "about " + text
	}
	c.fillText.SetText(text)
}
