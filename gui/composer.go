package gui

import (
	"cmp"
	"fmt"
	"strings"

	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

// nearlyFull is the share of the context, in percent, at which its meter warns.
const nearlyFull = 85

// composer is where the user writes, with the message's pictures above and the conversation's size below.
type composer struct {
	content    *look.Box
	input      *input
	pictures   *attachments
	send, stop *look.Button
	system     *look.Button
	context    *look.Box
	fill       *look.Meter
	fillText   *look.Label

	editing, blind         *look.Box
	editingText, blindText *prose.View
}

func newComposer(p *chatPage) *composer {
	c := &composer{
		input:       newInput(p.window, "Message the model", 1, 7),
		pictures:    newAttachments(p),
		send:        look.NewButton(look.Primary, "Send", theme.MoveUpIcon(), p.send),
		stop:        look.NewButton(look.Outlined, "Stop", theme.MediaStopIcon(), p.stop),
		system:      look.NewSmallButton("System prompt", nil, p.chooseSystemPrompt),
		fill:        look.NewMeter(),
		fillText:    look.NewLabel("", look.Small()),
		editingText: prose.NewPlain("", look.Style{Size: 13}),
		blindText:   prose.NewPlain("", look.Style{Size: 13}),
	}
	c.editing = look.Row(8, look.NewIcon(theme.DocumentCreateIcon(), theme.ColorNamePrimary, 16), look.Grow(c.editingText),
		look.NewSmallButton("Cancel", nil, p.dropEdit)).Pad(10, 6).Paint(look.PrimaryTint, "", 8)
	c.blind = look.Row(8, look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 16), look.Grow(c.blindText),
		look.NewButton(look.Outlined, "Models", nil, p.pickModel).Inset(10, 5)).Pad(10, 6).Paint(look.WarningTint, "", 8)
	c.context = look.Row(8, look.Column(0, c.fill).Wide(44), c.fillText)
	attach := look.NewSmallButton("Picture", theme.MediaPhotoIcon(), c.pictures.pick)
	tools := look.Row(2, attach, c.system, look.Spacer(), c.context).Pad(2, 0)
	c.content = look.Column(4, c.editing, c.blind, c.pictures.content, c.input, look.Row(10, look.Grow(tools), c.stop, c.send))
	c.input.frame(c.content.Card().Pad(8, 8), 12)
	c.input.onEnter = p.send
	c.input.OnChanged = func(string) { p.window.requestFrame() }
	return c
}

// blind reports that the model takes no pictures. Without a model, that is not known.
func blind(stats engine.Stats) bool {
	return (stats.State == engine.Ready || stats.State == engine.Working) && !stats.Vision.Enabled
}

// sendable reports whether there is a message that the model can take.
func (c *composer) sendable(stats engine.Stats) bool {
	if len(c.pictures.items) > 0 {
		return !blind(stats)
	}
	return strings.TrimSpace(c.input.Text) != ""
}

func (c *composer) update(stats engine.Stats, chat *conversation) {
	look.SetVisible(c.stop, chat.busy())
	look.SetVisible(c.send, !c.stop.Visible())
	if c.sendable(stats) {
		c.send.Enable()
	} else {
		c.send.Disable()
	}
	if chat.system() == "" {
		c.system.SetKind(look.Quiet)
	} else {
		c.system.SetKind(look.Selected)
	}

	var warning string
	switch {
	case !blind(stats):
	case len(c.pictures.items) > 0:
		warning = cmp.Or(stats.Vision.Why, "This model cannot see pictures. Load one that can, such as starter-vision.")
	case chat.hasPictures():
		warning = "This model cannot see the pictures in this chat, so it gets only the text."
	}
	c.blindText.SetText(warning)
	look.SetVisible(c.blind, warning != "")
	c.updateContext(chat)
}

// updateContext shows the size of the latest request that was accepted.
func (c *composer) updateContext(chat *conversation) {
	var usage engine.Usage
	for i := chat.length() - 1; i >= 0 && usage.ContextTokens == 0; i-- {
		usage = chat.replyTo(i).usage
	}
	look.SetVisible(c.context, usage.ContextTokens > 0)
	used, color := usage.PromptTokens+usage.ReplyTokens, theme.ColorNamePrimary
	if used*100 >= usage.ContextTokens*nearlyFull {
		color = theme.ColorNameWarning
	}
	c.fill.Set(int64(used), int64(usage.ContextTokens), color)
	c.fillText.SetText(fmt.Sprintf("%s of %s", units.Count(used), tokens(usage.ContextTokens)))
}

// showEditing says what sending will replace, or nothing if turns is 0.
func (c *composer) showEditing(turns int) {
	look.SetVisible(c.editing, turns > 0)
	text := "Sending replaces your message and its reply."
	if turns > 1 {
		text = fmt.Sprintf("Sending replaces your message and the %d messages after it.", 2*turns-1)
	}
	c.editingText.SetText(text)
}
