package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"shale/engine"
	"shale/engine/modelfile"
	"shale/engine/plan"
	"shale/internal/fault"
)

// purpose is why a model is being loaded.
type purpose int

const (
	forRequest purpose = iota // it waits for a fair turn, and ends if nobody waits for it
	forSwitch                 // the user wants it as the default
	toRestore                 // it made way for a model that then failed to load, or its files are whole again
)

// The causes with which a load is cancelled. After any other, the models that made way for it come back.
var (
	errUnloadedAll = fmt.Errorf("all models are being unloaded: %w", context.Canceled)
	errSuperseded  = fmt.Errorf("the load is no longer wanted: %w", context.Canceled)
)

// load is one attempt to load an entry's model.
type load struct {
	purpose purpose
	spec    *Spec // nil takes the settings as they are when its turn comes
	ctx     context.Context
	cancel  context.CancelCauseFunc
	done    chan struct{}
	err     error // once done is closed

	// The pool's lock guards these.
	progress engine.Progress
	files    modelfile.Set
	opening  bool // the models in its way are gone
}

// refusal is a load that llama.cpp has refused. While nothing has changed, requests get its error without costing another
// model its place.
type refusal struct {
	spec  Spec
	files modelfile.Set
	err   error
}

func (r refusal) holdsFor(spec Spec) bool {
	return r.err != nil && r.spec.Files == spec.Files && reflect.DeepEqual(r.spec.Options, spec.Options) && r.files.Changed() == ""
}

// startLoad queues a load in the place of any that the entry has. The caller holds p.mu.
func (p *Pool) startLoad(ctx context.Context, e *entry, l *load) {
	if e.load != nil {
		e.load.cancel(errSuperseded)
	}
	e.repair.end()
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	l.done = make(chan struct{})
	l.progress = engine.Progress{Step: "Waiting for another model's load"}
	e.load = l
	if e == p.front() && l.purpose != toRestore {
		p.failure = failure{}
	}
	p.notifyState(e)
	p.workers.Go(func() { p.run(e, l) })
}

// dropLoad cancels an entry's load, which then no longer answers its waiters. The caller holds p.mu.
func (p *Pool) dropLoad(e *entry, cause error) {
	if e.load != nil {
		e.load.cancel(cause)
		e.load = nil
		p.notifyState(e)
		p.broadcast()
	}
}

// attempt is what a load has come to.
type attempt struct {
	spec    Spec
	model   *engine.Model // nil if it failed, or was not needed
	took    time.Duration
	evicted []tenant
	err     error
}

func (p *Pool) run(e *entry, l *load) {
	defer close(l.done)
	defer l.cancel(nil)
	var a attempt
	a.err = p.turn.Acquire(l.ctx, 1)
	if a.err == nil {
		defer p.turn.Release(1)
		a.err = p.bringIn(e, l, &a)
	}
	if unwanted := p.settle(e, l, a); unwanted != nil {
		unwanted.Close()
	}
}

// bringIn takes the steps of a load. Until the models in its way are evicted, a failure leaves them untouched.
func (p *Pool) bringIn(e *entry, l *load, a *attempt) (err error) {
	if a.spec, err = p.specFor(e, l); err != nil {
		return err
	}
	layout, err := p.layOut(e, l, a.spec)
	if err != nil {
		return err
	}
	p.mu.Lock()
	refusal := e.refusal
	p.mu.Unlock()
	if len(layout.evict) > 0 && l.purpose == forRequest && refusal.holdsFor(a.spec) {
		return refusal.err
	}
	if a.evicted, err = p.evict(l, layout.evict); err != nil {
		return err
	}
	for _, s := range layout.shrink {
		done := s.model.MakeRoom(s.cardKey, s.bytes)
		defer done()
	}
	config := p.engineConfig()
	config.Progress = func(progress engine.Progress) { p.show(l, progress) }
	began := time.Now()
	a.model, err = engine.Open(l.ctx, config, a.spec.Files, a.spec.Options)
	a.took = time.Since(began)
	if err == nil {
		p.config.Drivers.opened(a.spec.Files.Runtime)
	}
	return err
}

// specFor gets a load's files and options, and readies the drivers for them.
func (p *Pool) specFor(e *entry, l *load) (spec Spec, err error) {
	p.mu.Lock()
	ref, reserve, isChosen := e.Ref, p.reserve, e == p.chosen
	l.progress = engine.Progress{Step: "Finding the model"}
	p.mu.Unlock()
	if l.spec != nil {
		spec = *l.spec
	} else if spec, err = p.config.Source.Spec(ref.ID); err != nil {
		return spec, err
	}
	if reserve != nil {
		spec.Options.ReserveBytes = max(*reserve, 1) // 0 would leave it to the planner
		spec.Options.Headroom = 0
	}
	spec.Files.ID = ref.Name
	files := spec.Files.Note(spec.Options)
	p.mu.Lock()
	l.files = files
	p.mu.Unlock()
	return p.config.Drivers.prepare(l.ctx, spec, files, isChosen, func(step string) { p.show(l, engine.Progress{Step: step}) })
}

func (p *Pool) show(l *load, progress engine.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.progress = progress
}

// engineConfig has the machine count what the loaded models have pinned.
func (p *Pool) engineConfig() engine.Config {
	config := p.config.Engine
	if read := config.Machine; read != nil {
		config.Machine = func(cards []plan.Card) plan.Machine {
			machine := read(cards)
			for _, t := range p.tenants() {
				machine.PinnedBytes += t.info.PinnedBytes
			}
			return machine
		}
	}
	return config
}

// settle ends a load. It returns a model that has loaded after all, but is no longer wanted.
func (p *Pool) settle(e *entry, l *load, a attempt) (unwanted *engine.Model) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer p.broadcast()
	l.err = a.err
	if e.load != l {
		l.err = cmp.Or(a.err, context.Canceled)
		p.restore(l, a.evicted)
		return a.model
	}
	e.load = nil
	if a.err == nil {
		p.admitModel(e, l, a)
		return nil
	}
	p.noteFailure(e, l, a)
	p.restore(l, a.evicted)
	switch {
	case e.model != nil: // it was a reload, and the model is as it was
		p.grant(e)
	case e.load != nil: // it is being restored
	case errors.Is(a.err, context.Canceled):
		p.refuse(e, errNoModel(nil))
	case e == p.front():
		p.refuse(e, errNoModel(a.err))
	default:
		p.refuse(e, asNoModel(e.Name+" cannot be loaded.", a.err))
	}
	p.notifyState(e)
	return nil
}

// admitModel puts a loaded model into its entry. The caller holds p.mu.
func (p *Pool) admitModel(e *entry, l *load, a attempt) {
	e.model = a.model
	e.spec = a.spec
	e.info = a.model.Info()
	e.loadedAt = time.Now()
	e.loadTime = a.took
	e.refusal = refusal{}
	e.leaving = false
	if l.purpose == forSwitch {
		p.finishSwitch(e)
	}
	p.wakes = p.wakes || e == p.chosen
	p.grant(e)
	p.notifyState(e)
	p.workers.Go(func() { p.watch(e, a.model) })
}

// noteFailure needs p.mu held.
func (p *Pool) noteFailure(e *entry, l *load, a attempt) {
	shown := e == p.front()
	if l.purpose == forSwitch && p.switching != nil && p.switching.load == l {
		p.switching = nil
	}
	if errors.Is(a.err, context.Canceled) {
		return
	}
	slog.Info("a load has failed", "model", e.Name, "error", a.err)
	if shown {
		p.failure = failure{err: a.err, ref: e.ID}
		p.notifyState(p.front())
	}
	if errors.Is(a.err, fault.Damaged) || errors.Is(a.err, fault.Unsupported) {
		e.refusal = refusal{spec: a.spec, files: l.files, err: a.err}
	}
}

// restore loads again, as they were, the models that made way for a load that came to nothing. The caller holds p.mu.
func (p *Pool) restore(l *load, evicted []tenant) {
	cause := context.Cause(l.ctx)
	if l.purpose == toRestore || p.alive.Err() != nil || errors.Is(cause, errUnloadedAll) || errors.Is(cause, errSuperseded) {
		return
	}
	for _, t := range evicted {
		unloaded := t.entry == p.chosen && !p.wakes
		if t.entry.model == nil && t.entry.load == nil && !unloaded {
			p.startLoad(p.alive, t.entry, &load{purpose: toRestore, spec: new(t.entry.spec)})
		}
	}
}
