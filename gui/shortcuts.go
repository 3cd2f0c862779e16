package gui

import (
	"fmt"

	"fyne.io/fyne/v2"

	"shale/gui/look"
)

// chatShortcut is a key that is pressed with Ctrl, on any page.
type chatShortcut struct {
	key    fyne.KeyName
	does   string
	action func()
}

func (p *chatPage) shortcuts() []chatShortcut {
	return []chatShortcut{
		{fyne.KeyN, "New chat", p.startNew},
		{fyne.KeyF, "Search the chats", func() {
			if p.list.field.Visible() {
				p.window.window.Canvas().Focus(p.list.search)
			}
		}},
		{fyne.KeyUp, "The chat above", func() { p.list.step(-1) }},
		{fyne.KeyDown, "The chat below", func() { p.list.step(1) }},
		{fyne.KeyO, "Attach a file or a picture", p.pickAttachment},
		{fyne.KeyE, "Edit your last message", func() { p.edit(p.chat.length() - 1) }},
		{fyne.KeyR, "Answer again", func() { p.answerAgain(p.chat, p.chat.length()-1) }},
		{fyne.KeyS, "Export as Markdown", p.export},
		{fyne.KeySlash, "This list", p.showShortcuts},
	}
}

func (p *chatPage) bindKeys() {
	w, input := p.window, p.composer.input
	for _, s := range p.shortcuts() {
		w.shortcut(s.key, fyne.KeyModifierShortcutDefault, func() {
			w.open(&p.page)
			s.action()
		})
	}
	input.onKey, input.onShortcut = p.typedKey, p.typedShortcut
	input.onEscape = func() {
		if p.chat.edit != nil {
			p.cancelEdit()
		} else {
			p.stop()
		}
	}
}

// typedKey handles the keys that act on the conversation and not on the input.
func (p *chatPage) typedKey(key *fyne.KeyEvent) (taken bool) {
	const screenShare = 0.85
	switch key.Name {
	case fyne.KeyPageUp:
		p.transcript.feed.Page(-screenShare)
	case fyne.KeyPageDown:
		p.transcript.feed.Page(screenShare)
	case fyne.KeyF2:
		p.rename()
	case fyne.KeyF1:
		p.showShortcuts()
	default:
		return false
	}
	return true
}

func (p *chatPage) typedShortcut(s fyne.Shortcut) (taken bool) {
	input := p.composer.input
	switch s := s.(type) {
	case *fyne.ShortcutPaste:
		p.paste(s.Clipboard.Content())
		return true
	case *fyne.ShortcutCopy:
		if text := p.transcript.selection.Text(); text != "" && input.SelectedText() == "" {
			s.Clipboard.SetContent(text)
			return true
		}
	}
	return false
}

func (p *chatPage) showShortcuts() {
	rows := []fyne.CanvasObject{look.Row(0, look.NewLabel("Keyboard shortcuts", look.Strong(15))).Pad(0, 2)}
	add := func(does string, keys ...string) {
		row := []fyne.CanvasObject{look.Grow(look.NewLabel(does, look.Style{Size: 13}))}
		for _, key := range keys {
			row = append(row, look.Row(0, look.NewLabel(key, look.Small())).Pad(7, 1).Paint(look.Inset, "", 5))
		}
		rows = append(rows, look.Row(4, row...))
	}
	add("Send; start a new line", "Enter", "Shift+Enter")
	add("Stop the reply, or cancel an edit", "Esc")
	add("Paste text, files or pictures; copy the selection", "Ctrl+V", "Ctrl+C")
	add("Scroll", "Page Up", "Page Down")
	add("Rename the chat", "F2")
	for _, s := range p.shortcuts() {
		add(s.does, "Ctrl+"+string(s.key))
	}
	add("Go to a page; to Settings", fmt.Sprintf("Ctrl+1 to %d", len(p.window.pages)), "Ctrl+,")
	add("Larger text; smaller; the usual size", "Ctrl++", "Ctrl+-", "Ctrl+0")
	add("Close the window; quit", "Ctrl+W", "Ctrl+Q")
	p.inform(look.Column(6, rows...))
}
