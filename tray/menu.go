package tray

import (
	"log/slog"
	"runtime"
	"strings"

	"fyne.io/systray"
)

// menu changes its items in place: a menu that is rebuilt closes under the pointer.
type menu struct {
	model, detail, open, action, copy, quit *systray.MenuItem
	shown                                   status
}

func newMenu(hasAPI bool) *menu {
	m := &menu{}
	m.model = systray.AddMenuItem("", "")
	m.model.Disable()
	m.detail = systray.AddMenuItem("", "")
	m.detail.Disable()
	systray.AddSeparator()
	m.open = systray.AddMenuItem("Open Shale", "")
	m.action = systray.AddMenuItem("", "")
	m.copy = systray.AddMenuItem("Copy API address", "")
	if !hasAPI {
		m.copy.SetTitle("The API is not running")
		m.copy.Disable()
	}
	systray.AddSeparator()
	m.quit = systray.AddMenuItem("Quit", "")
	return m
}

func (m *menu) show(now status) {
	if now == m.shown {
		return
	}
	if now.state != m.shown.state {
		if icon, err := encodeIcon(now.state, runtime.GOOS); err != nil {
			slog.Warn("drawing the tray icon", "error", err)
		} else {
			systray.SetIcon(icon)
		}
	}
	systray.SetTooltip("Shale: " + now.detail)
	m.model.SetTitle(literal(now.model, runtime.GOOS))
	m.detail.SetTitle(literal(now.detail, runtime.GOOS))
	m.action.SetTitle(literal(now.action, runtime.GOOS))
	if now.action == "" {
		m.action.Hide()
	} else {
		m.action.Show()
	}
	m.shown = now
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
