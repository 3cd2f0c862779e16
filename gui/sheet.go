package gui

import (
	"shale/gui/look"
	"shale/gui/prose"
)

const sheetWidth = 440

// confirm asks before something that cannot be undone. Cancel has the keyboard, so a stray Enter does no harm.
func (w *Window) confirm(title, text, action string, confirmed func()) {
	canvas := w.window.Canvas()
	sheet := look.Column(0).Pad(pageMargin, pageMargin).Limit(sheetWidth).Paint(look.Scrim, "", 0)
	dismiss := func() {
		canvas.Overlays().Remove(sheet)
		w.focus()
	}
	cancel := look.NewButton(look.Outlined, "Cancel", nil, dismiss)
	accept := look.NewButton(look.Danger, action, nil, func() { dismiss(); confirmed() })
	cancel.OnEscape, accept.OnEscape = dismiss, dismiss
	question := look.Column(6, prose.NewPlain(title, look.Strong(15)), prose.NewPlain(text, detailStyle()))
	card := look.Column(18, question, look.Row(8, look.Spacer(), cancel, accept)).Card().Pad(20, 18)
	sheet.SetChildren(look.Spacer(), card, look.Spacer())
	canvas.Overlays().Add(sheet)
	sheet.Resize(canvas.Size())
	canvas.Focus(cancel)
}
