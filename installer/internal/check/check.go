// Package check has the helpers that the tests of the installer's packages share.
package check

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"shale/internal/fault"
)

// DigestOf is the SHA-256 of some bytes.
func DigestOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// Noise returns n bytes that depend on the seed alone.
func Noise(seed byte, n int) []byte {
	content := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// Named returns files that each hold their own name.
func Named(names ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range names {
		files[name] = []byte(name)
	}
	return files
}

// WriteFiles writes files by their paths in dir.
func WriteFiles(t *testing.T, dir string, files map[string][]byte) {
	t.Helper()
	for name, content := range files {
		Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
}

// FileNames lists the names of all files under dir.
func FileNames(t *testing.T, dir string) (names []string) {
	t.Helper()
	Must(t, fs.WalkDir(os.DirFS(dir), ".", func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			names = append(names, e.Name())
		}
		return err
	}))
	slices.Sort(names)
	return names
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantContent compares a file with what it should hold.
func WantContent(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	Must(t, err)
	if !bytes.Equal(got, want) {
		t.Errorf("%s holds %d bytes, %.60q; want %d, %.60q", path, len(got), got, len(want), want)
	}
}

// WantList compares two lists.
func WantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %q, want %q", what, got, want)
	}
}

// WantFault checks a fault's kind, that it has a remedy, and what it mentions.
func WantFault(t *testing.T, err error, kind fault.Kind, mentions ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want a fault of kind %s", err, kind)
	}
	if _, remedy := fault.Explain(err); remedy == "" {
		t.Errorf("%q has no remedy", err)
	}
	for _, text := range mentions {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("%q does not mention %q", err, text)
		}
	}
}
