package engine

import (
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"time"

	"shale/engine/prefix"
	"shale/internal/fault"
	"shale/internal/units"
)

// Unless its budget is set, a model's prompt cache takes a third of the RAM that the model has left free, up to these.
const (
	mostPromptRAM = 8 * units.GiB
	lowPromptRAM  = units.GiB // in low-RAM mode
)

// Prompts is the prompt cache of all models, loaded or not. It is safe for concurrent use.
type Prompts struct {
	dir   string
	store *prefix.Store

	mu      sync.Mutex // guards the fields below
	models  []*Model   // those that are not freed yet
	onClear []func()
}

// NewPrompts touches no file. Without a folder, prompts are kept in RAM only. A budget of 0 is chosen by the engine,
// and one of less than 0 keeps nothing.
func NewPrompts(dir string, ramBytes, diskBytes int64) *Prompts {
	return &Prompts{dir: dir, store: prefix.NewStore(dir, prefix.Budget{RAMBytes: ramBytes, DiskBytes: diskBytes})}
}

// Ticket is a request's arrival, which may be long before a model gets it.
type Ticket struct {
	ID      int64
	Arrived time.Time
	stamp   prefix.Stamp
}

// Ticket notes that a request arrives now. A Forget or a Clear from now on covers it.
func (p *Prompts) Ticket(id int64, r Request) Ticket {
	t := Ticket{ID: id, Arrived: time.Now(), stamp: p.store.Stamp(r.Owner)}
	if r.Transient {
		t.stamp = t.stamp.Transient()
	}
	return t
}

// Forget ends the replies of a Request.Owner, and removes all that they have left in the prompt cache, whichever model
// read them and whether or not it is loaded. It waits for the disk, but never for a model.
func (p *Prompts) Forget(owner string) error {
	for _, m := range p.open() {
		m.cancelRepliesOf(owner)
	}
	return p.forgot(p.store.Forget(owner))
}

// Clear empties the prompt cache. The requests under way go on, and leave nothing in it.
func (p *Prompts) Clear() error {
	err := p.store.Clear()
	p.mu.Lock()
	onClear := slices.Clone(p.onClear)
	p.mu.Unlock()
	for _, forget := range onClear {
		forget()
	}
	return p.forgot(err)
}

// OnClear is for whoever keeps copies of conversations in RAM. Each Clear from now on calls forget.
func (p *Prompts) OnClear(forget func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onClear = append(p.onClear, forget)
}

// MayKeep reports whether a copy of a request may stay in RAM: the cache is on there, and has not forgotten the request.
func (p *Prompts) MayKeep(t Ticket) bool { return !p.store.RAMOff() && !p.store.Forgotten(t.stamp) }

// forgot has every model follow the store, which has just forgotten something with the given outcome.
func (p *Prompts) forgot(err error) error {
	for _, m := range p.open() {
		m.encoder.forget()
		m.documents.Forget()
		m.sched.Forget()
	}
	if err != nil {
		return fault.New(fault.Runtime, "A file of the prompt cache, which holds the text of prompts, could not be removed: %w.", err).
			Fix("Check the permissions of %s, and try again.", p.dir)
	}
	return nil
}

// SetBudgets changes the budgets. Turning either off empties the cache.
func (p *Prompts) SetBudgets(ramBytes, diskBytes int64) error {
	if p.store.SetBudget(prefix.Budget{RAMBytes: ramBytes, DiskBytes: diskBytes}) {
		return p.Clear()
	}
	return nil
}

// Tidy removes the conversations that have expired. Every load does so too.
func (p *Prompts) Tidy() { p.store.Tidy() }

// DiskBytes is the size of all models' prompt files. It reads the disk.
func (p *Prompts) DiskBytes() int64 { return p.store.DiskBytes() }

// Saving reports whether a conversation is being written to the disk.
func (p *Prompts) Saving() bool { return p.store.Saving() }

func (p *Prompts) open() []*Model {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.models)
}

func (p *Prompts) add(m *Model) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.models = append(p.models, m)
}

func (p *Prompts) remove(m *Model) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.models = slices.DeleteFunc(p.models, func(other *Model) bool { return other == m })
}

// openCache starts the prompt cache of a model that has just been loaded.
func (l *loader) openCache(m *Model) *prefix.Cache {
	free, _ := l.config.FreeRAM() // the load has just read it; without a reading, nothing is kept in RAM
	o := prefix.Options{UsualRAMBytes: min(max(free-l.plan.RAM.GrowthBytes, 0)/3, mostPromptRAM)}
	if l.plan.Mapped() {
		o.UsualRAMBytes = min(o.UsualRAMBytes, lowPromptRAM)
	}
	var err error
	if o.Identity, err = l.identity(m); err != nil {
		slog.Warn("this load's prompt files will be of no use to the next", "error", err)
		rand.Read(o.Identity[:])
	}
	return l.config.Prompts.store.Open(o)
}
