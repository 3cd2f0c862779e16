package engine

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/internal/units"
)

// Unless Config sets it, the prompt cache takes a third of the RAM that the model has left free, up to these.
const (
	mostPromptRAM = 8 * units.GiB
	lowPromptRAM  = units.GiB // in low-RAM mode
)

// openPrompts starts the prompt cache of a model that has just been loaded.
func (e *Engine) openPrompts(m *model) *prefix.Cache {
	free, _ := e.config.FreeRAM() // the load has just read it; without a reading, nothing is kept in RAM
	o := prefix.Options{UsualRAMBytes: min(max(free, 0)/3, mostPromptRAM)}
	if m.mapped {
		o.UsualRAMBytes = min(o.UsualRAMBytes, lowPromptRAM)
	}
	var err error
	if o.Identity, err = m.identity(); err != nil {
		slog.Warn("this load's prompt files will be of no use to the next", "error", err)
		rand.Read(o.Identity[:])
	}
	return e.prompts.Open(o)
}

// identity hashes all that a saved state depends on.
func (m *model) identity() (sum [32]byte, err error) {
	header, err := gguf.Open(m.info.Path)
	if err != nil {
		return sum, err
	}
	paths := header.Paths
	if head := cmp.Or(m.options.DraftModel, m.files.Head); head != "" && m.drafter != nil {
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

func (s *scheduler) prompts() PromptCache {
	c, budget := s.cache.Stats(), s.cache.Budget()
	return PromptCache{
		Conversations: c.Conversations, RAMBytes: c.RAMBytes, RAMBudgetBytes: budget.RAMBytes, DiskBytes: c.DiskBytes,
		DiskBudgetBytes: budget.DiskBytes, Parks: c.Parks, Restores: c.Restores, Evictions: c.Evictions, Dropped: c.Dropped,
	}
}
