package tray

import (
	"log/slog"
	"runtime"
	"strings"

	"fyne.io/systray"
)

// maxCards is how many cards get a line. An item cannot be put into the middle of a menu later.
const maxCards = 8

// maxBeside is the same for the other models and the downloads together.
const maxBeside = 6

// menu changes its items in place: a menu that is rebuilt closes under the pointer.
type menu struct {
	model, detail, open, action, copy, quit *systray.MenuItem
	cards                                   [maxCards]*systray.MenuItem
	beside                                  [maxBeside]*systray.MenuItem
	shown                                   status
}

func newMenu() *menu {
	fact := func() *systray.MenuItem {
		item := systray.AddMenuItem("", "")
		item.Disable()
		item.Hide()
		return item
	}
	m := &menu{model: fact(), detail: fact()}
	for i := range m.beside {
		m.beside[i] = fact()
	}
	for i := range m.cards {
		m.cards[i] = fact()
	}
	systray.AddSeparator()
	m.open = systray.AddMenuItem("Open Shale", "")
	m.action = systray.AddMenuItem("", "")
	m.copy = systray.AddMenuItem("Copy API address", "")
	systray.AddSeparator()
	m.quit = systray.AddMenuItem("Quit", "")
	return m
}

func (m *menu) show(now status) {
	was := m.shown
	m.shown = now
	if now.state != was.state {
		if icon, err := encodeIcon(now.state, runtime.GOOS); err != nil {
			slog.Warn("drawing the tray icon", "error", err)
		} else {
			systray.SetIcon(icon)
		}
	}
	if now.detail != was.detail {
		systray.SetTooltip("Shale: " + now.detail)
	}
	retitle(m.model, was.model, now.model)
	retitle(m.detail, was.detail, now.detail)
	retitle(m.action, was.action, now.action)
	for i, item := range m.beside {
		retitle(item, was.beside[i], now.beside[i])
	}
	for i, item := range m.cards {
		retitle(item, was.cards[i], now.cards[i])
	}
	if running := now.apiURL != ""; running && m.copy.Disabled() {
		m.copy.SetTitle("Copy API address")
		m.copy.Enable()
	} else if !running && !m.copy.Disabled() {
		m.copy.SetTitle("The API is not running")
		m.copy.Disable()
	}
}

// retitle hides an item with no title. It spares the desktop a message for one that has not changed.
func retitle(item *systray.MenuItem, was, now string) {
	switch now {
	case was:
	case "":
		item.Hide()
	default:
		item.SetTitle(literal(now, runtime.GOOS))
		if was == "" {
			item.Show()
		}
	}
}

// literal doubles the character that a menu takes for the mark of an access key, so that "Q4_K_M" stays whole.
func literal(text, goos string) string {
	switch goos {
	case "windows":
		return strings.ReplaceAll(text, "&", "&&")
	case "darwin":
		return text
	}
	return strings.ReplaceAll(text, "_", "__")
}
