package gui

import (
	"errors"
	"log/slog"
)

// loader starts and ends loads, and remembers which failure the user has dismissed.
type loader struct {
	window    *Window
	dismissed error
}

func (l *loader) load(ref string) {
	l.dismissed = nil
	l.window.work(func() {
		if err := l.window.backend.Load(l.window.ctx, ref); err != nil {
			slog.Debug("load ended", "error", err) // the window shows it from the next snapshot
		}
	})
	l.window.requestFrame()
}

// retry leaves the name to the backend, since the load may have begun elsewhere and a model's id is not always a
// name that can be loaded.
func (l *loader) retry()  { l.load("") }
func (l *loader) unload() { l.window.work(l.window.backend.Unload) }

func (l *loader) dismiss() {
	l.dismissed = l.window.latest.Err
	l.window.redraw()
}

func (l *loader) observe(now snapshot) {
	if now.Err == nil || !now.loaded() {
		l.dismissed = nil
	}
}

// failure is the error to show, if any.
func (l *loader) failure(now snapshot) error {
	if errors.Is(now.Err, l.dismissed) {
		return nil
	}
	return now.Err
}
