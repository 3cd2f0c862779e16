// Package engine runs one language model in-process and answers requests from a bounded queue.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"shale/engine/modelfile"
	"shale/engine/plan"
	"shale/engine/prefix"
	"shale/engine/runner"
	"shale/internal/fault"
	"shale/internal/options"
)

// Config is what an engine needs of the machine.
type Config struct {
	// FreeRAM reads how much RAM a model may take now.
	FreeRAM func() (bytes int64, err error)
	// Machine, if set, corrects what the runtime says of the cards, and takes FreeRAM's place in planning.
	Machine func([]plan.Card) plan.Machine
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
	// LoadStallTime is how long a load whose files are on the disk may go without progress; 0 means half an hour.
	LoadStallTime time.Duration
	// OnStall, if set, is called on a goroutine of its own when either has taken longer. The model is lost by then.
	OnStall func(took time.Duration)
	// Weights, if set, is called in the place of load, which reads a model's weights for a plan. So the benchmark can
	// give one copy to several loads, and to their peer.
	Weights func(p plan.Plan, load func() (*runner.Weights, error)) (*runner.Weights, error)
	// Script is for tests. It returns the text that the model is made to write, markers and think tags included,
	// before it ends its turn; "" leaves the model free. It is called on the request's goroutine.
	Script func(r Request, prompt string) string
}

// Engine holds at most one model. All its methods are safe for concurrent use. It loads no native library, and
// touches no GPU, before the first Load.
type Engine struct {
	config  Config
	prompts *prefix.Store

	mu          sync.Mutex // guards the fields below, and what jobs show of themselves
	model       *model
	resting     *recipe // the model that the next request loads, while there is none
	change      *change // the latest load or unload, until it has ended
	loadErr     error
	repair      repair // zero unless it waits for its model's files
	slots       int    // of the latest model
	admitted    []*job // those that wait or run
	running     []*job // oldest first
	lastID      int64
	idleTime    time.Duration
	idle        *time.Timer
	totals      Totals
	history     []Record
	subscribers []*subscriber
}

// change is a load or an unload. Each cancels the one before and waits for it.
type change struct {
	id       string // of the model to load; empty for an unload
	before   *change
	ctx      context.Context
	cancel   context.CancelFunc
	done     chan struct{}
	progress Progress
	noted    modelfile.Set // once the files are on the disk
	err      error         // why a load failed, once done is closed
}

// New returns an engine without a model.
func New(config Config) *Engine {
	if config.Queue == 0 {
		config.Queue = 16
	}
	prompts := prefix.NewStore(config.PromptDir, prefix.Budget{RAMBytes: config.PromptRAMBytes, DiskBytes: config.PromptDiskBytes})
	return &Engine{config: config, prompts: prompts, slots: 1, idleTime: config.IdleTime}
}

// Source is a model that may still have to be downloaded.
type Source struct {
	ID string
	// Fetch gets the files onto the disk. It returns soon after ctx ends.
	Fetch func(ctx context.Context, progress func(Progress)) (Files, error)
	// Began, if set, is called as soon as requests wait for this load.
	Began func()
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
func (e *Engine) Load(ctx context.Context, source Source, o options.Engine) error {
	if err := o.Validate(); err != nil {
		return err
	}
	e.mu.Lock()
	c := e.begin(ctx, source.ID)
	if e.model == nil {
		e.slots = max(o.Parallel, 1)
	}
	e.mu.Unlock()
	if source.Began != nil {
		source.Began()
	}
	return e.replace(c, source, o)
}

// replace carries out a load.
func (e *Engine) replace(c *change, source Source, o options.Engine) error {
	c.await()
	var files Files
	watch := &watchdog{}
	stopWatching := e.watchLoad(watch)
	fetch := source.Fetch
	source.Fetch = func(ctx context.Context, progress func(Progress)) (_ Files, err error) {
		if files, err = fetch(ctx, progress); err != nil {
			return files, err
		}
		watch.beat() // not before, since a download may pause for any time
		noted := modelfile.Note(files.Model, files.Encoder, cmp.Or(o.DraftModel, files.Head))
		e.mu.Lock()
		defer e.mu.Unlock()
		c.noted = noted
		return files, nil
	}
	m, err := e.load(c.ctx, source, o, func(p Progress) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if watch.working() && p != c.progress {
			watch.beat()
		}
		c.progress = p
	})
	if err == nil {
		m.files, m.options, m.noted = files, o, c.noted
		e.warm(m)
		e.start(m)
		go e.watchFiles(m)
	}
	stopWatching()
	e.end(c, m, err)
	return err
}

// Unload cancels a load, ends the requests and frees the model's memory. It returns when the prompt cache is on disk.
func (e *Engine) Unload() {
	e.mu.Lock()
	c := e.begin(context.Background(), "")
	e.resting = nil
	e.mu.Unlock()
	e.unload(c)
}

func (e *Engine) unload(c *change) {
	c.await()
	e.release()
	e.end(c, nil, nil)
}

// Close is Unload, for an engine's owner.
func (e *Engine) Close() { e.Unload() }

// begin makes a change the latest. The caller holds e.mu, and calls await before it does anything.
func (e *Engine) begin(ctx context.Context, id string) *change {
	e.endRepair()
	c := &change{id: id, before: e.change, done: make(chan struct{})}
	c.ctx, c.cancel = context.WithCancel(ctx)
	if e.change, e.loadErr = c, nil; id != "" {
		e.notify(StateChanged, Record{})
	}
	return c
}

func (c *change) await() {
	if before := c.before; before != nil {
		c.before = nil
		before.cancel()
		<-before.done
	}
}

func (e *Engine) end(c *change, loaded *model, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if loaded != nil {
		e.model, e.slots = loaded, len(loaded.runner.Sequences)
	}
	if e.change == c {
		if e.change = nil; loaded != nil {
			e.resting = nil
		}
		if !errors.Is(err, context.Canceled) {
			e.loadErr, c.err = err, err
		}
		e.notify(StateChanged, Record{})
	}
	e.touch()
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
	select {
	case <-m.scheduler.done:
	case <-m.scheduler.watch.stalled:
	}
	debug.FreeOSMemory()
	slog.Debug("unloaded", "model", m.info.ID)
}

// current returns the model once no load is under way, and loads one that rests. It calls waiting before it blocks.
func (e *Engine) current(ctx context.Context, waiting func()) (*model, error) {
	var awaited *change
	for {
		e.mu.Lock()
		m, c, loadErr := e.model, e.change, e.loadErr
		if outage := e.repair.outage; outage != nil {
			e.mu.Unlock()
			return nil, outage
		}
		// A load that fails is tried again by the next request, but not by those that waited for it.
		if c == nil && m == nil && e.resting != nil && (awaited == nil || awaited.err == nil) {
			c = e.awaken()
		}
		e.touch()
		e.mu.Unlock()
		switch {
		case c != nil:
		case m != nil:
			return m, nil
		case loadErr != nil:
			cause, remedy := fault.Explain(loadErr)
			return nil, fault.New(fault.NoModel, "No model is loaded. %s", cause).Fix("%s", remedy)
		default:
			return nil, errNoModel()
		}
		waiting()
		select {
		case <-c.done:
			awaited = c
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func errNoModel() error {
	return fault.New(fault.NoModel, "No model is loaded.").Change("model", "Pick one in the window, or set %s.")
}

// state returns the engine's state, and the model that it is about. The caller holds e.mu.
func (e *Engine) state() (State, Info) {
	var resting Info
	if e.resting != nil {
		resting = e.resting.info
		resting.Devices, resting.HostBytes = nil, 0
	}
	switch {
	case e.change != nil && e.change.id != "" && e.change.id == resting.ID:
		return Loading, resting
	case e.change != nil && e.change.id != "":
		return Loading, Info{ID: e.change.id}
	case e.model != nil && len(e.running) > 0:
		return Working, e.model.info
	case e.model != nil:
		return Ready, e.model.info
	case e.loadErr != nil:
		return Failed, resting
	}
	return Unloaded, resting
}

// Stats returns a snapshot. It never waits for the model.
func (e *Engine) Stats() Stats {
	s, m := e.ownStats()
	if m != nil { // outside the engine's lock, which the watchdog needs whatever these wait for
		s.Experts = m.experts()
		s.Vision = m.eyes.stats()
		s.Prompts = m.scheduler.prompts()
	}
	return s
}

// ownStats returns what the engine's lock guards, and the model if one is loaded.
func (e *Engine) ownStats() (s Stats, loaded *model) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s = Stats{Err: e.loadErr, Queued: len(e.admitted) - len(e.running), Totals: e.totals, History: slices.Clone(e.history)}
	s.State, s.Model = e.state()
	s.Model.Notes, s.Model.Devices = slices.Clone(s.Model.Notes), slices.Clone(s.Model.Devices)
	s.restingSees = e.model == nil && e.resting != nil && e.resting.sees && e.resting.info.ID == s.Model.ID
	switch s.State {
	case Loading:
		s.Progress, s.Files = e.change.progress, e.change.noted
	case Ready, Working:
		loaded, s.Files = e.model, e.model.noted
		s.Outage = cmp.Or(loaded.outage, loaded.scheduler.watch.overdue())
	case Unloaded, Failed:
		s.Resting, s.Outage = e.resting != nil, e.repair.outage
	}
	for _, j := range e.running {
		s.Running = append(s.Running, j.status)
	}
	if s.State == Working {
		s.Active = s.Running[0].Usage
	}
	return s, loaded
}

// Heat returns the expert tier's map, or the zero Heat if the model does not use the tier.
func (e *Engine) Heat() Heat {
	m := e.loaded()
	if m == nil || m.runner.Tier == nil {
		return Heat{}
	}
	x := m.experts()
	routes, resident := m.runner.Tier.Heat()
	return Heat{Layers: x.Layers, PerLayer: x.PerLayer, Routes: routes, Resident: resident}
}

// loaded returns the model, or nil. It may be freed at any time, after which only its statistics can be read.
func (e *Engine) loaded() *model {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.model
}
