package prefix

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"shale/units"
)

const (
	extension = ".prompt"
	// spareDisk is left free, whatever the budget.
	spareDisk = units.GiB
	// abandoned is the age from which an unfinished file is not another process's work in hand.
	abandoned = 10 * time.Minute
	// mostGarbage is how much given-up data may wait for Go's collector, which would let the heap double first.
	mostGarbage = 256 * units.MiB
)

// stored is a file of the folder, of any model.
type stored struct {
	path  string
	bytes int64
	used  time.Time
}

// list returns the folder's files, the least recently used first. It removes what a crash left unfinished.
func (c *Cache) list() (files []stored) {
	all, _ := os.ReadDir(c.options.Dir) // a folder that is not there yet is empty
	for _, f := range all {
		path := filepath.Join(c.options.Dir, f.Name())
		info, err := f.Info()
		switch {
		case err != nil || !info.Mode().IsRegular():
		case strings.HasSuffix(path, extension):
			files = append(files, stored{path, info.Size(), info.ModTime()})
		case strings.Contains(f.Name(), extension+".") && strings.HasSuffix(path, ".tmp") && time.Since(info.ModTime()) > abandoned:
			removeFile(path)
		}
	}
	slices.SortFunc(files, func(a, b stored) int { return a.used.Compare(b.used) })
	return files
}

// ownNames is how the names of this model's files begin.
func (c *Cache) ownNames() string { return hex.EncodeToString(c.options.Identity[:8]) + "-" }

// scan takes up this model's files.
func (c *Cache) scan() {
	c.makeRoom(0, time.Now())
	for _, f := range c.list() {
		if !strings.HasPrefix(filepath.Base(f.path), c.ownNames()) {
			continue
		}
		outline, err := readOutline(f.path, c.options.Identity)
		switch {
		case err == nil:
			c.entries = append(c.entries, &entry{outline: outline, used: f.used, file: f.path, bytes: f.bytes})
		case errors.Is(err, errDamaged):
			slog.Warn("dropped a file of the prompt cache", "error", err)
			c.counts.Dropped++
			removeFile(f.path)
		}
	}
}

// write is the goroutine that changes the folder, and returns memory to the OS.
func (c *Cache) write() {
	defer close(c.done)
	for {
		c.mu.Lock()
		trash, closing, collect := c.trash, c.closing, c.released >= mostGarbage
		if c.trash = nil; collect {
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

		for _, path := range trash {
			removeFile(path)
		}
		if collect {
			debug.FreeOSMemory()
		}
		switch {
		case due != nil:
			c.wrote(due, c.store(job))
		case closing:
			c.forget()
			return
		default:
			<-c.wake
		}
	}
}

// forget gives up all data, which a closed cache's owner may not be able to do at once.
func (c *Cache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		e.parked = nil
	}
	c.entries = nil
}

// store writes an entry, and returns its path or "".
func (c *Cache) store(e entry) string {
	if e.bytes > c.options.DiskBytes || !c.makeRoom(e.bytes, e.used) {
		return ""
	}
	err := os.MkdirAll(c.options.Dir, 0o700)
	if usage, unknown := disk.Usage(c.options.Dir); unknown == nil && usage.Free < uint64(e.bytes+spareDisk) {
		err = errors.New("the disk is nearly full")
	}
	path := filepath.Join(c.options.Dir, c.ownNames()+strings.ToLower(rand.Text()[:16])+extension)
	if err == nil {
		err = writeFile(path, c.options.Identity, e.parked)
	}
	if err != nil {
		slog.Warn("a conversation was not stored in the prompt cache", "error", err)
		return ""
	}
	touch(path, e.used)
	return path
}

// wrote records the outcome of store.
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

// makeRoom removes the least recently used files until bytes more fit the budget, if those not used since a time
// are enough for that. Files of a later format are neither counted nor removed.
func (c *Cache) makeRoom(bytes int64, since time.Time) bool {
	files := slices.DeleteFunc(c.list(), func(f stored) bool { return isLater(f.path) })
	for _, f := range files {
		bytes += f.bytes
	}
	n := 0
	for ; bytes > c.options.DiskBytes; n++ {
		// A time still to come is a clock's fault, and must not keep a file for ever.
		if n == len(files) || files[n].used.After(since) && files[n].used.Before(time.Now()) {
			return false
		}
		bytes -= files[n].bytes
	}
	for _, f := range files[:n] {
		removeFile(f.path)
		c.lost(f.path)
	}
	return true
}

// lost notes that a file is gone.
func (c *Cache) lost(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.entries, func(e *entry) bool { return e.file == path }); i >= 0 {
		e := c.entries[i]
		if e.file = ""; e.parked == nil {
			c.counts.Evictions++
			c.release(e)
		}
	}
}

func removeFile(path string) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("a file of the prompt cache was not removed", "error", err)
	}
}

// touch sets a file's time of last use. Failing that, it is only removed sooner.
func touch(path string, used time.Time) { _ = os.Chtimes(path, used, used) }
