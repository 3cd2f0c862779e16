package models

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"shale/internal/fault"
	"shale/internal/units"
)

// Unload ends a model's load and its requests, and frees its memory. "" is the default model, which requests that name
// no model then leave unloaded. It returns when the model's prompt cache is on the disk.
func (p *Pool) Unload(name string) {
	p.mu.Lock()
	var loads []*load
	for _, e := range p.entries {
		if e.Name == name || e.ID == name || name == "" && e == p.chosen {
			loads = append(loads, p.unload(e, context.Canceled)...)
		}
	}
	p.mu.Unlock()
	p.awaitFreed(loads)
}

// UnloadAll is Unload for every model. A download goes on, unless requests were waiting for its model.
func (p *Pool) UnloadAll() {
	p.mu.Lock()
	if s := p.switching; s != nil && (p.front() != p.chosen || p.alive.Err() != nil) {
		p.endSwitch(s, errUnloadedAll)
	}
	var loads []*load
	for _, e := range p.entries {
		loads = append(loads, p.unload(e, errUnloadedAll)...)
	}
	p.failure = failure{}
	p.mu.Unlock()
	p.awaitFreed(loads)
}

// unload returns the load that it has cancelled, if any. The caller holds p.mu.
func (p *Pool) unload(e *entry, cause error) (cancelled []*load) {
	if e.load != nil {
		cancelled = append(cancelled, e.load)
	}
	if e == p.chosen {
		p.wakes = false
		p.failure = failure{}
	}
	if s := p.switching; s != nil && s.load != nil && s.load == e.load {
		p.endSwitch(s, cause)
	}
	p.dropLoad(e, cause)
	e.repair.end()
	p.retire(e)
	p.refuse(e, errNoModel(nil))
	return cancelled
}

// awaitFreed returns once these loads have ended, and no model is being freed.
func (p *Pool) awaitFreed(loads []*load) {
	for _, l := range loads {
		<-l.done
	}
	_ = p.lockWhen(context.Background(), func() bool { return p.closing == 0 }) // that context never ends
	p.mu.Unlock()
}

// Suspend frees a model, or for "" all, until the next request for it. While one runs or waits, it does nothing and
// returns a fault.Busy. A switch to such a model is given up, but its download goes on.
func (p *Pool) Suspend(name string) error {
	loads, err := p.suspend(name)
	if err == nil {
		p.awaitFreed(loads)
	}
	return err
}

// suspend returns the loads that it has cancelled.
func (p *Pool) suspend(name string) (cancelled []*load, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entries := p.named(name)
	if p.inUse(entries) {
		return nil, errInUse()
	}
	if s := p.switching; s != nil && slices.Contains(entries, cmp.Or(s.entry, s.awaited)) {
		if s.load != nil {
			cancelled = append(cancelled, s.load)
		}
		p.endSwitch(s, errSuperseded)
	}
	for _, e := range entries {
		if e.load != nil {
			cancelled = append(cancelled, e.load)
		}
		p.dropLoad(e, errSuperseded)
		p.retire(e)
	}
	return cancelled, nil
}

// named returns the entries with a name, or for "" all, including one that is being downloaded. The caller holds p.mu.
func (p *Pool) named(name string) []*entry {
	entries := slices.Collect(maps.Values(p.entries))
	if s := p.switching; s != nil && s.entry == nil {
		entries = append(entries, s.awaited)
	}
	return slices.DeleteFunc(entries, func(e *entry) bool { return name != "" && e.Name != name })
}

// inUse needs p.mu held.
func (p *Pool) inUse(entries []*entry) bool {
	return slices.ContainsFunc(entries, func(e *entry) bool {
		return e.leases > 0 || len(e.waiters) > 0 || slices.ContainsFunc(p.requests, func(r *request) bool { return r.entry == e })
	})
}

func errInUse() error {
	return fault.New(fault.Busy, "The model is answering requests.").Fix("Try again when they have ended.")
}

// SetReserve leaves that much VRAM free from now on; less than 0 goes back to the setting. It waits for the loads under
// way, frees the models and loads the default again if it was loaded. With a fault.Busy, nothing has changed.
func (p *Pool) SetReserve(ctx context.Context, bytes int64) error {
	var wanted *units.Size
	if bytes >= 0 {
		wanted = new(units.Size(bytes))
	}
	settled := func() bool {
		return !slices.ContainsFunc(p.named(""), func(e *entry) bool { return e.load != nil && e == p.front() })
	}
	if err := p.lockWhen(ctx, settled); err != nil {
		return err
	}
	if p.inUse(p.named("")) {
		p.mu.Unlock()
		return errInUse()
	}
	if reflect.DeepEqual(wanted, p.reserve) {
		p.mu.Unlock()
		return nil
	}
	p.reserve = wanted
	wasLoaded := p.chosen != nil && p.chosen.model != nil
	for _, e := range p.entries {
		p.retire(e)
	}
	p.mu.Unlock()
	p.awaitFreed(nil)
	if !wasLoaded { // a load would take the card back
		return nil
	}
	return p.Wake(ctx, "")
}

// SetIdleTime has each model suspended that long after its last request, counted from now at the earliest. 0 means never.
func (p *Pool) SetIdleTime(idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle == p.idleTime {
		return
	}
	p.idleTime = idle
	for _, e := range p.entries {
		p.restartIdle(e)
	}
}

// restartIdle follows each change of a model's use. The caller holds p.mu.
func (p *Pool) restartIdle(e *entry) {
	if e.idle != nil {
		e.idle.Stop()
		e.idle = nil
	}
	if e.model == nil || e.leases > 0 {
		return
	}
	e.idleSince = time.Now()
	if e.leaving {
		p.retire(e)
		return
	}
	if p.idleTime <= 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(p.idleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if e.idle == timer {
			p.retire(e)
		}
	})
	e.idle = timer
}
