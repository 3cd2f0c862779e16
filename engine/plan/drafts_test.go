package plan

import (
	"testing"

	"shale/internal/options"
)

func TestDraftsTakeOnlyMemoryThatCanBeSpared(t *testing.T) {
	const tokens = 4096
	n := flagship()
	n.Head = Head{Layer: 48, weightBytes: 1746 * mib}
	roomy := func(free int64) Machine {
		return pc("linux", 64, Card{Key: "a", Backend: "CUDA", FreeBytes: free, TotalBytes: 80 * gib})
	}
	plain, _ := Choose(n, roomy(80*gib), options.Engine{ContextTokens: tokens, Drafts: options.DraftsOff})
	whole := plain.Parts[0].UsedBytes() + usualReserveBytes
	dense, snapshots := whole-n.ExpertBytes, Snapshots*36*n.shape.recurrence().stateBytes
	cases := []struct {
		name         string
		m            Machine
		strategy     Strategy
		drafts, head bool
	}{
		{"a large cache", roomy(dense + 7000*mib), Tier, true, true},
		{"a small cache", roomy(dense + 3000*mib), Tier, true, false},
		{"the smallest cache", roomy(dense + 1400*mib), Tier, false, false},
		{"room for all", roomy(whole + 2300*mib), Whole, true, true},
		{"room for the snapshots", roomy(whole + snapshots), Whole, true, false},
		{"a byte short of that", roomy(whole + snapshots - 1), Whole, false, false},
		{"some layers", roomy(3000 * mib), SomeLayers, true, false},
		{"the CPU", pc("linux", 64), OnCPU, true, true},
		{"the CPU with little RAM", pc("linux", 39), OnCPU, true, false},
	}
	for _, c := range cases {
		p, err := Choose(n, c.m, options.Engine{ContextTokens: tokens})
		if err != nil || p.Strategy != c.strategy || p.Drafts != c.drafts || p.Head.Exists() != c.head || (len(p.Notes) == 0) != c.head {
			t.Errorf("%s: got %+v, %v; want strategy %d, drafts %t, head %t, and a note of any loss", c.name, p, err, c.strategy, c.drafts, c.head)
		}
	}
}
