package gui

import (
	"cmp"
	"log/slog"
	"sync/atomic"

	"shale/engine"
)

// loader starts and ends loads, and remembers what to load again after a failure.
type loader struct {
	window  *Window
	ref     string       // what the latest load was asked for
	running atomic.Int32 // loads that the window began and that have not returned
}

func (l *loader) load(ref string) {
	l.ref = ref
	l.running.Add(1)
	l.window.work(func() {
		defer l.running.Add(-1)
		if err := l.window.backend.Load(l.window.ctx, ref); err != nil {
			slog.Debug("load ended", "error", err) // the window shows it from the next snapshot
		}
	})
	l.window.requestFrame()
}

func (l *loader) retry()  { l.load(l.ref) }
func (l *loader) unload() { l.window.work(l.window.backend.Unload) }

// observe learns of loads that were begun elsewhere, such as the one at launch.
func (l *loader) observe(now snapshot) {
	if now.Model.ID == "" || now.ownLoad {
		return
	}
	if now.State != engine.Failed || l.ref == "" {
		l.ref = cmp.Or(now.Model.Path, now.Model.ID)
	}
}
