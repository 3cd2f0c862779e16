package gui

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/container"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"shale/assets"
	"shale/gui/look"
	"shale/gui/prose"
)

func svg(name, source string) fyne.Resource {
	return fyne.NewStaticResource(name+".svg", []byte(source))
}

// glyph is an icon made of one path on a square of 24.
func glyph(name, path string) fyne.Resource {
	return svg(name, fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="24" height="24" viewBox="0 0 24 24"><path d="%s"/></svg>`, path))
}

func logo(side float32) *look.Icon { return look.NewIcon(svg("shale", assets.IconSVG), "", side) }

// header is the bar at the top of a page.
func header(children ...fyne.CanvasObject) *look.Box {
	strut := look.Column(0).Pad(0, 17) // so that all pages' bars are equally high
	return look.Column(0, look.Row(0, strut, look.Grow(look.Row(8, children...))).Pad(16, 10), look.Rule())
}

// titleBar is a header with a title on the left and actions on the right.
func titleBar(title string, actions ...fyne.CanvasObject) *look.Box {
	return header(look.Row(0, look.NewLabel(title, look.Strong(15))).Pad(8, 0), look.Spacer(), look.Row(8, actions...))
}

// scrolled is the body of a page that is one column of cards.
func scrolled(children ...fyne.CanvasObject) *look.Scroller {
	return look.NewScroller(look.Column(20, children...).Pad(pageMargin, 20).Limit(columnWidth))
}

func centred(child fyne.CanvasObject) *look.Box {
	return look.Row(0, look.Spacer(), child, look.Spacer())
}

// atTop keeps a mark beside the first line of a text, in a row that stretches.
func atTop(mark fyne.CanvasObject) *look.Box { return look.Column(0, mark).Pad(0, 2) }

// titled is a title with a sentence or two below it, if there are any.
func titled(title, hint string) *look.Box {
	detail := prose.NewPlain(hint, detailStyle())
	look.SetVisible(detail, hint != "")
	return look.Column(2, look.NewLabel(title, look.Strong(look.SizeBody)), detail)
}

// section is a part of a page under its title.
func section(title, hint string, body ...fyne.CanvasObject) *look.Box {
	return look.Column(8, titled(title, hint).Pad(2, 0), look.Column(8, body...))
}

// ruled puts a line between rows.
func ruled(rows []fyne.CanvasObject) (all []fyne.CanvasObject) {
	for i, row := range rows {
		if i > 0 {
			all = append(all, look.Rule())
		}
		all = append(all, row)
	}
	return all
}

// listCard is a card of rows, which bring their own margins.
func listCard(rows ...fyne.CanvasObject) *look.Box {
	return look.Column(0, ruled(rows)...).Card().Pad(0, 0)
}

// callout is a card that warns, with what can be done about it on the right.
func callout(text fyne.CanvasObject, actions ...fyne.CanvasObject) *look.Box {
	said := look.Row(10, atTop(look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 16)), look.Grow(text)).Stretch()
	return look.Row(12, look.Grow(said), look.Row(8, actions...)).Pad(14, 10).Paint(look.WarningTint, look.Line, 12)
}

// warnings is a callout of sentences, hidden if there are none.
func warnings(sentences []string, actions ...fyne.CanvasObject) *look.Box {
	card := callout(prose.NewPlain(strings.Join(sentences, "\n"), look.Style{Size: 13}), actions...)
	look.SetVisible(card, len(sentences) > 0)
	return card
}

// remark is a sentence or two below a control, hidden while it has nothing to say.
type remark struct{ *look.Box }

func newRemark() remark {
	r := remark{look.Column(0)}
	r.Hide()
	return r
}

func (r remark) say(text string, color fyne.ThemeColorName) {
	look.SetVisible(r.Box, text != "")
	r.SetChildren(prose.NewPlain(text, look.Style{Size: 13, Color: color}))
}

func setEnabled(button *look.Button, enabled bool) {
	if enabled {
		button.Enable()
	} else {
		button.Disable()
	}
}

// textEntry is an entry that leaves the window's shortcuts working.
type textEntry struct {
	widget.Entry
	window *Window
	onLeft func()            // may be nil
	scroll *container.Scroll // nil until it is drawn
}

func newTextEntry(w *Window, placeholder string) *textEntry {
	e := &textEntry{window: w}
	e.PlaceHolder, e.Wrapping = placeholder, fyne.TextWrap(fyne.TextTruncateClip)
	e.ExtendBaseWidget(e)
	return e
}

func (e *textEntry) CreateRenderer() fyne.WidgetRenderer {
	renderer := e.Entry.CreateRenderer()
	for _, object := range renderer.Objects() {
		if scroll, ok := object.(*container.Scroll); ok {
			e.scroll = scroll
		}
	}
	return renderer
}

// TakeWheel implements look.Wheeled.
func (e *textEntry) TakeWheel(event *fyne.ScrollEvent) bool {
	if e.scroll == nil || !e.MultiLine {
		return false
	}
	before := e.scroll.Offset
	e.scroll.Scrolled(event)
	return e.scroll.Offset != before
}

func (e *textEntry) TypedShortcut(s fyne.Shortcut) {
	if !e.window.typedShortcut(s) {
		e.Entry.TypedShortcut(s)
	}
}

// AcceptsTab lets Tab move on from an entry of several lines too.
func (e *textEntry) AcceptsTab() bool { return false }

func (e *textEntry) FocusLost() {
	e.Entry.FocusLost()
	if e.onLeft != nil {
		e.onLeft()
	}
}
