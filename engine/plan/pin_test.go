package plan

import (
	"strings"
	"testing"

	"shale/internal/options"
	"shale/internal/units"
)

func sharing(c Card, backend string, freeGiB int64) Card {
	c.Backend, c.Shared = backend, Pool{freeGiB * gib, max(freeGiB, 32) * gib}
	return c
}

func TestWhatIsPinned(t *testing.T) {
	cuda := rtx5070()
	cuda.Backend = "CUDA"
	second := card("0000:02:00.0", "RTX 5060", "NVIDIA", 8000, 0)
	elsewhere := rx9070()
	elsewhere.CannotPin = true
	crashed := pc("linux", 58, cuda)
	crashed.PinLess = true
	for name, c := range map[string]struct {
		machine   Machine
		pinnedGiB []int64 // of each part, rounded down
		says      string
	}{
		"NVIDIA on Linux":     {pc("linux", 58, cuda), []int64{46}, "All 46.8 GiB of experts are pinned"},
		"AMD's GTT":           {pc("linux", 58, sharing(rx9070(), "Vulkan", 31)), []int64{27}, "what the graphics driver can spare"},
		"a larger GTT":        {pc("linux", 58, sharing(rx9070(), "Vulkan", 56)), []int64{46}, "All 46.8 GiB"},
		"a GTT that is taken": {pc("linux", 58, sharing(rx9070(), "Vulkan", 1)), []int64{0}, "RAM holds all 46.8 GiB"},
		"AMD without figures": {pc("linux", 58, rx9070()), []int64{26}, "can spare"},
		"Windows' budget":     {pc("windows", 58, sharing(cuda, "CUDA", 31)), []int64{25}, "can spare"},
		"Windows without one": {pc("windows", 58, cuda), []int64{22}, "can spare"},
		"two cards share it":  {pc("windows", 58, sharing(cuda, "CUDA", 31), sharing(second, "CUDA", 31)), []int64{25, 0}, "can spare"},
		"two cards on Vulkan": {pc("linux", 58, rtx5070(), second), []int64{29, 0}, "for one card only"},
		"another card first":  {pc("linux", 58, elsewhere), []int64{0}, "Start Shale again"},
		"after a crash":       {crashed, []int64{23}, "half as much"},
	} {
		p, err := Choose(flagshipS(), c.machine, options.Engine{Drafts: options.DraftsOff})
		if err != nil || len(p.Parts) != len(c.pinnedGiB) || !strings.Contains(p.Why("experts"), c.says) {
			t.Errorf("%s: got %s (%v): %s", name, gist(p), err, p.Why("experts"))
			continue
		}
		var all int64
		for i, part := range p.Parts {
			all += part.PinnedBytes + part.UnpinnedBytes
			if got := part.PinnedBytes / gib; got != c.pinnedGiB[i] {
				t.Errorf("%s: part %d pins %d GiB, want %d", name, i, got, c.pinnedGiB[i])
			}
		}
		if all != p.RAM.ExpertBytes {
			t.Errorf("%s: %d bytes are pinned or not, of %d", name, all, p.RAM.ExpertBytes)
		}
	}
}

func TestTheCommitLimit(t *testing.T) {
	for name, c := range map[string]struct {
		card      Card
		ramGiB    int64
		commitGiB int64
		want      Home
	}{
		"a page file that can grow":      {rtx5070(), 58, 150, InRAM},
		"none: VRAM counts too":          {rtx5070(), 58, 56, Mapped},
		"none, and more VRAM than there": {r9700(), 26, 24, OnDisk},
	} {
		machine := pc("windows", c.ramGiB, c.card)
		machine.Commit = Pool{c.commitGiB * gib, 200 * gib}
		p, err := Choose(flagshipS(), machine, options.Engine{})
		if err != nil || p.Experts != c.want || strings.Contains(words(p), "page file") != (c.want == Mapped) {
			t.Fatalf("%s: got %s (%v): %s", name, gist(p), err, words(p))
		}
		committed := p.RAM.UsedBytes() + p.Parts[0].UsedBytes() + p.Parts[0].DriverBytes
		if p.Mapped() {
			committed -= p.RAM.ExpertBytes
		}
		if committed > machine.Commit.FreeBytes-ramMarginBytes {
			t.Errorf("%s: the plan commits %d MiB of %d GiB", name, committed/mib, c.commitGiB)
		}
	}
}

func TestModelsShareTheLimitOnPinning(t *testing.T) {
	for name, shared := range map[string]Pool{"a driver that tells its limit": {40 * gib, 40 * gib}, "one that does not": {}} {
		card := rtx5070()
		card.Shared = shared
		machine := pc("windows", 80, card)
		alone, _ := Choose(flagshipS(), machine, options.Engine{})
		machine.PinnedBytes = 10 * gib
		beside, _ := Choose(flagshipS(), machine, options.Engine{})
		if got := alone.Parts[0].PinnedBytes - beside.Parts[0].PinnedBytes; got < 9*gib || got > 11*gib {
			t.Errorf("%s: beside 10 GiB that are pinned, the model pins %s less", name, units.Bytes(got))
		}
	}
}
