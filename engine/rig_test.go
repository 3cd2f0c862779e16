package engine_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"shale/engine"
	"shale/engine/enginetest"
	"shale/internal/options"
	"shale/internal/units"
)

// setup is an engine.Config with its prompt cache's folder and budgets.
type setup struct {
	PromptDir                           string
	PromptRAMBytes, PromptDiskBytes     int64
	ProfileDir                          string
	FreeRAM                             func() (int64, error)
	QuietTime, StallTime, LoadStallTime time.Duration
	OnStall                             func(time.Duration)
	Script                              func(engine.Request, string) string
}

// rig is one model after another, on one prompt cache.
type rig struct {
	*engine.Model
	*engine.Prompts
	config  engine.Config
	files   engine.Files
	options options.Engine
	closed  bool

	mu      sync.Mutex // guards records
	records []engine.Record
}

func plenty() (int64, error) { return 64 * units.GiB, nil }

func newRig(t *testing.T, s setup) *rig {
	t.Helper()
	if s.FreeRAM == nil {
		s.FreeRAM = plenty
	}
	e := &rig{Prompts: engine.NewPrompts(s.PromptDir, s.PromptRAMBytes, s.PromptDiskBytes)}
	e.config = engine.Config{
		FreeRAM: s.FreeRAM, Prompts: e.Prompts, ProfileDir: s.ProfileDir, Script: s.Script,
		QuietTime: s.QuietTime, StallTime: s.StallTime, LoadStallTime: s.LoadStallTime, OnStall: s.OnStall,
	}
	t.Cleanup(e.Close)
	return e
}

func fromDisk(t *testing.T, path string) engine.Files {
	t.Helper()
	return engine.Files{ID: filepath.Base(path), Runtime: enginetest.Runtime(t), Model: path}
}

func loaded(t *testing.T, s setup, path string, o options.Engine) *rig {
	t.Helper()
	e := newRig(t, s)
	if err := e.Load(t.Context(), fromDisk(t, path), o); err != nil {
		t.Fatal(err)
	}
	return e
}

// Load replaces the model.
func (e *rig) Load(ctx context.Context, files engine.Files, o options.Engine) error {
	e.Close()
	model, err := engine.Open(ctx, e.config, files, o)
	if err == nil {
		e.Model, e.files, e.options, e.closed = model, files, o, false
	}
	return err
}

// Close frees the model. The next Generate opens it again.
func (e *rig) Close() {
	if e.Model != nil {
		e.Model.Close()
		e.closed = true
	}
}

func (e *rig) Generate(ctx context.Context, r engine.Request, emit func(engine.Event)) (engine.Result, error) {
	if e.closed {
		if err := e.Load(ctx, e.files, e.options); err != nil {
			return engine.Result{}, err
		}
	}
	if err := r.Validate(); err != nil {
		return engine.Result{}, err
	}
	reply := e.Submit(ctx, e.Ticket(0, r), r)
	result, err := reply.Stream(emit)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.records = append(e.records, reply.Record())
	return result, err
}

// span is when a request got its slot, and when it got its last token.
func span(r engine.Record) (from, to time.Time) {
	from = r.Began.Add(r.QueueTime)
	return from, from.Add(r.PrefillTime + r.ReplyTime)
}

// mostAtOnce is how many requests have held a slot at one time.
func (e *rig) mostAtOnce() (most int) {
	for _, r := range e.records {
		moment, _ := span(r)
		running := 0
		for _, other := range e.records {
			if from, to := span(other); !from.After(moment) && to.After(moment) {
				running++
			}
		}
		most = max(most, running)
	}
	return most
}

// Hold stops the model between two passes, until release is called.
func (e *rig) Hold(t *testing.T) (release func()) { return enginetest.Hold(t, e.Inspect) }
