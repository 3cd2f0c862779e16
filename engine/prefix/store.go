package prefix

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
	"sync/atomic"

	"shale/internal/units"
)

const usualDiskBytes = 16 * units.GiB

// Budget is how much the prompt cache may keep. 0 takes the usual size, and less than 0 keeps nothing.
type Budget struct {
	RAMBytes  int64 // for each model
	DiskBytes int64 // for all models together
}

// Store is what the caches of all models share, whether or not one is open: the folder, the budgets, and what must be
// forgotten. It is safe for concurrent use.
type Store struct {
	dir string // empty keeps nothing on disk
	// files is held for reading while a file is open, so that Forget can wait until none is.
	files   sync.RWMutex
	writers atomic.Int32

	mu        sync.Mutex // guards the fields below; no other lock is taken under it
	budget    Budget
	caches    []*Cache
	epoch     uint64            // counts the calls of Forget and Clear
	cleared   uint64            // the epoch that the last Clear began
	forgotten map[string]uint64 // the same for Forget, by owner
}

// NewStore touches no file.
func NewStore(dir string, b Budget) *Store {
	return &Store{dir: dir, budget: b, forgotten: map[string]uint64{}}
}

// Stamp says whose a conversation is, and when it was asked for. By that it is known to be forgotten wherever it is
// at the time: in the queue, in the context, or on its way to the disk.
type Stamp struct {
	owner     string // a hash, which is part of a file's name
	epoch     uint64
	transient bool
}

// Transient returns the stamp of a conversation that is forgotten from the start.
func (s Stamp) Transient() Stamp {
	s.transient = true
	return s
}

func hashOwner(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return hex.EncodeToString(sum[:8])
}

// Stamp returns that of a request which arrives now. The owner may be empty.
func (s *Store) Stamp(owner string) Stamp {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stamp{owner: hashOwner(owner), epoch: s.epoch}
}

// Forgotten reports whether a conversation must not be kept or used.
func (s *Store) Forgotten(stamp Stamp) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return stamp.transient || stamp.epoch < max(s.cleared, s.forgotten[stamp.owner])
}

// Forget removes an owner's conversations from RAM and from the disk, whichever model has read them. Those that are in
// a context are Forgotten from now on.
func (s *Store) Forget(owner string) error {
	hash := hashOwner(owner)
	s.mu.Lock()
	s.epoch++
	s.forgotten[hash] = s.epoch
	s.mu.Unlock()
	return s.purge(func(f stored) bool { return f.owner == hash })
}

// Clear is Forget for all conversations. It also removes the files that a later version of Shale wrote.
func (s *Store) Clear() error {
	s.mu.Lock()
	s.epoch++
	s.cleared = s.epoch
	clear(s.forgotten)
	s.mu.Unlock()
	return s.purge(func(stored) bool { return true })
}

func (s *Store) purge(doomed func(stored) bool) error {
	s.sweep()
	// Once before the wait too, in case the process is ended during it. What fails now is tried again.
	_ = s.removeAll(doomed)
	s.files.Lock()
	defer s.files.Unlock()
	return s.removeAll(doomed)
}

// sweep has every open cache give up what it may no longer keep.
func (s *Store) sweep() {
	for _, c := range s.openCaches() {
		c.sweep()
	}
}

func (s *Store) openCaches() []*Cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.caches)
}

// SetBudget changes the budgets at once. It reports whether that has turned one of them off.
func (s *Store) SetBudget(b Budget) (turnedOff bool) {
	s.mu.Lock()
	old := s.budget
	s.budget = b
	s.mu.Unlock()
	if b != old {
		s.Tidy()
	}
	return b.RAMBytes < 0 && old.RAMBytes >= 0 || b.DiskBytes < 0 && old.DiskBytes >= 0
}

// limits are the budgets in bytes, for a cache with the given usual share of RAM.
func (s *Store) limits(usualRAMBytes int64) Budget {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := Budget{
		RAMBytes:  max(cmp.Or(s.budget.RAMBytes, usualRAMBytes), 0),
		DiskBytes: max(cmp.Or(s.budget.DiskBytes, usualDiskBytes), 0),
	}
	if s.dir == "" {
		b.DiskBytes = 0
	}
	return b
}

// RAMOff reports whether the budget keeps nothing in RAM.
func (s *Store) RAMOff() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.budget.RAMBytes < 0
}

// Saving reports whether a conversation is being written to the disk.
func (s *Store) Saving() bool { return s.writers.Load() > 0 }
