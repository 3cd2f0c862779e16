package engine

import (
	"context"
	"time"
)

// recipe is what it takes to load a model again.
type recipe struct {
	files   Files
	options Options
	info    Model
	sees    bool // it has an image encoder
}

// Rest frees the model as Unload does, but the next request loads it again.
func (e *Engine) Rest() {
	e.mu.Lock()
	c := e.rest()
	e.mu.Unlock()
	e.unload(c)
}

// rest needs e.mu held.
func (e *Engine) rest() *change {
	if e.model != nil {
		e.resting = &recipe{e.model.files, e.model.options, e.model.info, e.model.eyes != nil}
	}
	return e.begin(context.Background(), "")
}

// SetRestingReserve changes the VRAM that a resting model leaves free once it loads again. It reports whether one rests.
func (e *Engine) SetRestingReserve(bytes int64, headroom float64) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.resting == nil || e.model != nil || e.change != nil {
		return false
	}
	e.resting.options.ReserveBytes, e.resting.options.Headroom = bytes, headroom
	return true
}

// SetIdleTime changes Config.IdleTime. The time counts from now.
func (e *Engine) SetIdleTime(idle time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.idleTime = idle
	e.touch()
}

// touch starts the idle time anew. The caller holds e.mu.
func (e *Engine) touch() {
	if e.idle != nil {
		e.idle.Stop()
		e.idle = nil
	}
	if e.idleTime <= 0 || e.model == nil || len(e.admitted) > 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(e.idleTime, func() {
		e.mu.Lock()
		if e.idle != timer || e.change != nil || e.model == nil || len(e.admitted) > 0 {
			e.mu.Unlock()
			return
		}
		c := e.rest()
		e.mu.Unlock()
		e.unload(c)
	})
	e.idle = timer
}

// awaken starts to load the resting model, from the files that it had. The caller holds e.mu.
func (e *Engine) awaken() *change {
	r := *e.resting
	c := e.begin(context.Background(), r.info.ID)
	source := Source{ID: r.info.ID, Fetch: func(context.Context, func(Progress)) (Files, error) { return r.files, nil }}
	go func() { _ = e.replace(c, source, r.options) }() // the requests that wait get the error
	return c
}
