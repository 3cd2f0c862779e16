package prefix

import (
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"

	"github.com/shirou/gopsutil/v4/disk"

	"shale/internal/units"
)

const (
	// spareDisk is left free, whatever the budget.
	spareDisk = units.GiB
	// mostGarbage is how much given-up data may wait for Go's collector, which would let the heap double first.
	mostGarbage = 256 * units.MiB
)

// write is the goroutine that stores and removes a cache's files, and returns memory to the OS.
func (c *Cache) write() {
	defer close(c.done)
	for {
		c.mu.Lock()
		trash, closing := c.trash, c.closing
		c.trash = nil
		collect := c.released >= mostGarbage
		if collect {
			c.released = 0
		}
		var job entry
		var due *entry
		for _, e := range c.entries {
			if e.due { // the latest first, in case the process is ended before all are written
				due, job = e, *e
			}
		}
		c.mu.Unlock()

		c.store.files.RLock() // on Windows a file stays until its removal has ended, so Forget must wait for that
		for _, path := range trash {
			c.store.discard(path)
		}
		c.store.files.RUnlock()
		if collect {
			debug.FreeOSMemory()
		}
		switch {
		case due != nil:
			c.wrote(due, c.save(job))
		case closing:
			c.empty()
			return
		default:
			<-c.wake
		}
	}
}

// empty gives up all data, which a closed cache's owner may not be able to do at once.
func (c *Cache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		e.parked = nil
	}
	c.entries = nil
}

// save writes an entry, and returns its path or "".
func (c *Cache) save(e entry) string {
	s := c.store
	s.writers.Add(1)
	defer s.writers.Add(-1)
	s.files.RLock()
	defer s.files.RUnlock()
	if !c.mayKeep(e.outline.Stamp) || e.bytes > c.Budget().DiskBytes || !s.makeRoom(e.bytes, e.used) {
		return ""
	}
	err := os.MkdirAll(s.dir, 0o700)
	if usage, unknown := disk.Usage(s.dir); unknown == nil && usage.Free < uint64(e.bytes+spareDisk) {
		err = errors.New("the disk is nearly full")
	}
	path := s.newPath(c.options.Identity, e.outline.Stamp)
	if err == nil {
		err = writeFile(path, c.options.Identity, e.parked, func() bool { return c.mayKeep(e.outline.Stamp) })
	}
	switch {
	case errors.Is(err, errUnwanted):
		return ""
	case err != nil:
		slog.Warn("a conversation was not stored in the prompt cache", "error", err)
		return ""
	}
	touch(path, e.used)
	return path
}

// wrote records the outcome of save.
func (c *Cache) wrote(e *entry, path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.entries, e) { // it was dropped or replaced meanwhile
		if path != "" {
			c.trash = append(c.trash, path)
		}
		return
	}
	e.file, e.due = path, false
	for _, old := range slices.Clone(c.entries) {
		if path != "" && old.parked == nil && e.replaces(old) {
			c.remove(old)
		}
	}
	if e.leaving {
		if path == "" {
			c.counts.Evictions++
		}
		c.release(e)
	}
}

// lost notes that a file is gone.
func (c *Cache) lost(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.entries, func(e *entry) bool { return e.file == path })
	if i < 0 {
		return
	}
	e := c.entries[i]
	e.file = ""
	if e.parked == nil {
		c.counts.Evictions++
		c.release(e)
	}
}
