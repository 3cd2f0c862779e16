package runner_test

import (
	"testing"

	"shale/engine/enginetest"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/engine/tier"
)

func TestExpertsPastThePinLimitGiveTheSameLogits(t *testing.T) {
	m, sizes := generate(t, synth.TinyQwen35MoE(), enginetest.Cards(t, 1)), []int{1, 3, 1}
	want := m.oracle(t, sizes)
	for _, unpinned := range []int64{0, m.needs.ExpertBytes} {
		p := m.plan(plan.Tier)
		p.Parts[0].UnpinnedBytes = unpinned
		w := m.load(t, p)
		r := m.start(t, w, p, 0.6, over(tier.MainStream, tier.SideStream))
		if r.Tier == nil || len(r.Notes) > 0 || (r.PinnedBytes() == 0) != (unpinned > 0) {
			t.Fatalf("with %d bytes to leave unpinned, %d are pinned; notes: %q", unpinned, r.PinnedBytes(), r.Notes)
		}
		if got := distance(script(t, r, w.Vocabulary.Size(), sizes), want); got > copyTolerance {
			t.Errorf("relative error = %.1e, want at most %.0e", got, copyTolerance)
		}
	}
}
