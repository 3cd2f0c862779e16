package models

import (
	"errors"
	"strings"
	"testing"

	"shale/engine"
	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

const cardKey = "0000:01:00.0"

func gamingPC(cardGiB, ramGiB int64) plan.Machine {
	card := plan.Card{Key: cardKey, Name: "RTX", Vendor: "NVIDIA", Backend: "CUDA", FreeBytes: cardGiB * units.GiB, TotalBytes: cardGiB * units.GiB}
	return plan.Machine{OS: "linux", Cards: []plan.Card{card}, FreeRAMBytes: ramGiB * units.GiB, TotalRAMBytes: ramGiB * units.GiB}
}

func outlines() map[string]plan.Outline {
	large := plan.Outline{Family: "qwen4exp", ExpertBytes: 36 * units.GiB, OtherBytes: 3 * units.GiB}
	return map[string]plan.Outline{
		"large": large, "large too": large, "medium": {OtherBytes: 8 * units.GiB}, "small": {OtherBytes: 300 * units.MiB},
		"huge": {OtherBytes: 400 * units.GiB},
	}
}

func arrive(name string, pc plan.Machine, tenants []tenant) newcomer {
	files := engine.Files{Expected: engine.Expected{Outline: outlines()[name]}}
	return newcomer{files: files, options: options.Engine{ContextTokens: 4096}, machine: pc, tenants: tenants}
}

// settle has a model take what its plan says of the machine.
func settle(t *testing.T, name string, pc *plan.Machine) tenant {
	t.Helper()
	n := arrive(name, *pc, nil)
	p, err := engine.Plan(n.files, n.options, *pc)
	if err != nil {
		t.Fatal(err)
	}
	loaded := tenant{entry: &entry{Ref: Ref{Name: name}}, info: engine.Info{HostBytes: p.RAM.UsedBytes()}, spareBytes: map[string]int64{}}
	pc.FreeRAMBytes -= p.RAM.UsedBytes()
	for _, part := range p.Parts {
		d := engine.Device{Key: part.Card, WeightBytes: part.WeightBytes, KVBytes: part.KVBytes, ComputeBytes: part.ComputeBytes, CacheBytes: part.CacheBytes}
		loaded.info.Devices = append(loaded.info.Devices, d)
		loaded.spareBytes[part.Card] = part.CacheBytes / 5
		pc.Cards[0].FreeBytes -= d.HeldBytes()
	}
	return loaded
}

func TestWhoMakesWayForWhom(t *testing.T) {
	for name, c := range map[string]struct {
		pc       plan.Machine
		loaded   []string
		newcomer string
		evicted  string
		shrinks  bool
	}{
		"a small one takes a little of a large cache": {gamingPC(24, 60), []string{"large"}, "small", "", true},
		"or else runs on the CPU":                     {gamingPC(8, 60), []string{"large"}, "small", "", false},
		"two large ones swap":                         {gamingPC(24, 60), []string{"large"}, "large too", "large", false},
		"also with RAM for both":                      {gamingPC(24, 120), []string{"large"}, "large too", "large", false},
		"and the small one stays":                     {gamingPC(24, 60), []string{"small", "large"}, "large too", "large", false},
		"a medium one would starve the cache":         {gamingPC(24, 60), []string{"large"}, "medium", "large", false},
		"and so has to go for a large one":            {gamingPC(24, 60), []string{"medium"}, "large", "medium", false},
		"a card that holds both":                      {gamingPC(80, 60), []string{"large"}, "medium", "", false},
		"a fifth takes the place of a small one":      {gamingPC(80, 60), []string{"large", "small", "small", "small"}, "small", "small", false},
	} {
		var tenants []tenant
		for _, loaded := range c.loaded {
			tenants = append(tenants, settle(t, loaded, &c.pc))
		}
		got, err := arrive(c.newcomer, c.pc, tenants).layOut()
		var evicted []string
		for _, gone := range got.evict {
			evicted = append(evicted, gone.entry.Name)
		}
		if err != nil || strings.Join(evicted, ",") != c.evicted || len(got.shrink) > 0 != c.shrinks {
			t.Errorf("%s: evicts %q and shrinks %+v with %v, want %q and shrinking: %t", name, evicted, got.shrink, err, c.evicted, c.shrinks)
		}
	}
}

func TestAModelThatFitsNowhereEvictsNobody(t *testing.T) {
	pc := gamingPC(24, 60)
	large := settle(t, "large", &pc)
	if got, err := arrive("huge", pc, []tenant{large}).layOut(); !errors.Is(err, fault.TooLarge) || got.evict != nil {
		t.Errorf("got %+v and %v, want a refusal", got, err)
	}
}

func TestALoadCountsWhatTheOthersHavePinned(t *testing.T) {
	pc := gamingPC(24, 120)
	pc.OS = "windows"
	pc.PinnedBytes = 20 * units.GiB
	pinner := tenant{entry: &entry{}, info: engine.Info{PinnedBytes: pc.PinnedBytes}}
	n := arrive("large", pc, []tenant{pinner})
	if kept, gone := n.machineWith(n.tenants), n.machineWith(nil); kept.PinnedBytes != pc.PinnedBytes || gone.PinnedBytes != 0 {
		t.Errorf("%d bytes count as pinned beside it, and %d without it", kept.PinnedBytes, gone.PinnedBytes)
	}
}

func TestALoadLeavesTheOthersTheVRAMForTheirContexts(t *testing.T) {
	for growthGiB, wantEvicted := range map[int64]int{0: 0, 20: 1} {
		pc := gamingPC(24, 60)
		device := engine.Device{Key: pc.Cards[0].Key, GrowthBytes: growthGiB * units.GiB}
		growing := tenant{entry: &entry{}, info: engine.Info{Devices: []engine.Device{device}}}
		if got, err := arrive("medium", pc, []tenant{growing}).layOut(); err != nil || len(got.evict) != wantEvicted {
			t.Errorf("beside a context that may take %d GiB: got %+v and %v, want %d evicted", growthGiB, got, err, wantEvicted)
		}
	}
}

func TestALoadLeavesTheOthersTheRAMForTheirContexts(t *testing.T) {
	for growthGiB, wantEvicted := range map[int64]int{0: 0, 10: 1} {
		pc := gamingPC(80, 14)
		pc.Cards = nil
		growing := tenant{entry: &entry{}, info: engine.Info{GrowthBytes: growthGiB * units.GiB}}
		if got, err := arrive("medium", pc, []tenant{growing}).layOut(); err != nil || len(got.evict) != wantEvicted {
			t.Errorf("beside a context that may take %d GiB: got %+v and %v, want %d evicted", growthGiB, got, err, wantEvicted)
		}
	}
}
