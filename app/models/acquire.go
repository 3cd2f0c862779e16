package models

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"shale/engine"
	"shale/internal/fault"
)

// waiter is a request for a model that is not loaded, or is draining.
type waiter struct {
	named  bool // it has asked for this model, and not for the default
	answer chan grant
}

// grant is a lease on a model, or the reason for none.
type grant struct {
	model *engine.Model
	err   error
}

// errAskAgain tells a waiter for the default model that this is another one now.
var errAskAgain = errors.New("the default model has changed")

// Acquire returns the installed model of that name, and for any other name the default one. It loads the model if need
// be, and waits for that. No other model takes its place before release is called; only an Unload or a fault ends it.
func (p *Pool) Acquire(ctx context.Context, name string) (model *engine.Model, release func(), err error) {
	lease, err := p.acquire(ctx, p.resolve(name), func() {})
	if err != nil {
		return nil, nil, err
	}
	return lease.model, lease.release, nil
}

// Wake loads a model unless it is loaded. For "" that is the default, even after an Unload.
func (p *Pool) Wake(ctx context.Context, name string) error {
	named := p.resolve(name)
	p.mu.Lock()
	if named == nil && p.switching == nil {
		named = p.chosen
	}
	p.mu.Unlock()
	lease, err := p.acquire(ctx, named, func() {})
	if err == nil {
		lease.release()
	}
	return err
}

// Answering is the name of the model that a request for a name would get, or "" if there is none.
func (p *Pool) Answering(name string) string {
	named := p.resolve(name)
	p.mu.Lock()
	defer p.mu.Unlock()
	if e := cmp.Or(named, p.front()); e != nil {
		return e.Name
	}
	return ""
}

// resolve returns the entry that a name means, or nil for the default. It reads the disk only for a model that is not loaded.
func (p *Pool) resolve(name string) *entry {
	p.mu.Lock()
	e, settled := p.resolveLoaded(name)
	p.mu.Unlock()
	if settled {
		return e
	}
	ref, installed := p.config.Source.Find(name)
	p.FollowSettings()
	if !installed {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.entryFor(ref)
}

func (p *Pool) resolveLoaded(name string) (e *entry, settled bool) {
	for _, e := range p.entries {
		if e.model != nil && e.Name == name {
			return e, true
		}
	}
	front := p.front()
	if front != nil && p.switching != nil && front == p.switching.awaited && front.Name == name {
		return nil, true
	}
	return nil, name == "" && front != nil && front.model != nil
}

type lease struct {
	entry   *entry
	model   *engine.Model
	release func() // may be called more than once
}

// acquire takes the default model if named is nil. It calls waiting before it blocks.
func (p *Pool) acquire(ctx context.Context, named *entry, waiting func()) (lease, error) {
	for {
		w := &waiter{named: named != nil, answer: make(chan grant, 1)}
		p.mu.Lock()
		e := cmp.Or(named, p.front())
		p.enlist(e, w)
		p.mu.Unlock()

		g := p.await(ctx, e, w, waiting)
		if g.err == nil {
			return lease{entry: e, model: g.model, release: sync.OnceFunc(func() { p.release(e) })}, nil
		}
		if !errors.Is(g.err, errAskAgain) {
			return lease{}, g.err
		}
	}
}

// enlist answers a waiter at once, or puts it on the list of an entry that is going to load. The caller holds p.mu.
func (p *Pool) enlist(e *entry, w *waiter) {
	switch {
	case e == nil || p.alive.Err() != nil:
		w.answer <- grant{err: errNoModel(p.failure.err)}
	case e.repair.outage != nil:
		w.answer <- grant{err: e.repair.outage}
	case e.model != nil && !e.draining:
		e.leaving = false
		e.waiters = append(e.waiters, w)
		p.grant(e)
	case e.model == nil && e.load == nil && !w.named && !p.wakes:
		w.answer <- grant{err: errNoModel(p.failure.err)}
	default:
		e.waiters = append(e.waiters, w)
		if e.load == nil {
			p.startLoad(p.alive, e, &load{purpose: forRequest})
		}
	}
}

func (p *Pool) await(ctx context.Context, e *entry, w *waiter, waiting func()) grant {
	select {
	case g := <-w.answer:
		return g
	default:
	}
	answered := false
	defer func() { // also if waiting panics
		if !answered {
			p.withdraw(e, w)
		}
	}()
	waiting()
	select {
	case g := <-w.answer:
		answered = true
		return g
	case <-ctx.Done():
		return grant{err: ctx.Err()}
	}
}

// withdraw takes a waiter off the list. A load that nobody waits for any more is dropped, unless it has begun to read.
func (p *Pool) withdraw(e *entry, w *waiter) {
	p.mu.Lock()
	e.waiters = slices.DeleteFunc(e.waiters, func(other *waiter) bool { return other == w })
	if l := e.load; l != nil && l.purpose == forRequest && !l.opening && len(e.waiters) == 0 {
		p.dropLoad(e, errSuperseded)
	}
	p.mu.Unlock()
	if len(w.answer) > 0 && (<-w.answer).err == nil {
		p.release(e)
	}
}

// grant gives every waiter a lease. The caller holds p.mu.
func (p *Pool) grant(e *entry) {
	for _, w := range e.waiters {
		e.leases++
		w.answer <- grant{model: e.model}
	}
	e.waiters = nil
	p.restartIdle(e)
}

// refuse fails the waiters, but for those that want the default model if that is now another. The caller holds p.mu.
func (p *Pool) refuse(e *entry, err error) {
	for _, w := range e.waiters {
		if !w.named && p.front() != e {
			w.answer <- grant{err: errAskAgain}
		} else {
			w.answer <- grant{err: err}
		}
	}
	e.waiters = nil
}

func (p *Pool) release(e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	e.leases--
	p.restartIdle(e)
	p.broadcast()
}

// errNoModel says why the last load failed, if it did.
func errNoModel(loadErr error) error {
	if loadErr == nil {
		return fault.New(fault.NoModel, "No model is loaded.").Change("model", "Pick one in the window, or set %s.")
	}
	return asNoModel("No model is loaded.", loadErr)
}

// asNoModel keeps a damaged model from looking like a fault of the request.
func asNoModel(lead string, loadErr error) error {
	cause, remedy := fault.Explain(loadErr)
	refusal := &fault.Error{Kind: fault.NoModel, Cause: lead + " " + cause, Remedy: remedy}
	if f, ok := errors.AsType[*fault.Error](loadErr); ok {
		refusal.Setting = f.Setting
	}
	return refusal
}
