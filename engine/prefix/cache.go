package prefix

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"shale/internal/units"
)

const (
	// leastTokens is the size below which a conversation is read again sooner than it is kept.
	leastTokens = 33
	// leastEarlyTokens is the size from which a conversation goes to disk while it is still in use.
	leastEarlyTokens = 1024
	// restoreGain is about how many tokens are restored in the time that reading one takes.
	restoreGain = 64
	// leastBacklog is how much may wait for the disk beyond the budget, if the budget is smaller.
	leastBacklog = units.GiB
	// mostSnapshots is how many a conversation keeps where RAM is plenty.
	mostSnapshots = 8
)

// Parked is a conversation outside the context. It is never changed.
type Parked struct {
	Conversation
	State []byte // the model's, after all its tokens
	Head  []byte // the draft head's, if there is one
}

// parts lists all its data, the snapshots' last.
func (p *Parked) parts() [][]byte {
	parts := [][]byte{p.State, p.Head}
	for _, s := range p.Snapshots {
		parts = append(parts, s.Data)
	}
	return parts
}

// Options describe the model of a cache.
type Options struct {
	Identity      [32]byte // a hash of all that a state depends on
	UsualRAMBytes int64    // the budget, unless the store has one
}

// Stats describe a cache.
type Stats struct {
	Conversations                       int
	RAMBytes, DiskBytes                 int64
	Parks, Restores, Evictions, Dropped int64
}

// Cache holds the parked conversations of one model. It is safe for concurrent use, and only Open, Load and Close
// wait for the disk.
type Cache struct {
	store     *Store
	options   Options
	discarded atomic.Bool
	wake      chan struct{} // for the writer
	done      chan struct{}

	mu       sync.Mutex // guards the fields below, and the entries
	entries  []*entry   // the least recently used first
	live     [][]byte   // the snapshots of the conversations in the context
	trash    []string   // files for the writer to remove
	released int64      // bytes given up since the writer last returned memory to the OS
	closing  bool
	counts   Stats
}

// entry is a conversation in RAM, on disk or both.
type entry struct {
	outline Conversation // without the snapshots' data
	used    time.Time
	parked  *Parked // nil if it is not in RAM
	file    string  // empty if it is not on disk
	bytes   int64   // of the file, written or not
	due     bool    // the writer is to store it
	leaving bool    // it stays in RAM only until then
}

// Open starts a cache with what the folder holds for a model. A folder that cannot be used leaves it to RAM.
func (s *Store) Open(o Options) *Cache {
	c := &Cache{store: s, options: o, wake: make(chan struct{}, 1), done: make(chan struct{})}
	s.Tidy()
	c.scan()
	s.mu.Lock()
	s.caches = append(s.caches, c)
	s.mu.Unlock()
	c.sweep() // of what was forgotten during the scan
	go c.write()
	return c
}

// scan takes up this model's files.
func (c *Cache) scan() {
	stamp := c.store.Stamp("")
	files, _ := c.store.list() // Tidy has reported it
	for _, f := range files {
		if f.unfinished || f.model != modelName(c.options.Identity) {
			continue
		}
		outline, err := readOutline(f.path, c.options.Identity)
		switch {
		case err == nil:
			outline.Stamp = Stamp{owner: f.owner, epoch: stamp.epoch}
			c.entries = append(c.entries, &entry{outline: outline, used: f.used, file: f.path, bytes: f.bytes})
		case errors.Is(err, errDamaged):
			slog.Warn("dropped a file of the prompt cache", "error", err)
			c.counts.Dropped++
			c.store.discard(f.path)
		}
	}
}

// Flush starts to write the conversations in RAM to the disk, as far as its budget goes.
func (c *Cache) Flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		e.due = e.file == "" && c.Budget().DiskBytes > 0
	}
	c.signal()
}

// Close is Flush, and returns when that has ended.
func (c *Cache) Close() {
	c.Flush()
	c.mu.Lock()
	c.closing, c.live = true, nil
	c.mu.Unlock()
	c.signal()
	<-c.done

	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	s.caches = slices.DeleteFunc(s.caches, func(other *Cache) bool { return other == c })
}

// Budget is how many bytes the cache may keep now.
func (c *Cache) Budget() Budget { return c.store.limits(c.options.UsualRAMBytes) }

// Discard gives up all conversations, and takes no more. It is for a model whose states cannot be trusted.
func (c *Cache) Discard() {
	c.discarded.Store(true)
	c.sweep()
}

func (c *Cache) mayKeep(stamp Stamp) bool { return !c.discarded.Load() && !c.store.Forgotten(stamp) }

// sweep gives up what is forgotten, has expired or is past the budget.
func (c *Cache) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range slices.Clone(c.entries) {
		if !c.mayKeep(e.outline.Stamp) || expired(e.used) {
			c.remove(e)
		}
	}
	c.fit()
	c.signal()
}

func (c *Cache) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Hit is a parked conversation that suits a prompt.
type Hit struct {
	Match
	Gain   int     // Keep, less what restoring costs, in tokens; 0 if there is no hit
	Parked *Parked // nil if it must be loaded
	entry  *entry
}

// Gain is how many tokens' reading it saves to restore a conversation of some length for the first keep of them.
func Gain(keep, length int) int { return keep - length/restoreGain }

// Find returns the conversation of at most room tokens that saves a prompt most, and the match of the most alike.
func (c *Cache) Find(prompt []int32, room int) (hit Hit, closest Match) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		m := e.outline.Match(prompt)
		closest = Closer(closest, m)
		gain := Gain(m.Keep, len(e.outline.Tokens))
		if gain > 0 && gain >= hit.Gain && len(e.outline.Tokens) <= room {
			hit = Hit{Match: m, Gain: gain, Parked: e.parked, entry: e}
		}
	}
	return hit, closest
}

// Closer returns the match that shares more and, of equals, one that does not differ.
func Closer(a, b Match) Match {
	if b.Shared > a.Shared || b.Shared == a.Shared && (a == Match{} || !b.Differs && b.Shared > 0) {
		return b
	}
	return a
}

// Load reads a hit from disk, without the snapshots past its Keep. A file that fails its checks is dropped.
func (c *Cache) Load(ctx context.Context, hit Hit) (*Parked, error) {
	c.mu.Lock()
	path := hit.entry.file
	c.mu.Unlock()
	c.store.files.RLock()
	p, err := readFile(ctx, path, c.options.Identity, hit.Keep)
	c.store.files.RUnlock()
	switch {
	case err == nil:
		touch(path, time.Now())
	case !errors.Is(err, ctx.Err()):
		c.Drop(hit)
	}
	return p, err
}

// Restored notes that a hit is back in the context.
func (c *Cache) Restored(hit Hit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.Restores++
	if i := slices.Index(c.entries, hit.entry); i >= 0 {
		hit.entry.used = time.Now()
		c.entries = append(slices.Delete(c.entries, i, i+1), hit.entry)
	}
}

// Drop forgets a hit that proved bad. It accepts the zero Hit.
func (c *Cache) Drop(hit Hit) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.entries, hit.entry) {
		c.counts.Dropped++
		c.remove(hit.entry)
	}
}

// Wants reports whether Park would keep a conversation whose state has so many bytes.
func (c *Cache) Wants(conversation *Conversation, bytes int64) bool {
	tokens, budget := conversation.Tokens, c.Budget()
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(tokens) >= leastTokens && bytes < max(budget.RAMBytes, budget.DiskBytes) && c.mayKeep(conversation.Stamp) &&
		!slices.ContainsFunc(c.entries, func(e *entry) bool { return slices.Equal(e.outline.Tokens, tokens) })
}

// Unsaved reports whether a crash now would lose enough of a conversation to store it early. As that takes a fifth of
// it, a growing one is written five times over at most.
func (c *Cache) Unsaved(tokens []int32) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unsaved(tokens)
}

func (c *Cache) unsaved(tokens []int32) bool {
	return c.Budget().DiskBytes > 0 && len(tokens) >= leastEarlyTokens && !slices.ContainsFunc(c.entries, func(e *entry) bool {
		return (e.file != "" || e.due) && 5*shared(e.outline.Tokens, tokens) >= 4*len(tokens)
	})
}

// Park takes a conversation in place of its earlier turns.
func (c *Cache) Park(p *Parked) {
	e := &entry{outline: p.Conversation, parked: p, used: time.Now(), bytes: fileBytes(p)}
	e.outline.Snapshots = nil
	for _, s := range p.Snapshots {
		e.outline.Snapshots = append(e.outline.Snapshots, Snapshot{At: s.At, Place: s.Place})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.mayKeep(p.Stamp) {
		return
	}
	c.counts.Parks++
	for _, old := range slices.Clone(c.entries) {
		if e.replaces(old) {
			c.release(old) // its file stays until there is a newer one
		}
	}
	e.due = c.unsaved(p.Tokens)
	c.entries = append(c.entries, e)
	c.fit()
	c.signal()
}

func (e *entry) replaces(old *entry) bool {
	return e != old && e.outline.Settled >= old.outline.Settled && shared(old.outline.Tokens, e.outline.Tokens) >= old.outline.Settled
}

// Hold counts the snapshots of the conversations in the context against the budget, in place of those before.
func (c *Cache) Hold(snapshots [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, old := range c.live {
		if !slices.ContainsFunc(snapshots, func(s []byte) bool { return &s[0] == &old[0] }) {
			c.released += int64(len(old))
		}
	}
	c.live = snapshots
	c.fit()
	c.signal()
}

// Snapshots is how many snapshots of a size each of so many conversations in the context may keep: half the budget's
// worth, but always the two without which a hybrid model would read most prompts whole.
func (c *Cache) Snapshots(bytes int64, conversations int) int {
	return int(min(max(c.Budget().RAMBytes/2/max(bytes*int64(conversations), 1), 2), mostSnapshots))
}

// Stats returns a snapshot.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.counts
	s.Conversations, s.RAMBytes = len(c.entries), c.ramBytes(true)
	for _, e := range c.entries {
		if e.file != "" {
			s.DiskBytes += e.bytes
		}
	}
	return s
}
