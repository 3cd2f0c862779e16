package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"os"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/units"
)

// The prompt cache's budgets, unless Config sets them. It takes a third of the RAM that the model has left free.
const (
	mostPromptRAM   = 8 * units.GiB
	lowPromptRAM    = units.GiB // in low-RAM mode
	usualPromptDisk = 16 * units.GiB
)

// promptBudget sizes the prompt cache of a model that has just been loaded.
func (e *Engine) promptBudget(m *model) prefix.Options {
	c := e.config
	o := prefix.Options{Dir: c.PromptDir, RAMBytes: max(c.PromptRAMBytes, 0)}
	if c.PromptRAMBytes == 0 {
		free, _ := c.FreeRAM() // the load has just read it; without a reading, nothing is kept in RAM
		o.RAMBytes = min(max(free, 0)/3, mostPromptRAM)
		if m.mapped {
			o.RAMBytes = min(o.RAMBytes, lowPromptRAM)
		}
	}
	if c.PromptDir == "" || c.PromptDiskBytes < 0 {
		return o
	}
	var err error
	if o.Identity, err = m.identity(); err != nil {
		slog.Warn("the prompt cache stays in RAM", "error", err)
		return o
	}
	o.DiskBytes = cmp.Or(c.PromptDiskBytes, usualPromptDisk)
	return o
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
	c := s.cache.Stats()
	return PromptCache{
		Conversations: c.Conversations, RAMBytes: c.RAMBytes, RAMBudgetBytes: s.budget.RAMBytes, DiskBytes: c.DiskBytes,
		DiskBudgetBytes: s.budget.DiskBytes, Parks: c.Parks, Restores: c.Restores, Evictions: c.Evictions, Dropped: c.Dropped,
	}
}
