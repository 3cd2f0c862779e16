package models

import (
	"context"
	"errors"
	"log/slog"

	"shale/engine"
	"shale/engine/modelfile"
	"shale/internal/fault"
)

// repair is the outage of a model whose files are not whole. The next load or unload ends it.
type repair struct {
	outage error
	cancel context.CancelFunc
}

// begin returns a context that ends with the repair.
func (r *repair) begin(ctx context.Context, outage error) context.Context {
	r.end()
	ctx, r.cancel = context.WithCancel(ctx)
	r.outage = outage
	return ctx
}

func (r *repair) end() {
	if r.cancel != nil {
		r.cancel()
	}
	*r = repair{}
}

// watch passes on a model's outages until it is closed, and frees one that is lost.
func (p *Pool) watch(e *entry, model *engine.Model) {
	for closing := false; !closing; {
		select {
		case <-model.Changed():
		case <-model.Closing():
			closing = true
		}
		if lost := model.Lost(); lost != nil {
			p.lose(e, model, lost)
			return
		}
		p.mu.Lock()
		if e.model == model {
			p.notifyState(e)
		}
		p.mu.Unlock()
	}
}

// lose frees a model that has stalled, or whose files have been overwritten. A default is loaded again once they are whole.
func (p *Pool) lose(e *entry, model *engine.Model, cause error) {
	files := model.Stats().Files
	p.mu.Lock()
	if e.model != model {
		p.mu.Unlock()
		return
	}
	stalled := !errors.Is(cause, fault.Unavailable)
	if stalled && e == p.chosen {
		p.failure = failure{err: cause, ref: e.ID}
		p.wakes = false
	}
	var repairing context.Context
	if !stalled && e.load == nil {
		repairing = e.repair.begin(p.alive, cause)
	}
	p.retire(e)
	p.mu.Unlock()

	if repairing == nil || files.AwaitWhole(repairing) != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if repairing.Err() != nil {
		return
	}
	e.repair.end()
	if e == p.chosen {
		p.startLoad(p.alive, e, &load{purpose: toRestore})
	}
}

// AwaitFiles is for a default model whose load has failed because its files have changed, as after a crash that this
// caused. It reports an outage until they are whole, and then returns nil. A load or an unload cancels it.
func (p *Pool) AwaitFiles(ctx context.Context, files modelfile.Set) error {
	outage := engine.FileOutage(files.Changed())
	p.mu.Lock()
	e := p.chosen
	if e == nil || e.model != nil || e.load != nil || p.switching != nil {
		p.mu.Unlock()
		return context.Canceled
	}
	ctx = e.repair.begin(ctx, outage)
	p.mu.Unlock()
	slog.Warn(outage.Error())
	return files.AwaitWhole(ctx)
}
