package gui

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"strconv"

	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/chats"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/fault"
	"shale/internal/units"
)

// keptShare is how much of the context, in percent, stays filled when old turns are left out. The rest lasts for some
// turns, during which the prompt cache holds.
const keptShare = 60

// fullCard ends a turn for which the context had no room, and offers the ways on.
type fullCard struct {
	content           *look.Box
	text              *prose.View
	leaveOut, enlarge *look.Button
}

func newFullCard(onLeaveOut, onEnlarge, onEdit func()) *fullCard {
	c := &fullCard{
		text:     prose.NewPlain("", look.Style{Size: 13}),
		leaveOut: look.NewButton(look.Outlined, "Leave out the oldest messages", nil, onLeaveOut),
		enlarge:  look.NewButton(look.Outlined, "Enlarge", nil, onEnlarge),
	}
	actions := look.Wrap(8, 8, c.leaveOut, c.enlarge, look.NewButton(look.Outlined, "Edit message", theme.DocumentCreateIcon(), onEdit))
	c.content = callout(look.Column(10, look.Column(2, look.NewLabel("The context is full", look.Strong(13)), c.text), actions))
	return c
}

func (c *fullCard) show(s replyState, around turnSetting) {
	look.SetVisible(c.content, s.full && around.last)
	text := "The model has no room for this chat and a reply."
	if u := s.usage; s.answer+s.thinking != "" {
		text = "The model ran out of room during its reply."
	} else if u.PromptTokens > 0 {
		text = fmt.Sprintf("This needs at least %s, and the model has room for %s.", tokens(u.PromptTokens), units.Count(u.ContextTokens))
	}
	c.text.SetText(text)
	look.SetVisible(c.leaveOut, around.hasOlder)
	look.SetVisible(c.enlarge, around.larger > 0)
	c.enlarge.Set("Enlarge it to "+tokens(around.larger), nil)
	setEnabled(c.leaveOut, !around.busy)
	setEnabled(c.enlarge, !around.busy)
}

// largerContext is the size that Enlarge gives the context, or 0 if that would not help or cannot be done.
func largerContext(now snapshot, model engine.Stats, s replyState) int {
	const replyShare = 4 // a quarter is for the reply
	needed := s.usage.PromptTokens + s.usage.ReplyTokens
	if !s.full || !model.Loaded() || now.inEffect.Get(contextKey) != now.stored.Get(contextKey) { // a flag would win
		return 0
	}
	size := 2 * model.Model.ContextTokens
	for size > 0 && size-size/replyShare < needed {
		size *= 2
	}
	if trained := model.Model.TrainedTokens; trained > 0 {
		size = min(size, trained)
	}
	if size <= max(needed, model.Model.ContextTokens) {
		return 0
	}
	return size
}

// makeRoom runs prepare on a worker, and then goes on with the last reply.
func (p *chatPage) makeRoom(prepare func() error) {
	c := p.chat
	if c.busy() {
		return
	}
	c.preparing = true
	p.window.ask(func() func() {
		err := prepare()
		return func() {
			c.preparing = false
			if err != nil {
				p.report(err)
			} else if p.opened[c.id] != nil { // it may have been deleted
				p.goOn(c)
			}
		}
	})
	p.window.redraw()
}

// leaveOut takes the oldest turns out of the prompt. They stay in the chat.
func (p *chatPage) leaveOut() {
	c, model := p.chat, p.modelOf(p.chat)
	contextTokens := c.replyTo(c.length() - 1).usage.ContextTokens
	if model.stats.Loaded() {
		contextTokens = model.stats.Model.ContextTokens
	}
	p.makeRoom(func() (err error) {
		now := c.snapshot()
		last, from := len(now.Turns)-1, now.LeftOut+1
		fits := func(more int) bool {
			now.LeftOut = from + more
			request, failure := p.request(now, model)
			var size int
			if failure == nil {
				size, failure = p.window.backend.Count(p.window.ctx, request)
			}
			if failure != nil && !errors.Is(failure, fault.TooLong) {
				err = failure
			}
			return failure == nil && size*100 <= contextTokens*keptShare
		}
		leftOut := from + sort.Search(last-from, fits)
		if err == nil {
			c.change(func(now *chats.Chat) { now.LeftOut = leftOut })
		}
		return err
	})
}

// includeAll undoes leaveOut.
func (p *chatPage) includeAll() {
	c := p.chat
	c.change(func(now *chats.Chat) { now.LeftOut = 0 })
	p.window.work(func() { p.save(c) })
}

const contextKey = "engine.context"

// enlarge loads the model again with a larger context. If this PC cannot hold that, the old size stays.
func (p *chatPage) enlarge() {
	w, model := p.window, p.modelOf(p.chat)
	size := largerContext(w.latest, model.stats, p.chat.replyTo(p.chat.length()-1))
	before := w.latest.stored.For(model.ID).Get(contextKey)
	p.makeRoom(func() error {
		if err := w.backend.SetModelSetting(model.ID, contextKey, strconv.Itoa(size)); err != nil {
			return err
		}
		failure := w.reload(model.Installed)
		if failure == nil {
			return nil
		}
		if err := w.backend.SetModelSetting(model.ID, contextKey, before); err != nil {
			return err
		}
		if errors.Is(failure, context.Canceled) {
			return fault.New(fault.Invalid, "The context was not enlarged, since the load was cancelled.")
		}
		if !model.own && w.backend.Stats().State == engine.Failed {
			_ = w.backend.Load(w.ctx, "") // the window shows a failure from the next snapshot
		}
		cause, _ := fault.Explain(failure)
		return fault.New(fault.TooLarge, "The context could not be enlarged. %s", cause).Fix("Leave out the oldest messages, or choose a smaller model.")
	})
}
