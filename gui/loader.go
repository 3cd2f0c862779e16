package gui

import (
	"context"
	"errors"
	"log/slog"

	"shale/gui/backend"
)

// loader starts and ends loads, and remembers which failure the user has dismissed.
type loader struct {
	window    *Window
	dismissed error
}

// load makes a model the default. For "", it loads the default again.
func (l *loader) load(ref string) {
	if ref != "" && ref == l.window.latest.defaultModel().ID { // a new default is followed once it has loaded
		l.window.chat.followDefault()
	}
	l.start(func(ctx context.Context) error { return l.window.backend.Load(ctx, ref) })
}

// reload loads a model again with its present settings. It is for workers.
func (w *Window) reload(m backend.Installed) error {
	if m.Default {
		return w.backend.Load(w.ctx, "")
	}
	if err := w.backend.Suspend(m.Name); err != nil {
		return err
	}
	return w.backend.Wake(w.ctx, m.Name)
}

// retry leaves the name to the backend, since the load may have begun elsewhere.
func (l *loader) retry() { l.start(l.window.backend.Retry) }

func (l *loader) start(load func(context.Context) error) {
	l.dismissed = nil
	l.window.work(func() {
		if err := load(l.window.ctx); err != nil {
			slog.Debug("load ended", "error", err) // the window shows it from the next snapshot
		}
	})
	l.window.requestFrame()
}

func (l *loader) cancel() { l.window.work(l.window.backend.CancelLoad) }
func (l *loader) unload() { l.window.work(func() { l.window.backend.Unload("") }) }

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
