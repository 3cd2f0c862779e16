package tier_test

import (
	"slices"
	"testing"

	"shale/engine/llama"
	"shale/engine/tier"
)

// A stage that changes its class is wiped on such a card, and its planes move. Neither may overtake the layers that are still queued.
func TestLayersOfSeveralTypesAreQueuedAheadOnACardThatOverreads(t *testing.T) {
	path := tier.Path{Demand: tier.SideStream, Prefetch: tier.SideStream, BytesPerSecond: 1e12}
	r, bytes := startTuned(t, tier.Tuning{Pinned: path, Unpinned: path, AheadLayers: 5, LinkShare: 1})
	r.Tier[0].Overread()
	tokens := make([]llama.Token, 44)
	for i := range tokens {
		tokens[i] = llama.Token(5 * i)
	}
	read := func(ahead bool) []float32 {
		r.Clear()
		r.Tier[0].RunAhead(ahead)
		err := r.Read(tokens, 0)
		r.Tier[0].RunAhead(false)
		if err != nil {
			t.Fatal(err)
		}
		return nextLogits(t, r, tokens[0])
	}
	want := read(false)
	for _, c := range []struct {
		cacheBytes    int64
		ahead, halves bool
	}{{bytes, true, false}, {r.Tier[0].SmallestBytes() * 19 / 10, false, true}, {0, true, true}} {
		if err := r.Resize(0, c.cacheBytes); err != nil {
			t.Fatal(err)
		}
		before := r.Tier.Stats()
		got := read(c.ahead)
		s := r.Tier.Stats()
		ahead, halves := s.LayersAhead-before.LayersAhead, s.LayersInHalves-before.LayersInHalves
		if ahead >= 3 != c.ahead || halves >= 3 != c.halves || !slices.Equal(got, want) {
			t.Errorf("%+v: with %d layers ahead and %d in halves, the logits begin with %v, want %v", c, ahead, halves, got[:3], want[:3])
		}
	}
}
