package gui

import (
	"maps"
	"strings"

	"fyne.io/fyne/v2"

	"shale/gui/chats"
	"shale/gui/look"
	"shale/gui/prose"
)

// transcript shows the turns of a conversation. Only those near the screen exist as widgets.
type transcript struct {
	page      *chatPage
	feed      *look.Feed
	selection prose.Selection
	previews  *previews
	views     map[int]*turn // those that the feed has built
	unfolded  map[int]folds
}

// folds says what the user has unfolded in a turn.
type folds struct{ message, thinking bool }

func newTranscript(p *chatPage) *transcript {
	t := &transcript{page: p, views: map[int]*turn{}, unfolded: map[int]folds{}, previews: newPreviews(p)}
	t.feed = look.NewFeed(t.build, t.guess)
	t.selection.OnChange = p.window.requestFrame // which gives the keyboard back to the input
	return t
}

// replace shows the current conversation anew from a turn on.
func (t *transcript) replace(from int) {
	t.selection.Clear()
	maps.DeleteFunc(t.unfolded, func(i int, _ folds) bool { return i >= from })
	t.feed.Replace(from, t.page.chat.length())
}

// replaceInPlace is replace for a turn that is in sight, and stays so.
func (t *transcript) replaceInPlace(from int) {
	top := t.feed.TopOf(from)
	t.replace(from)
	t.feed.Reveal(from, max(0, top))
}

func (t *transcript) build(i int) *look.Box {
	p, stored := t.page, t.page.chat.turn(i)
	var view *turn
	refold := func(change func(*folds)) {
		t.unfold(i, change)
		t.feed.Hold()
	}
	pictures := t.previews.row(stored.Pictures, func() { view.content.Changed() })
	view = newTurn(stored.Message, pictures, &t.selection, turnActions{
		onAgain:        func() { p.answerAgain(p.chat, i) },
		onContinue:     func() { p.goOn(p.chat) },
		onEdit:         func() { p.edit(i) },
		onVersion:      func(version int) { p.showVersion(i, version) },
		onFile:         func(file chats.File) { p.preview(file, nil) },
		onFoldMessage:  func(unfolded bool) { refold(func(f *folds) { f.message = unfolded }) },
		onFoldThinking: func(unfolded bool) { refold(func(f *folds) { f.thinking = unfolded }) },
		onLeaveOut:     p.leaveOut,
		onIncludeAll:   p.includeAll,
		onEnlarge:      p.enlarge,
	})
	view.failure.leadingTo(p.window)
	t.views[i] = view
	view.unfold(t.unfolded[i])
	t.present(i, view)
	return view.content
}

// unfold changes a turn that is built.
func (t *transcript) unfold(i int, change func(*folds)) {
	f := t.unfolded[i]
	change(&f)
	t.unfolded[i] = f
	t.selection.Clear()
	t.views[i].unfold(f)
}

// guess only has to make the scroll bar plausible.
func (t *transcript) guess(i int) float32 {
	const frameHeight, lineHeight, lineBytes = 130, 22, 60
	stored := t.page.chat.turn(i)
	return float32(frameHeight + lineHeight*((min(len(stored.Prompt), foldedBytes)+len(stored.Reply.Answer))/lineBytes))
}

func (t *transcript) update() {
	maps.DeleteFunc(t.views, func(i int, view *turn) bool { return t.feed.Built(i) != view.content })
	for i, view := range t.views {
		t.present(i, view)
	}
}

// present brings a turn's widgets in line with the chat. That costs little unless something has changed.
func (t *transcript) present(i int, view *turn) {
	p, c, now := t.page, t.page.chat, t.page.window.latest
	state := c.replyTo(i)
	around := read(c, func(chat *chats.Chat) (around turnSetting) {
		around.last = i == len(chat.Turns)-1
		around.firstSeen = i == chat.LeftOut && i > 0
		around.hasOlder = i > chat.LeftOut
		around.messages, around.replies = chat.Steps(i)
		return around
	})
	around.busy, around.model = c.busy(), now.name(state.usage.Model)
	if around.last {
		model := p.modelOf(c)
		around.encoding = model.stats.Vision.Reading
		around.larger = largerContext(now, model.stats, state)
	}
	view.show(state, around)
	for k, file := range view.asked.message.Files {
		if view.asked.chips[k].show(file, p.counter.file(file)) {
			view.content.Changed()
		}
	}
}

// reveal scrolls to the first place in a turn that holds the word of a search, and selects it.
func (t *transcript) reveal(i int, word string) {
	const lead = 90 // what stays in sight above it
	t.feed.Reveal(i, 0)
	view := t.views[i]
	if view == nil {
		return
	}
	find := func(text string) (start, end int, found bool) { return chats.Locate(text, word) }
	text, path := view.answer, view.toAnswer
	if _, _, found := find(view.asked.message.Prompt); found {
		text, path = view.asked.text, view.asked.toText
		if _, _, inStart := find(strings.TrimSuffix(text.Text(), "…")); !inStart {
			t.unfold(i, func(f *folds) { f.message = true })
			t.feed.Reveal(i, 0)
		}
	}
	if y, found := text.Mark(find); found {
		t.feed.Reveal(i, min(0, lead-y-depth(path)))
	}
}

// depth is how far down the last of some objects lies, each of which is within the one before.
func depth(path []fyne.CanvasObject) (y float32) {
	for _, object := range path {
		y += object.Position().Y
	}
	return y
}
