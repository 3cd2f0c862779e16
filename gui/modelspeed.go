package gui

import (
	"context"
	"errors"
	"fmt"

	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/engine/chat"
	"shale/gui/look"
)

const (
	speedPrompt = "Write a long story about a lighthouse keeper." // prose, which drafts speed up least
	speedTokens = 128
)

// speedCard measures how fast the loaded model writes.
type speedCard struct {
	content *look.Box
	window  *Window
	text    *look.Box
	button  *look.Button
	model   string             // that the text is about
	stop    context.CancelFunc // nil unless it is measuring
}

func newSpeedCard(w *Window) *speedCard {
	c := &speedCard{window: w, text: look.Column(0)}
	c.button = look.NewButton(look.Outlined, "Measure speed", theme.MediaPlayIcon(), c.toggle)
	c.content = look.Row(16, look.Grow(c.text), c.button).Card().Pad(16, 10)
	return c
}

func (c *speedCard) say(title, hint string) { c.text.SetChildren(titled(title, hint)) }

func (c *speedCard) update(now snapshot) {
	look.SetVisible(c.content, now.loaded())
	model := ""
	if now.loaded() {
		model = now.Model.ID
	}
	if model != c.model {
		c.model = model
		c.invite()
	}
}

func (c *speedCard) invite() { c.say("How fast is it on this PC?", "") }

func (c *speedCard) toggle() {
	if c.stop != nil {
		c.stop()
		return
	}
	w, model := c.window, c.model
	ctx, stop := context.WithCancel(w.ctx)
	c.stop = stop
	c.say("Measuring…", "")
	c.button.Set("Stop", theme.MediaStopIcon())
	w.redraw()
	w.ask(func() func() {
		defer stop()
		result, err := w.backend.Generate(ctx, engine.Request{
			Model: model, Client: "speed test", Transient: true, Effort: chat.EffortOff, MinTokens: speedTokens, MaxTokens: speedTokens,
			Messages: []chat.Message{{Role: chat.User, Text: speedPrompt}},
		}, func(engine.Event) {})
		return func() {
			c.stop = nil
			c.button.Set("Measure speed", theme.MediaPlayIcon())
			switch {
			case model != c.model || errors.Is(err, context.Canceled):
				c.invite()
			case err != nil:
				c.say("The speed could not be measured", plainSentences(err))
			default:
				c.say(fmt.Sprintf("%.1f tokens a second", result.ReplyRate()), "Measured just now, on a reply of "+tokens(result.ReplyTokens)+". "+tokenHint)
			}
		}
	})
}
