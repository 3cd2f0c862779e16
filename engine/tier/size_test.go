package tier_test

import (
	"errors"
	"slices"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/ggml/spy"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/tier"
)

// start runs a tiny model with all its experts' bytes as the cache, and returns that size.
func start(t *testing.T) (*runner.Runner, int64) {
	t.Helper()
	path := tier.Path{Demand: tier.MainStream, Prefetch: tier.SideStream, BytesPerSecond: 1e12}
	return startTuned(t, tier.Tuning{Pinned: path, Unpinned: path})
}

func startTuned(t *testing.T, tuning tier.Tuning) (*runner.Runner, int64) {
	t.Helper()
	cards := enginetest.Cards(t, 1)
	spy.OnWaits(t, enginetest.Library(t).Library, cards[0].Device)
	header, err := gguf.Open(enginetest.Generate(t, synth.TinyQwen35MoE()))
	if err != nil {
		t.Fatal(err)
	}
	model := plan.Measure(header)
	p := plan.Plan{
		Strategy: plan.Tier, Layers: model.Layers, ContextTokens: 256, ChunkTokens: 64, CacheBytes: model.ExpertBytes,
		Parts: []plan.Part{{Card: cards[0].Key, Layers: model.Layers, CacheBytes: model.ExpertBytes}},
	}
	weights, err := runner.Load(t.Context(), enginetest.Library(t), header, p, cards, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(weights.Close)
	r, err := weights.Start(t.Context(), p, runner.Options{Threads: 1, Tunings: []tier.Tuning{tuning}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r, model.ExpertBytes
}

func firstLogits(t *testing.T, r *runner.Runner) []float32 {
	t.Helper()
	r.Clear()
	return nextLogits(t, r, 7)
}

func nextLogits(t *testing.T, r *runner.Runner, token llama.Token) []float32 {
	t.Helper()
	if err := r.Read([]llama.Token{token}, 1); err != nil {
		t.Fatal(err)
	}
	logits, err := r.Logits(0)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Clone(logits)
}

func TestAFullCardLeavesACacheThatAnswersAndGrowsBack(t *testing.T) {
	r, bytes := start(t)
	want, slots := firstLogits(t, r), r.Tier.Stats().Slots
	refusal := errors.New("another program has the card")
	r.Tier[0].BeforeAllocating(func() error { return refusal })
	if err := r.Resize(0, bytes/2); err != nil {
		t.Fatal(err)
	}
	if got := r.Tier.Stats().CacheBytes; got != r.Tier[0].SmallestBytes() || !slices.Equal(firstLogits(t, r), want) {
		t.Errorf("the cache has %d bytes, want %d and the same logits", got, r.Tier[0].SmallestBytes())
	}

	refusal = nil
	if err := r.Resize(0, bytes); err != nil {
		t.Fatal(err)
	}
	if got := r.Tier.Stats().Slots; got != slots || !slices.Equal(firstLogits(t, r), want) {
		t.Errorf("the cache grew back to %d slots, want %d and the same logits", got, slots)
	}
}

// If the tier held its lock over the driver's call, this test would never end.
func TestStatsAnswerWhileTheDriverHangs(t *testing.T) {
	r, bytes := start(t)
	layers := 0
	r.Tier[0].BeforeAllocating(func() error {
		r.Tier.Heat()
		layers = r.Tier.Stats().Layers
		return nil
	})
	if err := r.Resize(0, bytes/2); err != nil || layers == 0 {
		t.Errorf("got the error %v, and stats of %d layers during the driver's call", err, layers)
	}
}
