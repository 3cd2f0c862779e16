package plan

import (
	"regexp"
	"testing"

	"shale/units"
)

func TestDraftsTakeOnlyMemoryThatCanBeSpared(t *testing.T) {
	const mib = units.MiB
	n := Needs{
		Layers: 48, Experts: 512, ExpertLayers: 48, DenseBytes: 3500 * mib, ExpertBytes: 32400 * mib, LayerExpertBytes: 675 * mib,
		Head: Head{Layer: 48, weightBytes: 1746 * mib}, kvValues: 15360, layerValues: 1280, stateBytes: 113 * mib,
	}
	const tokens = 4096
	dense := ReserveBytes + n.DenseBytes + n.stateFor(tokens, false) + n.workFor(leastChunk, tokens)
	cases := []struct {
		name         string
		m            Machine
		strategy     Strategy
		drafts, head bool
	}{
		{"a large cache", Machine{GPU: "card", FreeGPUBytes: dense + 7000*mib}, Tier, true, true},
		{"a small cache", Machine{GPU: "card", FreeGPUBytes: dense + 3000*mib}, Tier, true, false},
		{"the smallest cache", Machine{GPU: "card", FreeGPUBytes: dense + 1400*mib}, Tier, false, false},
		{"room for all", Machine{GPU: "card", FreeGPUBytes: dense + n.ExpertBytes + 2200*mib}, Whole, true, true},
		{"room for the snapshots", Machine{GPU: "card", FreeGPUBytes: dense + n.ExpertBytes + 339*mib}, Whole, true, false},
		{"a byte short of that", Machine{GPU: "card", FreeGPUBytes: dense + n.ExpertBytes + 339*mib - 1}, Whole, false, false},
		{"some layers", Machine{GPU: "card", FreeGPUBytes: 3000 * mib}, SomeLayers, true, false},
		{"the CPU", Machine{}, OnCPU, true, true},
		{"the CPU with little RAM", Machine{FreeRAMBytes: 37000 * mib}, OnCPU, true, false},
	}
	for _, c := range cases {
		if c.m.FreeRAMBytes == 0 {
			c.m.FreeRAMBytes = 64 * units.GiB
		}
		p, err := Choose(n, c.m, Wishes{ContextTokens: tokens, Drafts: true})
		if err != nil || p.Strategy != c.strategy || p.Drafts != c.drafts || p.Head.Exists() != c.head || (len(p.Notes) == 0) != c.head {
			t.Errorf("%s: got %+v, %v; want strategy %d, drafts %t, head %t, and a note of any loss", c.name, p, err, c.strategy, c.drafts, c.head)
		}
	}
}

func TestAHeadsExpertsStayOffTheHost(t *testing.T) {
	pattern := regexp.MustCompile(Plan{Head: Head{Layer: 40}}.HostPattern())
	for name, want := range map[string]bool{
		"blk.0.ffn_up_exps.weight": true, "blk.4.ffn_down_exps.weight": true, "blk.39.ffn_gate_up_exps.weight": true,
		"blk.40.ffn_up_exps.weight": false, "blk.4.ffn_up_shexp.weight": false,
	} {
		if got := pattern.MatchString(name); got != want {
			t.Errorf("%s on the host = %t, want %t", name, got, want)
		}
	}
}
