package gui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/gui/prose"
)

// notices are strips across the top of the window, for news that belongs to no page.
type notices struct {
	content *look.Box
	window  *Window
	broken  *look.Box
	unknown *look.Box
	outage  *look.Box
	why     *prose.View // of the outage
}

func newNotices(w *Window) *notices {
	n := &notices{window: w}
	showSettings := func() {
		w.open(&w.settings.page)
		w.settings.scroller.Top()
	}
	n.broken = strip("The settings file has a mistake", "Shale runs on what it can read of it, and saves nothing until it is mended.",
		look.NewButton(look.Outlined, "Show the mistake", nil, showSettings))
	n.unknown = strip("The settings file has a key that Shale does not know", "It has no effect, and may be mistyped.",
		look.NewButton(look.Outlined, "Show the key", nil, showSettings))
	n.why = prose.NewPlain("", detailStyle())
	n.outage = stripOf("The model cannot answer for now", n.why)
	strips := []fyne.CanvasObject{n.broken, n.unknown, n.outage}
	for _, notice := range w.options.Notices {
		var shown *look.Box
		shown = strip(notice.Title, notice.Text, look.NewButton(look.Outlined, "Dismiss", nil, func() { shown.Hide(); w.redraw() }))
		strips = append(strips, shown)
	}
	n.content = look.Column(0, strips...)
	return n
}

func strip(title, text string, action *look.Button) *look.Box {
	return stripOf(title, prose.NewPlain(text, detailStyle()), action)
}

func stripOf(title string, text *prose.View, actions ...fyne.CanvasObject) *look.Box {
	said := look.Column(1, look.NewLabel(title, look.Strong(13)), text)
	icon := look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 20)
	row := look.Row(12, append([]fyne.CanvasObject{icon, look.Grow(said)}, actions...)...)
	return look.Column(0, row.Pad(16, 8), look.Rule()).Paint(look.WarningTint, "", 0)
}

func (n *notices) update(now snapshot) {
	elsewhere := n.window.front != &n.window.settings.page
	look.SetVisible(n.broken, elsewhere && now.settingsErr != nil)
	look.SetVisible(n.unknown, elsewhere && now.settingsErr == nil && len(now.unknownSettings) > 0)
	look.SetVisible(n.outage, now.Outage != nil)
	if now.Outage != nil {
		n.why.SetText(now.Outage.Error())
	}
}
