package engine

import (
	"context"
	"time"

	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// recipe is what it takes to load a model again.
type recipe struct {
	files   Files
	options options.Engine
	info    Info
	sees    bool // it has an image encoder
}

// Rest frees the model as Unload does, but the next request loads it again. While any request runs or waits, it does
// nothing and returns a fault.Busy.
func (e *Engine) Rest() error {
	e.mu.Lock()
	if len(e.admitted) > 0 {
		e.mu.Unlock()
		return errInUse()
	}
	c := e.rest()
	e.mu.Unlock()
	e.unload(c)
	return nil
}

func errInUse() error {
	return fault.New(fault.Busy, "The model is answering requests.").Fix("Try again when they have ended.")
}

// rest needs e.mu held.
func (e *Engine) rest() *change {
	if e.model != nil {
		e.resting = &recipe{e.model.files, e.model.options, e.model.info, e.model.eyes != nil}
	}
	return e.begin(context.Background(), "")
}

// SetReserve changes the VRAM that the model leaves free, once no load is under way. A loaded model is loaded again,
// unless a request runs or waits: that is a fault.Busy. A resting one rests on, since a load would take the card back.
func (e *Engine) SetReserve(ctx context.Context, bytes units.Size, headroom units.Fraction) error {
	if err := e.lockSettled(ctx); err != nil {
		return err
	}
	var c *change
	if m := e.model; m != nil && (m.options.ReserveBytes != bytes || m.options.Headroom != headroom) {
		if len(e.admitted) > 0 {
			e.mu.Unlock()
			return errInUse()
		}
		c = e.rest()
	}
	if e.resting != nil {
		e.resting.options.ReserveBytes, e.resting.options.Headroom = bytes, headroom
	}
	e.mu.Unlock()
	if c == nil {
		return nil
	}
	e.unload(c)
	_, err := e.current(ctx, func() {})
	return err
}

// lockSettled takes e.mu at a time when no load or unload is under way, unless ctx ends first.
func (e *Engine) lockSettled(ctx context.Context) error {
	for {
		e.mu.Lock()
		c := e.change
		if c == nil {
			return nil
		}
		e.mu.Unlock()
		select {
		case <-c.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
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
