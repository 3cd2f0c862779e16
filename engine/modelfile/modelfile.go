// Package modelfile tells when the files of a loaded model change, and when they are whole again. Weights are mapped,
// not copied, so a write to a file changes the model, and cutting it off crashes the process at its next read.
package modelfile

import (
	"context"
	"os"
	"slices"
	"time"

	"shale/engine/gguf"
)

// settleTime is how long files must stay as they are to count as written. Their sizes alone do not show that: a copy
// in place, or a download into reserved space, has its full size from the start.
const settleTime = 2 * time.Second

// File is a file as it was at one time.
type File struct {
	Path     string
	Bytes    int64 // -1 if it was not there
	Modified int64 // in Unix nanoseconds

	info os.FileInfo // nil if it was not there, or has been through JSON
}

func look(path string) File {
	info, err := os.Stat(path)
	if err != nil {
		return File{Path: path, Bytes: -1}
	}
	return File{Path: path, Bytes: info.Size(), Modified: info.ModTime().UnixNano(), info: info}
}

func (f File) same(other File) bool { return f.Bytes == other.Bytes && f.Modified == other.Modified }

// Set is all the files of a model. It is never changed.
type Set []File

// Note records GGUF files as they are now, each with its other shards. It leaves out those that do not open.
func Note(paths ...string) (set Set) {
	for _, path := range paths {
		if model, err := gguf.Open(path); err == nil {
			for _, shard := range model.Paths {
				set = append(set, look(shard))
			}
		}
	}
	return set
}

// Now records the same files anew.
func (s Set) Now() (now Set) {
	for _, f := range s {
		now = append(now, look(f.Path))
	}
	return now
}

// Overwritten returns the path of a file that has been written to since, or "". One that was deleted, or replaced by
// another under its name, does not count: the mapping keeps the old one.
func (s Set) Overwritten() string {
	for _, f := range s {
		if now := look(f.Path); !f.same(now) && os.SameFile(f.info, now.info) {
			return f.Path
		}
	}
	return ""
}

// Changed returns the path of a file that is in any way not as it was, or "".
func (s Set) Changed() string {
	for _, f := range s {
		if !f.same(look(f.Path)) {
			return f.Path
		}
	}
	return ""
}

// AwaitWhole returns nil once every file is a whole GGUF file that nothing writes to, or else ctx's error.
func (s Set) AwaitWhole(ctx context.Context) error {
	var before Set
	for tick := time.Tick(settleTime); ; {
		now := s.Now()
		if slices.EqualFunc(now, before, File.same) && !slices.ContainsFunc(now, damaged) {
			return nil
		}
		before = now
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-tick:
		}
	}
}

func damaged(f File) bool {
	_, err := gguf.Open(f.Path)
	return err != nil
}
