package gui

import (
	"fmt"
	"slices"

	"fyne.io/fyne/v2/theme"

	"shale/gui/backend"
	"shale/gui/look"
	"shale/gui/prose"
)

// notices is a banner across the top of the window, for news that belongs to no page. It shows the most pressing one.
type notices struct {
	content *look.Box
	window  *Window
	unread  []backend.Notice
	shown   notice

	title, more *look.Label
	text        *prose.View
	button      *look.Button
}

type notice struct {
	title, text string
	button      string // empty for none
	action      func()
}

func newNotices(w *Window) *notices {
	n := &notices{
		window: w, unread: slices.Clone(w.options.Notices),
		title: look.NewLabel("", look.Strong(13)), more: look.NewLabel("", look.Small()), text: prose.NewPlain("", detailStyle()),
	}
	n.button = look.NewButton(look.Outlined, "Dismiss", nil, func() { n.shown.action() })
	icon := look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 20)
	row := look.Row(12, icon, look.Grow(look.Column(1, n.title, n.text)), n.more, n.button)
	n.content = look.Column(0, row.Pad(16, 8), look.Rule()).Paint(look.WarningTint, "", 0)
	return n
}

// pending lists the most pressing first. What can be dismissed comes before what stays until it is mended.
func (n *notices) pending(now snapshot) (all []notice) {
	w := n.window
	if now.Outage != nil {
		all = append(all, notice{title: "The model cannot answer for now", text: plainSentences(now.Outage)})
	}
	for _, news := range n.unread {
		all = append(all, notice{news.Title, news.Text, "Dismiss", n.dismiss})
	}
	switch {
	case w.front == &w.settings.page: // it has the details at its top
	case now.settingsErr != nil:
		const text = "Shale runs on what it can read of it, and saves nothing until it is mended."
		all = append(all, notice{"The settings file has a mistake", text, "Show the mistake", n.showSettings})
	case len(now.unknownSettings) > 0:
		const text = "It has no effect, and may be mistyped."
		all = append(all, notice{"The settings file has a line that Shale does not know", text, "Show the line", n.showSettings})
	}
	return all
}

func (n *notices) dismiss() {
	n.unread = n.unread[1:]
	n.window.redraw()
}

func (n *notices) showSettings() {
	n.window.open(&n.window.settings.page)
	n.window.settings.scroller.Top()
}

func (n *notices) update(now snapshot) {
	all := n.pending(now)
	look.SetVisible(n.content, len(all) > 0)
	if len(all) == 0 {
		return
	}
	n.shown = all[0]
	n.title.SetText(n.shown.title)
	n.text.SetText(n.shown.text)
	n.button.Set(n.shown.button, nil)
	look.SetVisible(n.button, n.shown.button != "")
	n.more.SetText(fmt.Sprintf("1 of %d", len(all)))
	look.SetVisible(n.more, len(all) > 1)
}
