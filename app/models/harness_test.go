package models_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shale/app/models"
	"shale/app/models/modelstest"
	"shale/engine"
	"shale/engine/chat"
	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/sample"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

// tinyModels generates one model, and names a copy of it for each name. The first is the default.
func tinyModels(t *testing.T, names ...string) (specs []models.Spec) {
	t.Helper()
	enginetest.Runtime(t)
	content := read(t, enginetest.Generate(t, synth.TinyDense()))
	for _, name := range names {
		path := filepath.Join(t.TempDir(), name+".gguf")
		write(t, path, content)
		o := options.Engine{CPUOnly: true, ContextTokens: 1 << 15, Threads: 1, Drafts: options.DraftsOff}
		specs = append(specs, modelstest.Spec(t, name, engine.Files{Model: path}, o))
	}
	return specs
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	must(t, os.WriteFile(path, content, 0o600))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// leastRAM is the free RAM that a model needs, in whole KiB.
func leastRAM(spec models.Spec) (bytes int64) {
	fits := sort.Search(64*units.GiB/units.KiB, func(kib int) bool {
		_, err := engine.Plan(spec.Files, spec.Options, plan.Machine{FreeRAMBytes: int64(kib) * units.KiB})
		return err == nil
	})
	return int64(fits) * units.KiB
}

// cramped is a pool on a PC that holds one of the models at a time. It counts the loads of weights.
func cramped(t *testing.T, specs ...models.Spec) (*models.Pool, *modelstest.Source, *atomic.Int32) {
	t.Helper()
	fits := leastRAM(specs[0])
	var pool *models.Pool
	var loads atomic.Int32
	pool, source := modelstest.NewPool(t, models.Config{Engine: engine.Config{
		Machine: func([]plan.Card) plan.Machine {
			if len(pool.InMemory()) > 0 {
				return plan.Machine{FreeRAMBytes: fits - units.KiB}
			}
			return plan.Machine{FreeRAMBytes: fits}
		},
		Weights: func(_ plan.Plan, load func() (*runner.Weights, error)) (*runner.Weights, error) {
			loads.Add(1)
			return load()
		},
	}}, specs...)
	must(t, pool.Wake(t.Context(), ""))
	return pool, source, &loads
}

// roomy is a pool whose default is loaded, on a PC that holds all its models.
func roomy(t *testing.T, config models.Config, specs ...models.Spec) (*models.Pool, *modelstest.Source) {
	t.Helper()
	config.Engine.FreeRAM = func() (int64, error) { return 64 * units.GiB, nil }
	pool, source := modelstest.NewPool(t, config, specs...)
	must(t, pool.Wake(t.Context(), ""))
	return pool, source
}

func loadedNames(pool *models.Pool) (names []string) {
	for _, m := range pool.Stats().All() {
		if m.Loaded() {
			names = append(names, m.Model.ID)
		}
	}
	return names
}

func wantLoaded(t *testing.T, pool *models.Pool, want ...string) {
	t.Helper()
	if got := loadedNames(pool); !slices.Equal(got, want) {
		t.Errorf("loaded: %q, want %q", got, want)
	}
}

// ask is a request that a tiny model answers with noise; without a limit, until it is stopped.
func ask(model string, maxTokens int) engine.Request {
	return engine.Request{
		Model: model, Messages: []chat.Message{{Role: chat.User, Text: "hi"}}, MaxTokens: maxTokens, Effort: chat.EffortOff,
		Sampling: sample.Options{Temperature: new(0.0)},
	}
}

func wantAnswer(t *testing.T, pool *models.Pool, name, from string) {
	t.Helper()
	if got, err := pool.Generate(t.Context(), ask(name, 2), nil); err != nil || got.Model != from {
		t.Errorf("%q was answered by %q with %v, want %q", name, got.Model, err, from)
	}
}

// pending is a request on its way.
type pending struct {
	cancel context.CancelFunc
	done   chan struct{}
	result engine.Result
	err    error
}

// send starts a request, and returns at its first event or at its end.
func send(t *testing.T, pool *models.Pool, r engine.Request) *pending {
	ctx, cancel := context.WithCancel(t.Context())
	p := &pending{cancel: cancel, done: make(chan struct{})}
	heard := make(chan struct{})
	hear := sync.OnceFunc(func() { close(heard) })
	go func() {
		defer hear()
		defer close(p.done)
		p.result, p.err = pool.Generate(ctx, r, func(engine.Event) { hear() })
	}()
	<-heard
	return p
}

func (p *pending) wait() error {
	<-p.done
	return p.err
}

func (p *pending) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// hold stops a model between two passes, without keeping a lease on it.
func hold(t *testing.T, pool *models.Pool, name string) (release func()) {
	t.Helper()
	model, done, err := pool.Acquire(t.Context(), name)
	must(t, err)
	done()
	return enginetest.Hold(t, model.Inspect)
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(2 * time.Millisecond); !done(); <-tick {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
