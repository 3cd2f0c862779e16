// Package models keeps the pool of loaded models. A request names one, or takes the default; the pool loads it beside
// the others or in their place, and frees those that are idle. It loads only what is installed, and downloads nothing.
package models

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"shale/engine"
	"shale/internal/options"
	"shale/internal/units"
)

// Ref is a model by both of its names.
type Ref struct {
	ID   string // the installer's, which is a path for the user's own file
	Name string // what clients call it

	Embeds bool // it is an embedding model, as far as its installed file tells
}

// Spec is all that a load needs.
type Spec struct {
	Ref
	Files   engine.Files
	Options options.Engine
	Notes   []string // what the user should know of this load
}

// Installed is a model that a request can name.
type Installed struct {
	Ref
	Title         string // for people
	ContextTokens int    // 0 if only a load can tell
	TakesPictures bool
	Loaded        bool
	Default       bool
}

// Source says what is installed, and how the user wants it loaded. Its methods may read the disk. Library is the real one.
type Source interface {
	List() []Installed
	// Find returns the installed model that a request means by a name.
	Find(name string) (Ref, bool)
	// Chosen is the default model of the settings, installed or not. Its ID is empty before the first setup.
	Chosen() Installed
	// Spec takes the present settings.
	Spec(id string) (Spec, error)
}

// Config is what a pool works with.
type Config struct {
	Source  Source
	Drivers *Drivers      // nil takes the runtime and the cards as each Spec gives them
	Engine  engine.Config // for every model; it has Prompts
	// Queue is how many requests may wait behind a model's running ones; 0 means 16.
	Queue int
	// IdleTime is the first value of SetIdleTime.
	IdleTime time.Duration
}

// Pool is safe for concurrent use.
type Pool struct {
	config  Config
	turn    *semaphore.Weighted // held by the one load under way; the others get it in the order of their arrival
	alive   context.Context     // ends with Close
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	// mu guards the fields below and all entries. It is never held over a call to a disk, a driver or a model's goroutine,
	// so Stats never waits.
	mu      sync.Mutex
	entries map[string]*entry // by id
	changed chan struct{}     // closed and replaced whenever a waiting load should look again
	closing int               // models that are out of their entries, but not freed yet
	retired int               // counts the models that have left their entries

	chosen    *entry  // the default model; nil before the first setup
	wakes     bool    // a request that names no model loads it
	choice    choice  // what the settings say of it
	switching *Switch // the change of default under way
	failure   failure // of the last load of a default

	idleTime time.Duration
	reserve  *units.Size // takes the place of the settings' reserve

	requests    []*request // those that wait or run
	lastID      int64
	totals      engine.Totals
	history     []engine.Record
	subscribers []*subscriber
}

// entry is a model that has been asked for, loaded or not.
type entry struct {
	Ref
	model *engine.Model // nil unless it is loaded
	spec  Spec          // of its last load that succeeded
	info  engine.Info   // likewise
	load  *load         // queued or under way

	leases  int
	waiters []*waiter
	running int // requests that have had a slot, and have not ended

	draining bool // it gets no new leases, since another model waits for its place
	leaving  bool // it is freed as soon as it is idle
	idle     *time.Timer

	loadedAt, idleSince time.Time
	loadTime            time.Duration

	refusal refusal
	repair  repair
}

type failure struct {
	err error
	ref string // the model that did not load
}

// New returns a pool without models. It reads the settings for the default's name.
func New(config Config) *Pool {
	config.Queue = cmp.Or(config.Queue, 16)
	p := &Pool{config: config, idleTime: config.IdleTime, turn: semaphore.NewWeighted(1), entries: map[string]*entry{}, changed: make(chan struct{})}
	p.alive, p.stop = context.WithCancelCause(context.Background())
	p.FollowSettings()
	return p
}

// Close ends every request and load, and frees the models. It returns when their prompt caches are on the disk.
func (p *Pool) Close() {
	p.mu.Lock()
	p.stop(errUnloadedAll)
	p.mu.Unlock()
	p.UnloadAll()
	p.workers.Wait()
}

// entryFor needs p.mu held.
func (p *Pool) entryFor(ref Ref) *entry {
	e := p.entries[ref.ID]
	if e == nil {
		e = &entry{}
		p.entries[ref.ID] = e
	}
	if e.model == nil { // a loaded model answers under the name that it was loaded with
		e.Ref = ref
	}
	return e
}

// broadcast needs p.mu held.
func (p *Pool) broadcast() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// lockWhen takes p.mu at a time when ready, which is called with it held, reports true, unless ctx ends first.
func (p *Pool) lockWhen(ctx context.Context, ready func() bool) error {
	for {
		p.mu.Lock()
		if ready() {
			return nil
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Prompts is the prompt cache of all models.
func (p *Pool) Prompts() *engine.Prompts { return p.config.Engine.Prompts }
