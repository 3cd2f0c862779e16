package gui

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/assets"
	"shale/engine"
	"shale/gui/chats"
	"shale/gui/clipboard"
	"shale/gui/look"
)

// chatPage shows one conversation, and lists the others in the rail.
type chatPage struct {
	page
	window        *Window
	store         *chats.Store
	readClipboard func(ctx context.Context, mostBytes int) (clipboard.Content, error)

	chat    *conversation
	opened  map[string]*conversation // by id; what is here is newer than the disk
	wanted  string                   // the chat that is being read from the disk, if one is
	editing *editing                 // nil unless the composer holds a sent message
	// seenLoad says that the user has dismissed, or written past, the card of the loaded model.
	seenLoad bool

	model      *look.Label
	latest     *look.Button
	following  bool
	welcome    *look.Box
	turns      *look.Box
	transcript *transcript
	list       *chatList
	offer      *offerCard
	cards      *loadCards
	problem    *faultCard
	saveErr    error // why the latest save failed
	composer   *composer
}

// editing is a sent message on its way back through the composer, with the draft that it has put aside.
type editing struct {
	turn     int
	text     string
	pictures []*attachment
}

func newChatPage(w *Window) *chatPage {
	p := &chatPage{
		window: w, store: chats.Open(w.options.ChatsDir), readClipboard: clipboard.Read,
		opened: map[string]*conversation{}, model: look.NewLabel("", look.Strong(15)), following: true,
	}
	p.chat = newConversation(p.store, chats.New(time.Now()))
	p.transcript, p.list, p.composer = newTranscript(p), newChatList(p), newComposer(p)
	p.transcript.feed.OnFollow = func(following bool) { p.following = following; w.requestFrame() }
	p.latest = look.NewButton(look.Quiet, "Jump to the end", theme.MoveDownIcon(), p.transcript.feed.Follow)
	suggest := func(prompt string) { p.ask(p.chat.length(), chats.Turn{Prompt: prompt}) }
	p.welcome = look.Grow(look.NewScroller(look.Column(0, look.Grow(newWelcome(suggest))).Pad(pageMargin, 20).Limit(columnWidth)))
	p.turns = look.Grow(p.transcript.feed)
	p.offer = newOfferCard(&w.loader, p.pickModel)
	dismiss := look.NewSmallButton("", theme.CancelIcon(), func() { p.seenLoad = true; w.redraw() })
	p.cards = newLoadCards(&w.loader, dismiss, look.NewButton(look.Outlined, "Choose another model", nil, p.pickModel))
	p.problem = newFaultCard(look.NewButton(look.Outlined, "Dismiss", nil, func() { p.report(nil); w.redraw() }))
	p.bindKeys()

	picker := look.NewTile(look.Quiet, look.Row(4, p.model, look.NewIcon(theme.MenuDropDownIcon(), look.Muted, 18)).Pad(8, 6), p.pickModel)
	foot := look.Column(10, append(p.cards.objects(), p.offer.content, p.problem.content, p.composer.content)...)
	p.page = page{
		title: "Chat", icon: svg("chat", assets.ChatSVG), focus: p.composer.input, aside: p.list.content,
		update: p.refresh, drop: p.dropped,
		content: look.Grow(look.Column(0,
			header(picker, look.Spacer(), p.latest, p.menuButton().Inset(8, 8), look.NewButton(look.Outlined, "New chat", theme.ContentAddIcon(), p.startNew)),
			p.welcome, p.turns,
			foot.Pad(pageMargin, 12).Limit(columnWidth))),
	}
	p.list.find()
	return p
}

// post has the next frame run f on Fyne's goroutine. Any goroutine may call it.
func (p *chatPage) post(f func()) {
	p.window.answers.add(f)
	p.window.requestFrame()
}

func (p *chatPage) refresh(now snapshot) {
	if now.loaded() || now.State == engine.Loading || now.Resting {
		p.model.SetText(now.modelName())
	} else {
		p.model.SetText("Choose a model")
	}
	if !p.chat.ownSystem {
		p.chat.change(func(c *chats.Chat) { c.System = now.inEffect.SystemPrompt })
	}
	turns := p.chat.length()
	look.SetVisible(p.welcome, turns == 0)
	look.SetVisible(p.turns, turns > 0)
	look.SetVisible(p.latest, turns > 0 && !p.following)
	p.transcript.update(now.Stats)
	p.offer.update(now)
	p.cards.update(now, !p.seenLoad)
	p.composer.update(now.Stats, p.chat)
	replaced := 0
	if p.editing != nil {
		replaced = turns - p.editing.turn
	}
	p.composer.showEditing(replaced)
}

// report shows an error above the composer, or for nil takes it away.
func (p *chatPage) report(err error) {
	p.problem.show(err)
	p.window.requestFrame()
}

// save writes a conversation. It is for workers.
func (p *chatPage) save(c *conversation) {
	err := c.save()
	p.post(func() {
		if err != nil {
			p.report(err)
		} else if p.saveErr != nil && errors.Is(p.problem.err, p.saveErr) {
			p.report(nil)
		}
		p.saveErr = err
	})
}

func (p *chatPage) pickModel() { p.window.open(&p.window.models.page) }

func (p *chatPage) dropped(files []fyne.URI) {
	var paths []string
	for _, file := range files {
		paths = append(paths, filepath.FromSlash(file.Path()))
	}
	if len(paths) == 1 && strings.EqualFold(filepath.Ext(paths[0]), ".gguf") {
		p.window.loader.load(paths[0])
		return
	}
	p.composer.pictures.addFiles(paths)
	p.window.focus()
}

// send asks what is in the composer. While a reply runs, it stays there.
func (p *chatPage) send() {
	c := p.composer
	if c.pictures.reading() {
		c.pictures.onReady = p.send
		return
	}
	if p.chat.busy() || !c.sendable(p.window.latest.Stats) {
		return
	}
	at, turn := p.chat.length(), chats.Turn{Prompt: c.input.Text, Pictures: c.pictures.take()}
	c.input.SetText("")
	if p.editing != nil {
		at = p.editing.turn
		p.chat.change(func(now *chats.Chat) { now.Edit = nil }) // this is its next try
		p.cancelEdit()
	}
	p.ask(at, turn)
}

// ask puts a turn in the place of those from a number on, and has it answered.
func (p *chatPage) ask(at int, turn chats.Turn) {
	c := p.chat
	if c.busy() {
		return
	}
	c.put(at, turn)
	p.opened[c.id], p.wanted, c.ownSystem = c, "", true
	p.seenLoad = p.window.latest.loaded()
	p.report(nil)
	c.reply = p.generate(c)
	p.list.put(c.snapshot().Entry())
	p.transcript.replace(at)
	p.transcript.feed.Follow()
	p.window.redraw()
	p.window.focus()
}

// retry answers the last message again.
func (p *chatPage) retry() {
	if last := p.chat.length() - 1; last >= 0 {
		turn := p.chat.turn(last)
		p.ask(last, chats.Turn{Prompt: turn.Prompt, Pictures: turn.Pictures})
	}
}

// edit brings a sent message back to the composer. The chat is not changed until it is sent.
func (p *chatPage) edit(i int) {
	if i >= 0 {
		turn := p.chat.turn(i)
		p.compose(i, turn.Prompt, turn.Pictures)
	}
}

// compose fills the composer with a message that is to take the place of a turn.
func (p *chatPage) compose(i int, prompt string, pictures []chats.Picture) {
	c := p.composer
	if p.editing == nil {
		p.editing = &editing{text: c.input.Text, pictures: c.pictures.items}
	}
	p.editing.turn, c.pictures.onReady = i, nil
	c.input.fill(prompt)
	c.pictures.restore(pictures)
	p.window.redraw()
	p.window.focus()
}

func (p *chatPage) cancelEdit() {
	if draft := p.editing; draft != nil {
		p.editing, p.composer.pictures.onReady = nil, nil
		p.composer.input.fill(draft.text)
		p.composer.pictures.set(draft.pictures)
		p.window.requestFrame()
	}
}

func (p *chatPage) stop() {
	if p.chat.reply != nil {
		p.chat.reply.cancel()
	}
	p.window.focus()
}

// startNew also ends the reply, which would keep the model from the new chat.
func (p *chatPage) startNew() {
	p.stop()
	p.show(newConversation(p.store, chats.New(time.Now())))
}

// open shows a stored chat, at its end or where a search found it. The reply of the one before goes on.
func (p *chatPage) open(entry chats.Entry) {
	if c := p.opened[entry.ID]; c != nil {
		if p.show(c); entry.Excerpt != "" {
			p.transcript.feed.Reveal(entry.Turn)
		}
		return
	}
	p.wanted = entry.ID
	p.window.ask(func() func() {
		stored, err := p.store.Load(entry.ID)
		return func() {
			switch {
			case p.wanted != entry.ID:
			case err != nil:
				p.report(err)
				p.list.find()
				p.window.open(&p.page)
			default:
				p.opened[entry.ID] = newConversation(p.store, stored)
				p.open(entry)
			}
		}
	})
}

func (p *chatPage) show(c *conversation) {
	p.switchTo(c)
	p.window.open(&p.page)
}

// switchTo makes a conversation the page's, whether or not the page is in front.
func (p *chatPage) switchTo(c *conversation) {
	p.cancelEdit()
	p.chat, p.wanted, p.composer.pictures.onReady = c, "", nil
	p.seenLoad = p.seenLoad || c.length() > 0
	p.transcript.replace(0)
	p.list.redraw()
	p.transcript.feed.Follow()
	p.resume()
}
