//go:build !nogui && cgo

package desktop

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"fyne.io/fyne/v2"
	"github.com/go-gl/glfw/v3.3/glfw"

	"shale/engine/ggml"
)

const (
	// napSeconds bounds the wait of whatever is handed to Fyne without loop.do.
	napSeconds = 2
	settleTime = time.Second
)

// loop keeps Fyne's event loop asleep while the window is hidden. Left alone, Fyne polls sixty times a second.
//
// It sleeps inside GLFW, on Fyne's goroutine, so the clipboard and the tray's messages on Windows are still served.
type loop struct {
	ctx     context.Context
	visible func() bool
	dozing  bool // a nap is under way or queued; it belongs to Fyne's goroutine

	mu      sync.Mutex // guards the fields below
	napping bool       // GLFW is waiting, so it is alive and may be sent an event
	roused  bool       // there is work that the next nap must not hold up
}

// do runs f on Fyne's goroutine, and may be called on any.
func (l *loop) do(f func()) {
	// Once its loop has ended, Fyne would run f on the calling goroutine.
	if l.ctx.Err() == nil {
		fyne.Do(f)
		l.rouse()
	}
}

func (l *loop) rouse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.roused = true; l.napping {
		glfw.PostEmptyEvent()
	}
}

// hidden begins to doze, unless the window is shown.
func (l *loop) hidden() {
	if !l.dozing && !l.visible() {
		l.dozing = true
		// Fyne needs a turn to destroy the window.
		time.AfterFunc(settleTime, func() { l.do(l.release) })
	}
}

// release gives back what only drawing needs, and then naps.
func (l *loop) release() {
	if !l.visible() {
		settings := fyne.CurrentApp().Settings()
		settings.SetTheme(settings.Theme()) // Fyne then drops its parsed fonts and its pictures
	}
	fyne.Do(func() {
		debug.FreeOSMemory() // an idle program would not collect its garbage for minutes
		ggml.TrimHeap()
		l.nap()
	})
}

// nap queues the next nap behind whatever else waits for Fyne.
func (l *loop) nap() {
	if l.dozing = !l.visible() && l.ctx.Err() == nil; !l.dozing {
		return
	}
	if l.setNapping(true) {
		glfw.WaitEventsTimeout(napSeconds)
	}
	l.setNapping(false)
	fyne.Do(l.nap)
}

func (l *loop) setNapping(wanted bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.napping, l.roused = wanted && !l.roused, false
	return l.napping
}
