// Package engine runs one language model in-process and answers requests from a bounded queue.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"shale/fault"
)

// Config is what an engine needs of the machine.
type Config struct {
	// FreeRAM reads how much RAM a model may take now.
	FreeRAM func() (bytes int64, err error)
	// ProfileDir is the folder for expert profiles; empty keeps none.
	ProfileDir string
	// Queue is how many requests may wait behind the running ones; 0 means 16.
	Queue int
	// PromptDir is the folder of the prompt cache; empty keeps prompts in RAM only.
	PromptDir string
	// PromptRAMBytes and PromptDiskBytes are the prompt cache's budgets. 0 chooses one, and less than 0 keeps nothing.
	PromptRAMBytes, PromptDiskBytes int64
	// IdleTime is how long after the last request the model is put to Rest; 0 means never.
	IdleTime time.Duration
	// StallTime is how long one pass may take; 0 means five minutes on a card, and an hour where the CPU computes.
	StallTime time.Duration
	// OnStall, if set, is called on a goroutine of its own when a pass has taken longer. The model is lost by then.
	OnStall func(took time.Duration)
	// Script is for tests. It returns the text that the model is made to write, markers and think tags included,
	// before it ends its turn; "" leaves the model free. It is called on the request's goroutine.
	Script func(r Request, prompt string) string
}

// Engine holds at most one model. All its methods are safe for concurrent use. It loads no native library, and
// touches no GPU, before the first Load.
type Engine struct {
	config Config
	// turn is held by whoever drives or frees the model. Go serves a channel's waiters in order, so it is the queue.
	turn chan struct{}

	mu          sync.Mutex // guards the fields below
	model       *model
	change      *change // the latest load or unload, until it has ended
	loadErr     error
	admitted    int // requests that wait or run
	working     bool
	active      Usage
	totals      Totals
	history     []Record
	subscribers []*subscriber
}

// change is a load or an unload. Each cancels the one before and waits for it.
type change struct {
	id       string // of the model to load; empty for an unload
	cancel   context.CancelFunc
	done     chan struct{}
	progress Progress
}

// New returns an engine without a model.
func New(config Config) *Engine {
	if config.Queue == 0 {
		config.Queue = 16
	}
	return &Engine{config: config, turn: make(chan struct{}, 1)}
}

// Source is a model that may still have to be downloaded.
type Source struct {
	ID string
	// Fetch gets the files onto the disk. It returns soon after ctx ends.
	Fetch func(ctx context.Context, progress func(Progress)) (Files, error)
}

// Files are what a load reads.
type Files struct {
	ID      string // the name under which the model answers
	Runtime string // the folder of a runtime pack
	Model   string // any shard of a GGUF model
	Encoder string // its image encoder (mmproj), if it has one
	Head    string // its draft head, if that is a file of its own; Options.DraftModel takes its place
}

// Load replaces the model, and returns when the new one can answer. Requests wait meanwhile. The old model is given
// up only once the new one's files have proved whole. Ending ctx, an Unload or another Load cancels it.
func (e *Engine) Load(ctx context.Context, source Source, o Options) error {
	if err := o.Validate(); err != nil {
		return err
	}
	ctx, c := e.begin(ctx, source.ID)
	m, err := e.load(ctx, source, o, func(p Progress) {
		e.mu.Lock()
		defer e.mu.Unlock()
		c.progress = p
	})
	if err == nil {
		e.warm(m)
	}
	e.end(c, m, err)
	return err
}

// Unload cancels a load, ends the running request and frees the model's memory.
func (e *Engine) Unload() {
	_, c := e.begin(context.Background(), "")
	e.release()
	e.end(c, nil, nil)
}

// Close is Unload, for an engine's owner.
func (e *Engine) Close() { e.Unload() }

func (e *Engine) begin(ctx context.Context, id string) (context.Context, *change) {
	ctx, cancel := context.WithCancel(ctx)
	c := &change{id: id, cancel: cancel, done: make(chan struct{})}
	e.mu.Lock()
	before := e.change
	e.change, e.loadErr = c, nil
	if id != "" {
		e.notify(StateChanged, Record{})
	}
	e.mu.Unlock()
	if before != nil {
		before.cancel()
		<-before.done
	}
	return ctx, c
}

func (e *Engine) end(c *change, loaded *model, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if loaded != nil {
		e.model = loaded
	}
	if e.change == c {
		e.change = nil
		if !errors.Is(err, context.Canceled) {
			e.loadErr = err
		}
	}
	e.notify(StateChanged, Record{})
	c.cancel()
	close(c.done)
}

// release frees the model, if there is one. Only the current change may call it.
func (e *Engine) release() {
	e.mu.Lock()
	m := e.model
	e.model = nil
	e.mu.Unlock()
	if m == nil {
		return
	}
	m.retire()
	e.turn <- struct{}{}
	e.remember(m)
	m.close()
	<-e.turn
	debug.FreeOSMemory()
	slog.Debug("unloaded", "model", m.info.ID)
}

// current returns the model once no load is under way. It calls waiting before it blocks.
func (e *Engine) current(ctx context.Context, waiting func()) (*model, error) {
	for {
		e.mu.Lock()
		m, c, loadErr := e.model, e.change, e.loadErr
		e.mu.Unlock()
		switch {
		case c != nil:
		case m != nil:
			return m, nil
		case loadErr != nil:
			cause, remedy := fault.Explain(loadErr)
			return nil, fault.New(fault.NoModel, "No model is loaded. %s", cause).Fix("%s", remedy)
		default:
			return nil, fault.New(fault.NoModel, "No model is loaded.").Fix("Pick one in the window, or start Shale with --model.")
		}
		waiting()
		select {
		case <-c.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Stats returns a snapshot. It never waits for the model.
func (e *Engine) Stats() Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := Stats{State: Unloaded, Err: e.loadErr, Queued: e.admitted, Totals: e.totals, History: slices.Clone(e.history)}
	switch {
	case e.change != nil && e.change.id != "":
		s.State, s.Progress, s.Model.ID = Loading, e.change.progress, e.change.id
	case e.model != nil:
		s.State, s.Model, s.Experts = Ready, e.model.info, e.model.experts()
		s.Vision = e.model.eyes.stats()
		s.Model.Notes = slices.Clone(s.Model.Notes)
		if e.working {
			s.State, s.Active = Working, e.active
		}
	case e.loadErr != nil:
		s.State = Failed
	}
	if e.working {
		s.Queued--
	}
	return s
}

// Heat returns the expert tier's map, or the zero Heat if the model does not use the tier.
func (e *Engine) Heat() Heat {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.model == nil || e.model.runner.Tier == nil {
		return Heat{}
	}
	x := e.model.experts()
	routes, resident := e.model.runner.Tier.Heat()
	return Heat{Layers: x.Layers, PerLayer: x.PerLayer, Routes: routes, Resident: resident}
}
