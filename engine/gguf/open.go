// Package gguf reads the headers of GGUF model files and writes new files. It never reads weights, and trusts no
// number in a file: a model that Open accepts is whole, so the native library is spared the ones that are not.
package gguf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"shale/internal/fault"
)

// The keys that every shard of a split model carries.
const (
	keyShard       = "split.no"
	keyShards      = "split.count"
	keyAllTensors  = "split.tensors.count"
	maxShardNumber = 99999
)

// Model is the header of a model, gathered from all its files.
type Model struct {
	Paths    []string // the shards in order; llama.cpp is given the first
	Tensors  []Tensor
	Metadata // of the first shard
}

// Architecture returns llama.cpp's name for the model's family, or "" if the file gives none.
func (m *Model) Architecture() string {
	name, _ := m.String("general.architecture")
	return name
}

// Open reads the header of the model at path, which may be any one of its shards. It leaves no file open.
// Every error is a fault.
func Open(path string) (*Model, error) {
	given, err := readFile(path)
	if err != nil {
		return nil, err
	}
	paths, err := shardPaths(path, given.meta)
	if err != nil {
		return nil, err
	}
	m := &Model{Paths: paths}
	owners := map[string]int{}
	for i, p := range paths {
		h := given
		if p != path {
			if h, err = readShard(p, path); err != nil {
				return nil, err
			}
		}
		if len(paths) > 1 && !sameSplit(h.meta, given.meta, i) {
			return nil, mismatch(p, path)
		}
		if err := m.add(h, i, owners); err != nil {
			return nil, err
		}
	}
	if want, ok := m.Int(keyAllTensors); ok && len(paths) > 1 && want != int64(len(m.Tensors)) {
		return nil, fault.New(fault.Damaged, "The shards of %s hold %d tensors, but the model has %d.", paths[0], len(m.Tensors), want).
			Fix(sameRelease)
	}
	return m, nil
}

// Shard is a file that need not be on the disk.
type Shard struct {
	io.ReaderAt
	Name  string
	Bytes int64
}

// Read is Open for all the shards of a model, in their order.
func Read(shards []Shard) (*Model, error) {
	m := &Model{}
	owners := map[string]int{}
	for i, shard := range shards {
		m.Paths = append(m.Paths, shard.Name)
		h, err := readHeader(shard, shard.Bytes, shard.Name)
		if err == nil {
			err = m.add(h, i, owners)
		}
		if err != nil {
			return nil, err
		}
	}
	return m, nil
}

// add takes in one shard. owners maps the names seen so far to their shards.
func (m *Model) add(h header, shard int, owners map[string]int) error {
	if shard == 0 {
		m.Metadata = h.meta
	}
	for _, t := range h.tensors {
		switch owner, seen := owners[t.Name]; {
		case seen && owner != shard:
			return mismatch(m.Paths[shard], m.Paths[owner])
		case seen:
			return fault.New(fault.Damaged, "%s is damaged: it holds tensor %q twice.", m.Paths[shard], t.Name).Fix(downloadAgain)
		}
		t.Shard, owners[t.Name] = shard, shard
		m.Tensors = append(m.Tensors, t)
	}
	return nil
}

func readFile(path string) (header, error) {
	// Stat comes first because opening a named pipe would block.
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return header{}, fault.New(fault.NotFound, "There is no file %s.", path).Fix("Check the path, or choose another model.")
	case err != nil:
		return header{}, unreadable(path, err)
	case info.IsDir():
		return header{}, fault.New(fault.Invalid, "%s is a folder.", path).Fix("Choose a .gguf file.")
	case !info.Mode().IsRegular():
		return header{}, fault.New(fault.Invalid, "%s is a pipe or a device.", path).Fix("Choose a .gguf file.")
	}
	file, err := os.Open(path)
	if err != nil {
		return header{}, unreadable(path, err)
	}
	defer file.Close()
	return readHeader(file, info.Size(), path)
}

func unreadable(path string, err error) error {
	return fault.New(fault.Invalid, "%s cannot be read: %w.", path, withoutPath(err)).
		Fix("Check that its drive is connected and that you may read the file.")
}

// withoutPath strips the path from a file error, for a message that already names it.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// shardPaths lists a model's files. As in llama.cpp, the header says whether there are several, not the name.
func shardPaths(path string, meta Metadata) ([]string, error) {
	count, _ := meta.Int(keyShards)
	if count <= 1 {
		return []string{path}, nil
	}
	index, ok := meta.Int(keyShard)
	if !ok || index < 0 || index >= count || count > maxShardNumber {
		return nil, fault.New(fault.Damaged, "%s is damaged: it calls itself shard %d of %d.", path, index+1, count).Fix(downloadAgain)
	}
	suffix := func(i int64) string { return fmt.Sprintf("-%05d-of-%05d.gguf", i+1, count) }
	stem, ok := strings.CutSuffix(path, suffix(index))
	if !ok {
		return nil, fault.New(fault.Invalid, "%s is shard %d of %d of a model, but its name does not say so.", path, index+1, count).
			Fix("Give it back its name, which ends in %q, and keep all the shards in one folder.", suffix(index))
	}
	var paths []string
	for i := range count {
		paths = append(paths, stem+suffix(i))
	}
	return paths, nil
}

func readShard(path, sibling string) (header, error) {
	h, err := readFile(path)
	if errors.Is(err, fault.NotFound) {
		return h, fault.New(fault.NotFound, "The model is split into several files, and %s is missing.", path).
			Fix("Download it into the same folder as %s.", sibling)
	}
	return h, err
}

// sameSplit reports whether shard can be number index of the model that sibling belongs to.
func sameSplit(shard, sibling Metadata, index int) bool {
	for _, key := range []string{keyShards, keyAllTensors} {
		a, _ := shard.Int(key)
		if b, _ := sibling.Int(key); a != b {
			return false
		}
	}
	n, ok := shard.Int(keyShard)
	return ok && n == int64(index)
}

const sameRelease = "Download all the shards from the same release of the model."

func mismatch(path, sibling string) error {
	return fault.New(fault.Damaged, "The shard %s does not belong with %s.", path, sibling).Fix(sameRelease)
}
