package engine

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"shale/engine/modelfile"
)

// checkFilesEvery is how soon an idle model, or one in a long reply, notices that its file has changed.
const checkFilesEvery = time.Second

func fileOutage(path string) *Outage {
	return &Outage{
		Cause:  fmt.Sprintf("The model's file %s was changed while it was in use.", filepath.Base(path)),
		Remedy: "Shale loads it again by itself once the file is whole. If nothing is writing it, put the file back or download it again.",
	}
}

// checkFiles returns an outage if a model's files have ever been found overwritten. Its weights are then a mixture, so
// none of its states is kept. It reads the disk.
func (e *Engine) checkFiles(m *model) error {
	if m.overwritten.Load() == nil {
		path := m.noted.Overwritten()
		if path == "" {
			return nil
		}
		m.overwritten.Store(fileOutage(path))
	}
	outage := m.overwritten.Load()
	m.scheduler.cache.Discard()
	e.setOutage(m, outage)
	return outage.err()
}

// watchFiles frees a model whose files have been overwritten, and loads it again once they are whole.
func (e *Engine) watchFiles(m *model) {
	for tick := time.Tick(checkFilesEvery); ; {
		select {
		case <-m.alive.Done():
			return
		case <-tick:
		}
		if outage := e.checkFiles(m); outage != nil {
			e.reloadWhenWhole(m, outage)
		}
	}
}

// reloadWhenWhole does nothing during a load or an unload, which may be about to replace the model anyway.
func (e *Engine) reloadWhenWhole(m *model, outage error) {
	e.mu.Lock()
	if e.model != m || e.change != nil {
		e.mu.Unlock()
		return
	}
	c := e.rest()
	ctx := e.beginRepair(context.Background(), outage)
	e.mu.Unlock()
	e.unload(c)

	if m.noted.AwaitWhole(ctx) != nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if ctx.Err() == nil {
		e.awaken()
	}
}

// AwaitFiles is for a model whose load has failed because its files have changed, as after a crash that this caused.
// It reports an outage until they are whole, and then returns nil. A load or an unload cancels it.
func (e *Engine) AwaitFiles(ctx context.Context, files modelfile.Set) error {
	outage := fileOutage(files.Changed())
	e.mu.Lock()
	if e.model != nil || e.change != nil {
		e.mu.Unlock()
		return context.Canceled
	}
	ctx = e.beginRepair(ctx, outage.err())
	e.mu.Unlock()
	slog.Warn(outage.err().Error())
	return files.AwaitWhole(ctx)
}

// repair is the outage of an engine whose model's files are not whole. The next load or unload ends it.
type repair struct {
	outage error
	cancel context.CancelFunc
}

// beginRepair returns a context that ends with the repair. The caller holds e.mu.
func (e *Engine) beginRepair(ctx context.Context, outage error) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	e.repair = repair{outage: outage, cancel: cancel}
	return ctx
}

// endRepair needs e.mu held.
func (e *Engine) endRepair() {
	if e.repair.cancel != nil {
		e.repair.cancel()
	}
	e.repair = repair{}
}
