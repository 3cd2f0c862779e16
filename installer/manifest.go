package installer

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// file is a file in a repository, a release or a folder.
type file struct {
	Path   string `json:"path"` // with forward slashes
	Bytes  int64  `json:"bytes"`
	SHA256 string `json:"sha256,omitempty"` // empty if unknown
}

// in returns where the file is kept in dir. The folders of its path are dropped.
func (f file) in(dir string) string { return filepath.Join(dir, path.Base(f.Path)) }

func totalBytes(files []file) (n int64) {
	for _, f := range files {
		n += f.Bytes
	}
	return n
}

// whole reports whether dir holds all the files at their sizes.
func whole(dir string, files []file) bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(f file) bool { return sizeOf(f.in(dir)) != f.Bytes })
}

// source is what a model is made from: files of a repository, or of a folder of the user's.
type source struct {
	ID       string `json:"id"`             // for a folder, its path
	Repo     string `json:"repo,omitempty"` // empty for a folder
	Revision string `json:"revision,omitempty"`
	Commit   string `json:"commit,omitempty"`  // for a folder, a digest of its files' sizes and times
	Variant  string `json:"variant,omitempty"` // which of a repository's GGUF models
	Files    []file `json:"files"`
}

func (src source) name() string {
	if src.Repo == "" {
		return filepath.Base(src.ID)
	}
	return path.Base(src.Repo)
}

func (src source) origin() string {
	if src.Repo == "" {
		return "Converted from " + src.ID + "."
	}
	return "From " + hubHost + "/" + src.Repo + "."
}

func (src source) needsConversion() bool {
	return !slices.ContainsFunc(src.Files, func(f file) bool { return isGGUF(f.Path) })
}

// manifest describes an installed model.
type manifest struct {
	Version int `json:"version"`
	source
	Converter int    `json:"converter,omitempty"` // the Converter.Version that wrote the GGUF
	GGUF      []file `json:"gguf"`                // the first is the one to load
}

const manifestName = "manifest.json"

// modelDir names a model's folder so that people can recognise it and no two IDs share one.
func (s *Store) modelDir(src source) string {
	key := src.ID
	if src.Repo != "" {
		key = strings.ToLower(key) // the hub ignores case
	}
	name := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(src.name()+"-"+src.Variant))
	name = strings.Trim(name[:min(len(name), 48)], "-")
	digest := sha256.Sum256([]byte(key))
	return filepath.Join(s.dir, "models", fmt.Sprintf("%s-%x", name, digest[:6]))
}

func (s *Store) local(m manifest) Local {
	return Local{ID: m.ID, Path: m.GGUF[0].in(s.modelDir(m.source))}
}

// installed returns the models whose files are all there, in the order of their folders' names.
func (s *Store) installed() []manifest {
	var all []manifest
	root := filepath.Join(s.dir, "models")
	folders, _ := os.ReadDir(root) // it does not exist before the first download
	for _, folder := range folders {
		dir := filepath.Join(root, folder.Name())
		m, ok, _ := readRecord[manifest](filepath.Join(dir, manifestName))
		if ok && s.modelDir(m.source) == dir && whole(dir, m.GGUF) {
			all = append(all, m)
		}
	}
	return all
}

// current returns the installed model for src, if it was made from the same files by the same converter.
func (s *Store) current(src source, c Converter) (Local, bool, error) {
	dir := s.modelDir(src)
	m, ok, err := readRecord[manifest](filepath.Join(dir, manifestName))
	if !ok || m.Commit != src.Commit || m.needsConversion() && m.Converter != c.Version || !whole(dir, m.GGUF) {
		return Local{}, false, err
	}
	return s.local(m), true, nil
}
