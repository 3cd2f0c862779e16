package gui

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/assets"
	"shale/engine"
	"shale/engine/document"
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
	readDocument  func(ctx context.Context, name string, data []byte) (document.Document, error)

	chat      *conversation
	opened    map[string]*conversation // by id; what is here is newer than the disk
	wanted    string                   // the chat that is being read from the disk, if one is
	seen      map[string]engine.Info   // each model as it was last loaded
	counter   counter
	cancelled string // the id of the model whose load the user has cancelled here
	// seenLoad says that the user has dismissed, or written past, the card of the loaded model.
	seenLoad bool
	loaded   string // the name of that model at the last frame

	model      *look.Label
	picker     *look.Button
	latest     *look.Button
	following  bool
	welcome    *look.Box
	mark       *look.Box // the logo in the welcome
	turns      *look.Box
	transcript *transcript
	list       *chatList
	offer      *offerCard
	cards      *loadCards
	problem    *faultCard
	notice     *look.Box             // holds the most pressing of those cards
	noticed    *look.Box             // which is this one
	saveErr    atomic.Pointer[error] // why the latest save failed
	composer   *composer
}

func newChatPage(w *Window) *chatPage {
	p := &chatPage{
		window: w, store: chats.Open(w.options.ChatsDir), readClipboard: clipboard.Read, readDocument: document.Read,
		seen: map[string]engine.Info{}, opened: map[string]*conversation{}, model: look.NewLabel("", look.Strong(15)), following: true,
	}
	p.counter.page = p
	p.chat = newConversation(p.store, chats.New(time.Now()))
	p.restoreUnsent(p.chat)
	p.transcript, p.list, p.composer = newTranscript(p), newChatList(p), newComposer(p)
	p.transcript.feed.OnFollow = func(following bool) { p.following = following; w.requestFrame() }
	p.latest = look.NewButton(look.Quiet, "Jump to the end", theme.MoveDownIcon(), p.transcript.feed.Follow)
	suggest := func(prompt string) { p.ask(p.chat, p.chat.length(), chats.Message{Prompt: prompt}) }
	p.mark = centred(logo(56))
	p.welcome = look.Grow(look.NewScroller(look.Column(0, look.Grow(newWelcome(p.mark, suggest))).Pad(pageMargin, 10).Limit(columnWidth)))
	p.turns = look.Grow(p.transcript.feed)
	p.offer = newOfferCard(&w.loader, p.showModels)
	dismiss := look.NewSmallButton("", theme.CancelIcon(), func() { p.seenLoad = true; w.redraw() })
	p.cards = newLoadCards(&w.loader, dismiss, look.NewButton(look.Outlined, "Choose another model", nil, p.showModels))
	p.problem = newFaultCard(look.NewButton(look.Outlined, "Dismiss", nil, func() { p.report(nil); w.redraw() })).leadingTo(w)
	p.cards.onCancel = p.cancelLoad
	p.bindKeys()

	p.picker = look.NewTile(look.Quiet, look.Row(4, p.model, look.NewIcon(theme.MenuDropDownIcon(), look.Muted, 18)).Pad(8, 6), p.chooseModel)
	p.notice = look.Column(0)
	foot := look.Column(10, p.notice, p.composer.content)
	p.page = page{
		title: "Chat", icon: svg("chat", assets.ChatSVG), focus: p.composer.input, aside: p.list.content,
		update: p.refresh, drop: p.dropped,
		content: look.Grow(look.Column(0,
			header(p.picker, look.Spacer(), p.latest, p.menuButton().Inset(8, 8), look.NewButton(look.Outlined, "New chat", theme.ContentAddIcon(), p.startNew)),
			p.welcome, p.turns,
			foot.Pad(pageMargin, 12).Limit(columnWidth))),
	}
	p.composer.showAttachments(nil)
	p.list.find()
	return p
}

// post has the next frame run f on Fyne's goroutine. Any goroutine may call it.
func (p *chatPage) post(f func()) {
	p.window.answers.add(f)
	p.window.requestFrame()
}

func (p *chatPage) refresh(now snapshot) {
	for _, m := range now.All() {
		if m.Loaded() {
			p.seen[m.Model.ID] = m.Model
		}
	}
	model, counting := p.modelOf(p.chat), ""
	if model.stats.Loaded() {
		counting = model.name()
	}
	p.counter.use(counting, model.blind())
	p.model.SetText(p.modelCaption(now))
	if system := now.inEffect.SystemPrompt; !p.chat.ownSystem && system != p.chat.system() {
		p.chat.change(func(c *chats.Chat) { c.System = system })
	}
	turns := p.chat.length()
	look.SetVisible(p.mark, !p.window.low())
	look.SetVisible(p.welcome, turns == 0)
	look.SetVisible(p.turns, turns > 0)
	look.SetVisible(p.latest, turns > 0 && !p.following)
	now.Stats = model.stats
	p.composer.update(now)
	p.transcript.update()
	p.updateCards(now, model.own)
}

// followLoads brings the card back for each load of the chat's model.
func (p *chatPage) followLoads() {
	now := p.modelOf(p.chat).stats
	p.seenLoad = p.seenLoad && now.Loaded() && now.Model.ID == p.loaded
	if now.Loaded() && now.Err != nil {
		p.seenLoad = true // the model that outlived a failed load is no news
	}
	p.loaded = now.Model.ID
}

// updateCards shows only the most pressing card above the composer.
func (p *chatPage) updateCards(now snapshot, ownModel bool) {
	p.offer.update(now, ownModel)
	p.cards.update(now, !p.seenLoad && (p.chat.length() == 0 || len(now.Model.Notes) > 0))
	cards := []*look.Box{p.problem.content, p.cards.loading, p.cards.failed.content, p.offer.content, p.cards.loaded}
	i := slices.IndexFunc(cards, (*look.Box).Visible)
	look.SetVisible(p.notice, i >= 0)
	if i >= 0 && cards[i] != p.noticed {
		p.noticed = cards[i]
		p.notice.SetChildren(p.noticed)
		p.noticed.Refresh() // it may have missed a change of theme
	}
}

// report shows an error above the composer, or for nil takes it away.
func (p *chatPage) report(err error) {
	p.problem.show(err)
	p.window.requestFrame()
}

// save writes a conversation, and takes away the error of the save before. It is for workers.
func (p *chatPage) save(c *conversation) {
	if err := c.save(); err != nil {
		p.saveErr.Store(&err)
		p.post(func() { p.report(err) })
	} else if before := p.saveErr.Swap(nil); before != nil {
		p.post(func() {
			if errors.Is(p.problem.err, *before) {
				p.report(nil)
			}
		})
	}
}

func (p *chatPage) dropped(files []fyne.URI) {
	var paths []string
	for _, file := range files {
		paths = append(paths, filepath.FromSlash(file.Path()))
	}
	if len(paths) == 1 && strings.EqualFold(filepath.Ext(paths[0]), ".gguf") {
		p.window.loader.load(paths[0])
		return
	}
	p.addFiles(p.chat.writing(), paths)
	p.window.focus()
}

func (p *chatPage) stop() {
	if p.chat.reply != nil {
		p.chat.reply.cancel()
	}
	p.window.focus()
}

// startNew keeps the model, and ends the reply, which would keep that from the new chat.
func (p *chatPage) startNew() {
	p.stop()
	next := chats.New(time.Now())
	next.Options.Model = p.chat.options().Model
	p.show(newConversation(p.store, next))
}

// open shows a stored chat, at its end or where a search found it. The reply of the one before goes on.
func (p *chatPage) open(entry chats.Entry) {
	c := p.opened[entry.ID]
	if entry.ID == p.chat.id { // a search finds the draft of a new chat too
		c = p.chat
	}
	if c != nil {
		p.showMatch(c, entry.Word)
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

// showMatch shows a chat where it holds the word of a search, which may be empty.
func (p *chatPage) showMatch(c *conversation, word string) {
	at, found := 0, false
	if word != "" && c.busy() { // its versions must stay as they are
		at = slices.IndexFunc(c.snapshot().Turns, func(t chats.Turn) bool { return t.Holds(word) })
		found = at >= 0
	} else if word != "" {
		c.reply = nil
		c.change(func(now *chats.Chat) { at, found = now.Seek(word) })
	}
	p.show(c)
	if found {
		p.transcript.reveal(at, word)
	}
}

func (p *chatPage) show(c *conversation) {
	p.switchTo(c)
	p.window.open(&p.page)
}

// switchTo makes a conversation the page's, whether or not the page is in front.
func (p *chatPage) switchTo(c *conversation) {
	p.leave(p.chat)
	p.chat, p.wanted = c, ""
	p.seenLoad = p.seenLoad || c.length() > 0
	p.restoreUnsent(c)
	p.showDraft()
	p.transcript.replace(0)
	p.list.redraw()
	p.transcript.feed.Follow()
	p.showFailure()
}

// leave lists a chat that has only a draft, so that there is a way back to it, and drops one that has nothing.
func (p *chatPage) leave(c *conversation) {
	d := c.writing()
	d.onReady = nil
	switch {
	case c.length() > 0 || c.dropped:
	case c.empty() && !d.reading():
		delete(p.opened, c.id)
		p.list.remove(c.id)
	default:
		p.opened[c.id] = c
		p.list.put(c.entry())
	}
}
