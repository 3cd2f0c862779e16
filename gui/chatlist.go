package gui

import (
	"context"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/chats"
	"shale/gui/look"
	"shale/internal/units"
)

// chatList is the stored chats in the rail, under a field that searches them.
type chatList struct {
	page    *chatPage
	content *look.Box
	search  *input
	field   *look.Box
	clear   *look.Button
	feed    *look.Feed
	none    *look.Box
	warning *look.Button

	entries  []chats.Entry
	problems []error
	cancel   context.CancelFunc // ends the search that is under way; nil if none is
}

func newChatList(p *chatPage) *chatList {
	const rowHeight = 32
	l := &chatList{page: p, search: newInput(p.window, "Search chats", 1, 1)}
	l.feed = look.NewFeed(l.row, func(int) float32 { return rowHeight })
	l.clear = look.NewSmallButton("", theme.CancelIcon(), l.endSearch).Inset(3, 3)
	l.none = look.Row(0, look.NewLabel("No chat matches", look.Small())).Pad(12, 6)
	l.warning = look.NewSmallButton("Unreadable", theme.WarningIcon(), func() { p.showUnreadable(l.problems) })
	l.field = l.search.frame(look.Row(0, look.NewIcon(theme.SearchIcon(), look.Muted, 16), look.Grow(l.search), l.clear).Pad(8, 0), 8)
	l.content = look.Column(6, l.field, l.warning, l.none, look.Grow(l.feed))
	l.search.OnChanged = func(string) { l.find() }
	l.search.onEscape = l.endSearch
	l.search.onEnter = func() {
		if len(l.entries) > 0 {
			p.open(l.entries[0])
		}
	}
	l.redraw()
	return l
}

func (l *chatList) searching() bool { return strings.TrimSpace(l.search.Text) != "" }

func (l *chatList) endSearch() {
	l.search.SetText("")
	l.page.window.focus()
}

// find reads the list from the disk, or the part of it that matches the search.
func (l *chatList) find() {
	if l.cancel != nil {
		l.cancel()
	}
	p, query := l.page, l.search.Text
	ctx, cancel := context.WithCancel(p.window.ctx)
	l.cancel = cancel
	p.window.work(func() {
		entries, problems := p.store.Find(ctx, query)
		p.post(func() {
			if ctx.Err() == nil {
				cancel()
				l.cancel, l.problems = nil, problems
				l.found(entries)
			}
		})
	})
}

func (l *chatList) found(entries []chats.Entry) {
	l.entries = entries
	for _, c := range l.page.opened {
		if !c.empty() {
			l.merge(c.entry()) // it may not have reached the disk
		}
	}
	l.redraw()
	l.feed.Reveal(0, 0)
}

// put shows a chat that is new or has changed.
func (l *chatList) put(entry chats.Entry) {
	l.merge(entry)
	l.redraw()
}

func (l *chatList) remove(id string) {
	l.entries = slices.DeleteFunc(l.entries, func(e chats.Entry) bool { return e.ID == id })
	l.redraw()
}

func (l *chatList) merge(entry chats.Entry) {
	if i := l.index(entry.ID); i >= 0 {
		l.entries[i].Name, l.entries[i].Updated = entry.Name, entry.Updated
	} else if !l.searching() {
		l.entries = append(l.entries, entry)
	}
	chats.Sort(l.entries)
}

func (l *chatList) index(id string) int {
	return slices.IndexFunc(l.entries, func(e chats.Entry) bool { return e.ID == id })
}

// step opens the chat below the current one, or above it.
func (l *chatList) step(by int) {
	if i := l.index(l.page.chat.id) + by; i >= 0 && i < len(l.entries) {
		l.page.open(l.entries[i])
		l.feed.Reveal(max(0, i-1), 0)
	}
}

func (l *chatList) redraw() {
	look.SetVisible(l.field, len(l.entries) > 0 || l.search.Text != "" || l.cancel != nil && l.field.Visible())
	look.SetVisible(l.clear, l.search.Text != "")
	look.SetVisible(l.none, len(l.entries) == 0 && l.searching())
	look.SetVisible(l.warning, len(l.problems) > 0)
	l.warning.Set(units.Counted(len(l.problems), "chat")+" cannot be opened", theme.WarningIcon())
	l.feed.Replace(0, len(l.entries))
}

func (l *chatList) row(i int) *look.Box {
	p, entry := l.page, l.entries[i]
	name := look.NewLabel(entry.Name, look.Style{Size: 13, Color: look.Muted})
	text := look.Column(0, name)
	if entry.Excerpt != "" {
		name.SetColor(theme.ColorNameForeground)
		text.SetChildren(name, look.NewLabel(entry.Excerpt, look.Small()))
	}
	parts, ground := []fyne.CanvasObject{look.Grow(text.Pad(6, 6))}, fyne.ThemeColorName("")
	if c := p.opened[entry.ID]; c != nil && c.busy() {
		dot := look.NewDot()
		dot.SetColor(look.Busy)
		parts = append(parts, dot)
	}
	if entry.ID == p.chat.id {
		name.SetColor(theme.ColorNameForeground)
		parts, ground = append(parts, p.menuButton().Inset(3, 3)), theme.ColorNameHover
	}
	tile := look.NewTile(look.Quiet, look.Row(4, parts...).Pad(6, 0), func() { p.open(entry) })
	return look.Column(0, look.Column(0, tile).Paint(ground, "", 8)).Pad(0, 1).Still()
}
