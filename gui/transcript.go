package gui

import (
	"maps"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
)

// transcript shows the turns of a conversation. Only those near the screen exist as widgets.
type transcript struct {
	page      *chatPage
	feed      *look.Feed
	selection prose.Selection
	previews  *previews
	unfolded  map[int]bool // the turns whose thinking shows
	// latest is the widget of the last turn, if that has been in sight.
	latest *turn
}

func newTranscript(p *chatPage) *transcript {
	t := &transcript{page: p, unfolded: map[int]bool{}, previews: newPreviews(p)}
	t.feed = look.NewFeed(t.build, t.guess)
	t.selection.OnChange = p.window.requestFrame // which gives the keyboard back to the input
	return t
}

// replace shows the current conversation anew from a turn on.
func (t *transcript) replace(from int) {
	t.selection.Clear()
	t.latest = nil
	maps.DeleteFunc(t.unfolded, func(i int, _ bool) bool { return i >= from })
	t.feed.Replace(max(0, from-1), t.page.chat.length()) // the turn before may no longer be the last
}

func (t *transcript) build(i int) *look.Box {
	p, stored := t.page, t.page.chat.turn(i)
	var view *turn
	pictures := t.previews.row(stored.Pictures, func() { view.content.Changed() })
	view = newTurn(stored.Prompt, pictures, &t.selection, turnActions{
		onRetry: p.retry,
		onEdit:  func() { p.edit(i) },
		onFold: func(unfolded bool) {
			t.unfolded[i] = unfolded
			t.feed.Hold()
		},
	})
	view.unfold(t.unfolded[i])
	last := i == p.chat.length()-1
	view.show(p.chat.replyTo(i), last, 0)
	if last {
		t.latest = view
	}
	return view.content
}

// guess only has to make the scroll bar plausible.
func (t *transcript) guess(i int) float32 {
	const frameHeight, lineHeight, lineBytes = 130, 22, 60
	stored := t.page.chat.turn(i)
	return float32(frameHeight + lineHeight*((len(stored.Prompt)+len(stored.Reply.Answer))/lineBytes))
}

func (t *transcript) update(stats engine.Stats) {
	if c := t.page.chat; t.latest != nil && c.reply != nil {
		t.latest.show(c.reply.state(), true, stats.Vision.Reading)
	}
}
