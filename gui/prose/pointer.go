package prose

import (
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/driver/desktop"
	"fyne.io/fyne/v2/widget"
)

// clickInterval is the longest pause within a double or triple click.
const clickInterval = 400 * time.Millisecond

// pointer lies under a selectable View's links and buttons, and turns what the mouse does there into a selection. It
// does not take the keyboard, which stays where the user writes.
type pointer struct {
	widget.BaseWidget
	view      *View
	selection *Selection

	clicks    int
	clickedAt time.Time
	clicked   place
}

// Selectable lets the mouse mark the View's text: a drag, a double click for a word, a triple click for a line. The
// right button offers to copy it. The owner copies the selection's Text on Ctrl+C.
func (v *View) Selectable(selection *Selection) *View {
	v.pointer = &pointer{view: v, selection: selection}
	v.pointer.ExtendBaseWidget(v.pointer)
	return v
}

func (p *pointer) CreateRenderer() fyne.WidgetRenderer {
	return widget.NewSimpleRenderer(&canvas.Rectangle{})
}

func (p *pointer) Cursor() desktop.Cursor      { return desktop.TextCursor }
func (p *pointer) MouseUp(*desktop.MouseEvent) {}
func (p *pointer) DragEnd()                    {}

func (p *pointer) MouseDown(event *desktop.MouseEvent) {
	if event.Button != desktop.MouseButtonPrimary {
		return
	}
	doc, s := &p.view.doc, p.selection
	at := doc.placeAt(event.Position)
	if at != p.clicked || time.Since(p.clickedAt) > clickInterval {
		p.clicks = 0
	}
	p.clicks, p.clicked, p.clickedAt = p.clicks+1, at, time.Now()
	from, to := at, at
	switch {
	case event.Modifier&fyne.KeyModifierShift != 0 && s.view == p.view:
		from = s.anchor
	case p.clicks == 2:
		from, to = doc.around(at, inWord)
	case p.clicks > 2:
		from, to = doc.around(at, inLine)
	}
	s.set(p.view, from, to)
}

// Dragged goes by the absolute position, because the event's own is wrong once the page has scrolled.
func (p *pointer) Dragged(event *fyne.DragEvent) {
	if s := p.selection; s.view == p.view {
		origin := fyne.CurrentApp().Driver().AbsolutePositionForObject(p)
		s.set(p.view, s.anchor, p.view.doc.placeAt(event.AbsolutePosition.Subtract(origin)))
	}
}

func (p *pointer) TappedSecondary(event *fyne.PointEvent) {
	app, s := fyne.CurrentApp(), p.selection
	copyItem := fyne.NewMenuItem("Copy", func() { app.Clipboard().SetContent(s.Text()) })
	copyItem.Disabled = s.Text() == ""
	menu := fyne.NewMenu("", copyItem, fyne.NewMenuItem("Select all", func() { s.set(p.view, place{}, p.view.doc.end()) }))
	widget.ShowPopUpMenuAtPosition(menu, app.Driver().CanvasForObject(p), event.AbsolutePosition)
}
