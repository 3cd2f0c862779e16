package gui

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/assets"
	"shale/engine"
	"shale/engine/chat"
	"shale/gui/look"
)

// chatPage holds one conversation.
type chatPage struct {
	page
	window *Window
	turns  []*turn
	reply  *reply       // to the last turn, while it runs
	usage  engine.Usage // of the latest reply that was accepted
	// seenLoad says that the user has dismissed, or written past, the card of the loaded model.
	seenLoad bool

	model      *look.Label
	latest     *look.Button
	welcome    *look.Box
	transcript *look.Box
	scroller   *look.Scroller
	offer      *offerCard
	cards      *loadCards
	composer   *composer
}

func newChatPage(w *Window) *chatPage {
	p := &chatPage{window: w, model: look.NewLabel("", look.Strong(15))}
	pick := func() { w.open(&w.models.page) }
	p.welcome = look.Grow(newWelcome(p.ask))
	p.transcript = look.Column(22, p.welcome).Pad(pageMargin, 20).Limit(columnWidth)
	p.scroller = look.NewScroller(p.transcript)
	p.latest = look.NewButton(look.Quiet, "Jump to the end", theme.MoveDownIcon(), p.scroller.Follow)
	p.latest.Hide()
	p.scroller.OnFollow = func(following bool) {
		look.SetVisible(p.latest, !following && len(p.turns) > 0)
		w.requestFrame()
	}
	p.offer = newOfferCard(&w.loader, pick)
	dismiss := look.NewSmallButton("", theme.CancelIcon(), func() { p.seenLoad = true; w.redraw() })
	p.cards = newLoadCards(&w.loader, dismiss, look.NewButton(look.Outlined, "Choose another model", nil, pick))
	p.composer = newComposer(p.send, p.stop, w.requestFrame)
	p.composer.input.onKey = p.typedKey

	picker := look.NewTile(look.Quiet, look.Row(4, p.model, look.NewIcon(theme.MenuDropDownIcon(), look.Muted, 18)).Pad(8, 6), pick)
	foot := look.Column(10, append(p.cards.objects(), p.offer.content, p.composer.content)...)
	p.page = page{
		title: "Chat", icon: svg("chat", assets.ChatSVG), update: p.refresh, focus: p.composer.input,
		content: look.Grow(look.Column(0,
			header(picker, look.Spacer(), p.latest, look.NewButton(look.Outlined, "New chat", theme.ContentAddIcon(), p.clear)),
			look.Grow(p.scroller),
			foot.Pad(pageMargin, 12).Limit(columnWidth))),
	}
	return p
}

func (p *chatPage) refresh(now snapshot) {
	if p.reply != nil {
		thinking, answer, state := p.reply.take()
		p.turns[len(p.turns)-1].advance(thinking, answer, state)
		if state.usage.ContextTokens > 0 {
			p.usage = state.usage
		}
		if state.ended {
			p.reply = nil
		}
	}
	if now.loaded() || now.State == engine.Loading {
		p.model.SetText(now.modelName())
	} else {
		p.model.SetText("Choose a model")
	}
	p.offer.update(now)
	p.cards.update(now, !p.seenLoad)
	p.composer.update(p.usage, p.reply != nil)
}

// send asks what is in the input. While a reply runs, the text stays there.
func (p *chatPage) send() {
	text := p.composer.input.Text
	if p.reply != nil || strings.TrimSpace(text) == "" {
		return
	}
	p.composer.input.SetText("")
	p.ask(text)
}

func (p *chatPage) ask(prompt string) {
	if p.reply != nil {
		return
	}
	p.seenLoad = p.window.latest.loaded()
	p.usage.ReplyTime = 0 // the last reply's speed is not this one's
	p.reply = p.window.generate(engine.Request{
		Messages: append(p.history(), chat.Message{Role: chat.User, Text: prompt}),
		Client:   "chat",
	})
	p.setTurns(append(p.turns, newTurn(prompt, turnActions{onRetry: p.retry, onEdit: p.edit, onFold: p.scroller.Hold})))
}

// history leaves out the messages that got no answer, since templates want the roles to alternate.
func (p *chatPage) history() []chat.Message {
	var messages []chat.Message
	for _, t := range p.turns {
		if !t.answer.Empty() {
			messages = append(messages,
				chat.Message{Role: chat.User, Text: t.prompt},
				chat.Message{Role: chat.Assistant, Text: t.answer.Text(), Thinking: t.thinking.Text()})
		}
	}
	return messages
}

func (p *chatPage) setTurns(turns []*turn) {
	p.turns = turns
	var children []fyne.CanvasObject
	for i, t := range turns {
		if i >= len(turns)-2 {
			t.setLast(i == len(turns)-1)
		}
		children = append(children, t.content)
	}
	if len(turns) == 0 {
		children = append(children, p.welcome)
	}
	p.transcript.SetChildren(children...)
	p.window.redraw()
	p.scroller.Follow()
	p.window.focus()
}

// takeBack removes the last turn and returns the user's text.
func (p *chatPage) takeBack() string {
	last := p.turns[len(p.turns)-1]
	p.turns = p.turns[:len(p.turns)-1]
	return last.prompt
}

func (p *chatPage) retry() { p.ask(p.takeBack()) }

// edit returns the last message to the input, ahead of any draft that is there.
func (p *chatPage) edit() {
	text, input := p.takeBack(), p.composer.input
	if input.Text != "" {
		text += "\n" + input.Text
	}
	input.SetText(text)
	input.Entry.TypedKey(&fyne.KeyEvent{Name: fyne.KeyPageDown}) // puts the caret at the end
	p.setTurns(p.turns)
}

func (p *chatPage) stop() {
	if p.reply != nil {
		p.reply.cancel()
	}
	p.window.focus()
}

func (p *chatPage) clear() {
	p.stop()
	p.reply, p.usage = nil, engine.Usage{}
	p.setTurns(nil)
}

// typedKey handles the keys that act on the conversation and not on the input.
func (p *chatPage) typedKey(key *fyne.KeyEvent) (taken bool) {
	const screenShare = 0.85
	switch key.Name {
	case fyne.KeyEscape:
		p.stop()
	case fyne.KeyPageUp:
		p.scroller.Page(-screenShare)
	case fyne.KeyPageDown:
		p.scroller.Page(screenShare)
	default:
		return false
	}
	return true
}
