package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"slices"

	"shale/engine/llama"
	"shale/internal/units"
)

// identity hashes all that a saved state depends on.
func (l *loader) identity(m *Model) (sum [32]byte, err error) {
	paths := slices.Clone(l.header.Paths)
	if head := cmp.Or(l.options.DraftModel, l.files.Head); head != "" && l.mostDrafts(m) > 0 {
		paths = append(paths, head)
	}
	h := sha256.New()
	fmt.Fprintln(h, llama.Version, m.info.KV)
	for _, path := range paths {
		if err := fingerprint(h, path); err != nil {
			return sum, err
		}
	}
	return [32]byte(h.Sum(nil)), nil
}

// fingerprint writes what tells a file from others without reading it whole: its size, its time and samples of it.
// These survive a move to another folder.
func fingerprint(w io.Writer, path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, info.Size(), info.ModTime().UnixNano())
	const samples, sampleBytes = 16, 16 * units.KiB
	for i := range int64(samples) {
		if _, err := io.Copy(w, io.NewSectionReader(f, info.Size()/samples*i, sampleBytes)); err != nil {
			return err
		}
	}
	return nil
}
