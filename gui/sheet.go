package gui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/widget"

	"shale/gui/look"
	"shale/gui/prose"
)

const (
	sheetWidth     = 440
	tallSheetWidth = 600
	sheetMargin    = 16
)

// sheet shows a card in the middle of the dimmed window, and gives focus the keyboard until it is dismissed. It scrolls
// where the window is too low for it.
func (w *Window) sheet(card *look.Box, focus fyne.Focusable) (dismiss func()) {
	middle := look.Column(0, look.Spacer(), card, look.Spacer()).Pad(pageMargin, sheetMargin).Limit(sheetWidth)
	return w.overlay(look.Column(0, look.Grow(look.NewScroller(middle))), focus)
}

// tallSheet is a sheet as high as the window, for content that grows and scrolls by itself.
func (w *Window) tallSheet(content *look.Box, focus fyne.Focusable) (dismiss func()) {
	return w.overlay(look.Column(0, look.Grow(content.Card().Pad(20, 18))).Pad(pageMargin, sheetMargin).Limit(tallSheetWidth), focus)
}

func (w *Window) overlay(content *look.Box, focus fyne.Focusable) (dismiss func()) {
	canvas := w.window.Canvas()
	canvas.Overlays().Add(content.Paint(look.Scrim, "", 0))
	const roomForAll = 4096 // Fyne gives the keyboard only to what is laid out and not scrolled away
	content.Resize(fyne.NewSize(canvas.Size().Width, roomForAll))
	canvas.Focus(focus)
	content.Resize(canvas.Size())
	return func() {
		canvas.Overlays().Remove(content)
		w.focus()
	}
}

// menu opens below a button, or above it where there is no room.
func (w *Window) menu(button fyne.CanvasObject, items ...*fyne.MenuItem) {
	const gap = 4
	canvas := w.window.Canvas()
	popup := widget.NewPopUpMenu(fyne.NewMenu("", items...), canvas)
	corner, size := fyne.CurrentApp().Driver().AbsolutePositionForObject(button), popup.MinSize()
	at := fyne.NewPos(min(corner.X, canvas.Size().Width-size.Width-pageMargin), corner.Y+button.Size().Height+gap)
	if above := corner.Y - gap - size.Height; at.Y+size.Height > canvas.Size().Height && above >= 0 {
		at.Y = above
	}
	popup.ShowAtPosition(at)
}

// confirm asks before something that cannot be undone. Cancel has the keyboard, so a stray Enter does no harm.
func (w *Window) confirm(title, text, action string, confirmed func()) {
	var dismiss func()
	decline := func() { dismiss() }
	cancel := look.NewButton(look.Outlined, "Cancel", nil, decline)
	accept := look.NewButton(look.Danger, action, nil, func() { dismiss(); confirmed() })
	cancel.OnEscape, accept.OnEscape = decline, decline
	question := look.Column(6, prose.NewPlain(title, look.Strong(15)), prose.NewPlain(text, detailStyle()))
	dismiss = w.sheet(look.Column(18, question, look.Row(8, look.Spacer(), cancel, accept)).Card().Pad(20, 18), cancel)
}
