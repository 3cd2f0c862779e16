package gui

import (
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/chats"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

const mostChipNameRunes = 26

// chip stands for a file in a message. A click shows its text.
type chip struct {
	content *look.Box
	facts   *look.Label
	remove  *look.Button // nil in a message that has been sent
	said    string
}

func newChip(name string, onOpen, onRemove func()) *chip {
	c := &chip{facts: look.NewLabel("Reading…", look.Small())}
	text := look.Column(0, look.NewLabel(shortName(name), look.Style{Size: 13}), c.facts)
	parts := []fyne.CanvasObject{look.NewIcon(theme.DocumentIcon(), theme.ColorNamePrimary, 20), text}
	if onRemove != nil {
		c.remove = look.NewSmallButton("", theme.CancelIcon(), onRemove).Inset(2, 2)
		parts = append(parts, c.remove)
	}
	c.content = look.Row(0, look.NewTile(look.Outlined, look.Row(8, parts...).Pad(8, 4), onOpen))
	return c
}

// shortName keeps the end of a long name, which says what kind of file it is.
func shortName(name string) string {
	const endRunes = 8
	runes := []rune(name)
	if len(runes) <= mostChipNameRunes {
		return name
	}
	return string(runes[:mostChipNameRunes-endRunes-1]) + "…" + string(runes[len(runes)-endRunes:])
}

// show reports whether the chip's text has changed.
func (c *chip) show(file chats.File, size tokenCount) (changed bool) {
	var pages string
	switch {
	case file.IsScan():
		pages = units.Counted(file.Scanned, "scanned page")
	case file.Pages > 0:
		pages = units.Counted(file.Pages, "page")
	}
	said := joinFacts(pages, size.String())
	changed, c.said = said != c.said, said
	c.facts.SetText(said)
	return changed
}

// preview shows the start of what the model gets of a file. toInput is nil for a message that has been sent.
func (p *chatPage) preview(file chats.File, toInput func(text string)) {
	p.window.ask(func() func() {
		text, err := p.store.ReadFile(file)
		if err != nil {
			return func() { p.report(err) }
		}
		return func() { p.showPreview(file, text, toInput) }
	})
}

func (p *chatPage) showPreview(file chats.File, text string, toInput func(text string)) {
	const shownBytes = 20 * units.KiB
	note := "This is the text that the model gets."
	switch {
	case text == "":
		p.inform(titled(file.Name, "It holds no text, so the model gets its pages as pictures."))
		return
	case len(text) > shownBytes:
		note = "This is the start of the " + units.Bytes(int64(len(text))) + " that the model gets."
	}
	shown := prose.NewPlain(strings.ToValidUTF8(text[:min(len(text), shownBytes)], ""), look.Style{Size: 13})
	body := look.Grow(look.NewScroller(look.Column(0, shown).Pad(10, 8))).Paint(look.Inset, "", 8)
	actions := []fyne.CanvasObject{look.NewCopyButton("Copy all", func() string { return text })}
	var dismiss func()
	if toInput != nil && file.Pasted && len(text) <= shownBytes {
		actions = append(actions, look.NewSmallButton("Edit as text", theme.DocumentCreateIcon(), func() {
			dismiss()
			toInput(text)
		}))
	}
	done := closeButton(func() { dismiss() })
	dismiss = p.window.tallSheet(look.Column(12, titled(file.Name, note), body, look.Row(8, append(actions, look.Spacer(), done)...)), done)
}
