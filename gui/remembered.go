package gui

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"

	"shale/gui/look"
	"shale/internal/record"
)

// rememberedVersion is that of window.json, which docs/window.md describes.
const rememberedVersion = 1

// remembered is what the window keeps from one start to the next.
type remembered struct {
	Theme       look.Variant `json:"theme,omitempty"`
	TextPercent int          `json:"text_percent"`
	Width       float32      `json:"width"`
	Height      float32      `json:"height"`
	Chat        string       `json:"chat,omitempty"` // the id of the open one
}

// memory stores each change of what is remembered, so that a crash loses none.
type memory struct {
	path    string // empty stores nothing
	latest  atomic.Pointer[remembered]
	writing sync.Mutex // orders the writes
}

// recall gives the defaults for a file that is missing, damaged or of a later version.
func (m *memory) recall() remembered {
	const usualWidth, usualHeight, mostSide = 1080, 740, 8192
	r, _ := record.Read[remembered](m.path, rememberedVersion)
	r.TextPercent = textSizes[textSizeStep(cmp.Or(r.TextPercent, usualTextPercent))]
	r.Width = min(max(cmp.Or(r.Width, usualWidth), leastWidth), mostSide)
	r.Height = min(max(cmp.Or(r.Height, usualHeight), leastHeight), mostSide)
	m.latest.Store(&r)
	return r
}

func (m *memory) write() {
	m.writing.Lock()
	defer m.writing.Unlock()
	if err := record.Write(m.path, rememberedVersion, *m.latest.Load(), 0o600); err != nil {
		slog.Debug("the window's state is not stored", "error", err) // the next start only looks as the last one did
	}
}

// remember follows every frame.
func (w *Window) remember() {
	if !w.visible.Load() {
		return
	}
	size := w.window.Canvas().Size()
	now := remembered{
		Theme: w.appearance.variant, TextPercent: w.appearance.percent,
		Width: size.Width, Height: size.Height, Chat: w.chat.rememberedID(),
	}
	if w.memory.path != "" && now != *w.memory.latest.Swap(&now) {
		w.work(w.memory.write)
	}
}

// rememberedID names the chat that is open or about to be, unless there is nothing in it.
func (p *chatPage) rememberedID() string {
	if p.wanted != "" || p.chat.empty() {
		return p.wanted
	}
	return p.chat.id
}

// reopen goes back to the chat of the last run, unless it is gone or the user is quicker.
func (p *chatPage) reopen(id string) {
	if id == "" {
		return
	}
	p.wanted = id
	p.window.ask(func() func() {
		stored, err := p.store.Load(id)
		return func() {
			if p.wanted != id {
				return
			}
			p.wanted = ""
			if err == nil && p.chat.empty() && p.opened[id] == nil {
				p.opened[id] = newConversation(p.store, stored)
				p.switchTo(p.opened[id])
			}
		}
	})
}
