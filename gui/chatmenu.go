package gui

import (
	"errors"
	"os"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/chats"
	"shale/gui/filedialog"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/fault"
	"shale/internal/units"
)

// menuButton opens what can be done with the current chat.
func (p *chatPage) menuButton() (button *look.Button) {
	button = look.NewButton(look.Quiet, "", theme.MoreHorizontalIcon(), func() {
		item := func(label string, icon fyne.Resource, enabled bool, action func()) *fyne.MenuItem {
			return &fyne.MenuItem{Label: label, Icon: icon, Disabled: !enabled, Action: action}
		}
		stored := p.opened[p.chat.id] != nil
		p.window.menu(button,
			item("Rename", theme.DocumentCreateIcon(), stored, p.rename),
			item("Export as Markdown", theme.DocumentSaveIcon(), stored, p.export),
			item("Delete", theme.DeleteIcon(), stored, p.askToDelete),
			fyne.NewMenuItemSeparator(),
			item("Keyboard shortcuts", theme.HelpIcon(), true, p.showShortcuts))
	})
	return button
}

// askForText shows a sheet with one field.
func (p *chatPage) askForText(title, explanation string, field *input, text string, done func(string)) {
	var dismiss func()
	field.onEscape = func() { dismiss() }
	field.onEnter = func() {
		dismiss()
		done(strings.TrimSpace(field.Text))
		p.window.redraw()
	}
	heading := look.Column(4, look.NewLabel(title, look.Strong(15)), prose.NewPlain(explanation, detailStyle()))
	buttons := look.Row(8, look.Spacer(), look.NewButton(look.Outlined, "Cancel", nil, field.onEscape), look.NewButton(look.Primary, "Save", nil, field.onEnter))
	p.window.window.Canvas().Unfocus() // or the page would keep a caret of its own
	dismiss = p.window.sheet(look.Column(14, heading, field.frame(look.Column(0, field).Pad(2, 0), 8), buttons).Card().Pad(20, 18), field)
	field.fill(text)
}

func (p *chatPage) rename() {
	c, field := p.chat, newInput(p.window, "", 1, 1)
	if p.opened[c.id] == nil {
		return
	}
	p.askForText("Rename this chat", "Without a name, it goes by its first message.", field, c.snapshot().Name(), func(title string) {
		c.change(func(now *chats.Chat) { now.Title = title })
		p.list.put(c.entry())
		p.window.work(func() { p.save(c) })
	})
	field.TypedShortcut(&fyne.ShortcutSelectAll{})
}

func (p *chatPage) export() {
	c := p.chat
	if c.length() == 0 {
		return
	}
	request := filedialog.Request{Kind: filedialog.Save, Title: "Export as Markdown", Ending: ".md", Name: exportName(c.snapshot().Name())}
	p.window.pickOne(request, func(path string) { p.exportTo(path, c) })
}

func (p *chatPage) exportTo(path string, c *conversation) {
	p.window.work(func() {
		if err := os.WriteFile(path, []byte(p.store.Markdown(c.snapshot())), 0o600); err != nil {
			p.post(func() { p.report(exportFault(err)) })
		}
	})
}

func exportFault(err error) error {
	return fault.New(fault.Runtime, "The chat could not be exported: %w.", err).Fix("Choose another folder, or free some disk space.")
}

// exportName is a file name that every system takes.
func exportName(title string) string {
	const mostRunes = 60
	words := strings.FieldsFunc(title, func(r rune) bool { return r <= ' ' || strings.ContainsRune(`<>:"/\|?*.…`, r) })
	name := []rune(strings.Join(append([]string{"Chat"}, words...), " "))
	return strings.TrimSpace(string(name[:min(len(name), mostRunes)])) + ".md"
}

// showUnreadable says why some chats are not in the list.
func (p *chatPage) showUnreadable(problems []error) {
	const mostShown = 3
	parts := []fyne.CanvasObject{look.NewLabel(units.Counted(len(problems), "chat")+" cannot be opened", look.Strong(15))}
	for _, err := range problems[:min(len(problems), mostShown)] {
		cause, remedy := fault.Explain(err)
		parts = append(parts, look.Column(2, prose.NewPlain(cause, look.Style{Size: 13}), prose.NewPlain(remedy, detailStyle())))
	}
	p.inform(look.Column(12, parts...), look.NewCopyButton("Copy the list", errors.Join(problems...).Error))
}

// inform shows a sheet that can only be closed.
func (p *chatPage) inform(content *look.Box, beside ...fyne.CanvasObject) (dismiss func()) {
	done := closeButton(func() { dismiss() })
	dismiss = p.window.sheet(look.Column(14, content, look.Row(8, append(beside, look.Spacer(), done)...)).Card().Pad(20, 18), done)
	return dismiss
}

func closeButton(dismiss func()) *look.Button {
	button := look.NewButton(look.Outlined, "Close", nil, dismiss)
	button.OnEscape = dismiss
	return button
}
