package tier_test

import (
	"slices"
	"testing"

	"shale/engine/llama"
	"shale/engine/tier"
)

// A stage that changes its class is wiped on such a card. That must not overtake the layers that are still queued.
func TestLayersOfSeveralTypesRunAheadOnACardThatOverreads(t *testing.T) {
	path := tier.Path{Demand: tier.SideStream, Prefetch: tier.SideStream, BytesPerSecond: 1e12}
	r, _ := startTuned(t, tier.Tuning{Pinned: path, Unpinned: path, AheadLayers: 5, LinkShare: 1})
	r.Tier[0].Overread()
	tokens := make([]llama.Token, 44)
	for i := range tokens {
		tokens[i] = llama.Token(5 * i)
	}
	var logits [][]float32
	for _, ahead := range []bool{false, true} {
		r.Clear()
		r.Tier[0].RunAhead(ahead)
		if err := r.Read(tokens, 0); err != nil {
			t.Fatal(err)
		}
		r.Tier[0].RunAhead(false)
		if err := r.Read(tokens[:1], 1); err != nil {
			t.Fatal(err)
		}
		row, err := r.Logits(0)
		if err != nil {
			t.Fatal(err)
		}
		logits = append(logits, slices.Clone(row))
	}
	if layers := r.Tier.Stats().LayersAhead; layers < 3 || !slices.Equal(logits[0], logits[1]) {
		t.Errorf("with %d layers ahead the logits begin with %v, want three or more, and %v", layers, logits[1][:3], logits[0][:3])
	}
}
