package plan

import (
	"math"
	"testing"

	"shale/internal/options"
)

// The sizes are from logs of llama.cpp on the real files, which others have published.
func TestOutlinesHaveTheRealModelsKV(t *testing.T) {
	for _, c := range []struct {
		family string
		tokens int
		part   func(kv) kv
		mib    float64
	}{
		{"nemotron_h_moe", 65536, kv.growing, 384},
		{"nemotron_h_moe", 65536, func(k kv) kv { return kv{stateBytes: k.stateBytes} }, 47.62},
		{"gpt-oss-20b", 4096, func(k kv) kv { return kv{windowValues: k.windowValues} }, 18},
	} {
		n := Estimate(Outline{Family: c.family, ExpertBytes: gib, OtherBytes: gib})
		p := Plan{ContextTokens: c.tokens, ChunkTokens: 512, Parallel: 1}
		got := float64(n.shape.kvBytes(&p, c.part(n.Span(0, n.Layers).kv))) / mib
		if math.Abs(got-c.mib) > 0.01 {
			t.Errorf("%s: got %.2f MiB, want %.2f", c.family, got, c.mib)
		}
	}
}

func TestLongChunksLeaveASlidingWindowSmall(t *testing.T) {
	gemma := Estimate(Outline{Family: "gemma4", ExpertBytes: 12_846_366_720, OtherBytes: 1_592_996_864})
	p, err := Choose(gemma, pc("linux", 26, rtx5070()), options.Engine{})
	if err != nil || p.Strategy != Tier || p.Sizes()[0].Tokens != usualContext {
		t.Fatalf("got %s and %v, want the tier at the usual context", gist(p), err)
	}
	short := p
	short.ContextTokens = usualContext
	short.ChunkTokens = leastChunk
	part := p.Parts[0]
	grown := part.KVBytes - gemma.shape.kvBytes(&short, gemma.Span(0, gemma.Layers).kv)
	if p.ChunkTokens < 2048 || grown <= 0 || grown > (part.CacheBytes+grown)/windowShare {
		t.Errorf("chunks of %d take %d MiB of a cache of %d MiB, want long ones for an eighth at most", p.ChunkTokens, grown/mib, part.CacheBytes/mib)
	}
	if part.spareBytes() < 0 {
		t.Errorf("the card is short by %d bytes", -part.spareBytes())
	}
}
