package prefix

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	extension = ".prompt"
	// lifetime is how long a conversation is kept after its last use.
	lifetime = 7 * 24 * time.Hour
	// abandoned is the age from which an unfinished file is not another process's work in hand.
	abandoned = 10 * time.Minute
)

// stored is a file of the folder, of any model.
type stored struct {
	path         string
	model, owner string // as its name has them
	bytes        int64
	used         time.Time
	unfinished   bool // it is being written, or was when a process ended
}

// modelName is how the names of a model's files begin.
func modelName(identity [32]byte) string { return hex.EncodeToString(identity[:8]) }

// newPath puts the owner into the name, so that Forget finds a file even if it is damaged or unfinished.
func (s *Store) newPath(identity [32]byte, stamp Stamp) string {
	random := strings.ToLower(rand.Text()[:16])
	return filepath.Join(s.dir, modelName(identity)+"-"+stamp.owner+"-"+random+extension)
}

// list returns the folder's files, the least recently used first.
func (s *Store) list() (files []stored, err error) {
	if s.dir == "" {
		return nil, nil
	}
	all, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range all {
		name := entry.Name()
		unfinished := strings.Contains(name, extension+".") && strings.HasSuffix(name, ".tmp")
		info, gone := entry.Info()
		if gone != nil || !info.Mode().IsRegular() || !unfinished && !strings.HasSuffix(name, extension) {
			continue
		}
		f := stored{path: filepath.Join(s.dir, name), bytes: info.Size(), used: info.ModTime(), unfinished: unfinished}
		if words := strings.Split(name, "-"); len(words) >= 3 {
			f.model, f.owner = words[0], words[1]
		}
		files = append(files, f)
	}
	slices.SortFunc(files, func(a, b stored) int { return a.used.Compare(b.used) })
	return files, err
}

// DiskBytes is the size of all models' files. It reads the folder.
func (s *Store) DiskBytes() (bytes int64) {
	files, _ := s.list() // what cannot be listed is not counted
	for _, f := range files {
		bytes += f.bytes
	}
	return bytes
}

// Tidy removes the conversations that have not been used for a week or are past the budget, the files of an earlier
// format, and what a crash left unfinished.
func (s *Store) Tidy() {
	s.sweep()
	off := s.limits(0).DiskBytes == 0
	err := s.removeAll(func(f stored) bool {
		switch {
		case off || expired(f.used):
			return true
		case f.unfinished:
			return time.Since(f.used) > abandoned
		}
		return errors.Is(checkVersion(f.path), errDamaged)
	})
	if err != nil {
		slog.Warn("the prompt cache's folder was not tidied", "error", err)
	}
	s.makeRoom(0, time.Now())
}

// expired also holds for a time far ahead, which is a clock's fault and must not keep a file for ever.
func expired(used time.Time) bool { return time.Since(used).Abs() > lifetime }

func (s *Store) removeAll(doomed func(stored) bool) error {
	files, err := s.list()
	for _, f := range files {
		if doomed(f) {
			err = errors.Join(err, s.remove(f.path))
		}
	}
	return err
}

// remove removes a file, and tells the cache that knows it.
func (s *Store) remove(path string) error {
	for _, c := range s.openCaches() {
		c.lost(path)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// discard is remove for a file that Tidy will find if it stays.
func (s *Store) discard(path string) {
	if err := s.remove(path); err != nil {
		slog.Warn("a file of the prompt cache was not removed", "error", err)
	}
}

// makeRoom removes the least recently used files until bytes more fit the budget, if those not used since a time
// are enough for that. Files of a later format are neither counted nor removed.
func (s *Store) makeRoom(bytes int64, since time.Time) bool {
	files, _ := s.list() // a folder that cannot be listed cannot be written either, which is reported
	files = slices.DeleteFunc(files, func(f stored) bool { return f.unfinished || errors.Is(checkVersion(f.path), errLater) })
	for _, f := range files {
		bytes += f.bytes
	}
	n := 0
	for budget := s.limits(0).DiskBytes; bytes > budget; n++ {
		// A time still to come is a clock's fault, and must not make a file the most recently used.
		if n == len(files) || files[n].used.After(since) && files[n].used.Before(time.Now()) {
			return false
		}
		bytes -= files[n].bytes
	}
	for _, f := range files[:n] {
		s.discard(f.path)
	}
	return true
}

// touch sets a file's time of last use. Failing that, it is only removed sooner.
func touch(path string, used time.Time) { _ = os.Chtimes(path, used, used) }
