package plan

import (
	"errors"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"shale/engine/gguf"
	"shale/engine/synth"
	"shale/fault"
	"shale/units"
)

// flagshipQ2 is Qwen3.8-Flash-Next at Q2_0.
func flagshipQ2() Needs {
	return Needs{
		Layers: 48, TrainedTokens: 262144, Experts: 512, ExpertLayers: 48,
		DenseBytes: 3_365_701_120, ExpertBytes: 33_973_862_400, LayerExpertBytes: 707_788_800, InputBytes: 273_152_000,
		kvValues: 15360, stateBytes: 113 * units.MiB, workValues: 2560 * 44,
	}
}

func TestChoose(t *testing.T) {
	const gib = units.GiB
	dense := Needs{Layers: 40, TrainedTokens: 8192, DenseBytes: 16 * gib, InputBytes: gib / 2, kvValues: 40 * 2048, workValues: 80_000}
	for name, c := range map[string]struct {
		needs          Needs
		machine        Machine
		wishes         Wishes
		strategy       Strategy
		context, chunk int
	}{
		"12 GB card":           {flagshipQ2(), Machine{"card", false, 11 * gib, 56 * gib}, Wishes{}, Tier, 32768, 2048},
		"24 GB card":           {flagshipQ2(), Machine{"card", false, 23 * gib, 56 * gib}, Wishes{}, Tier, 32768, 4096},
		"80 GB card":           {flagshipQ2(), Machine{"card", false, 79 * gib, 8 * gib}, Wishes{}, Whole, 32768, 512},
		"tier by wish":         {flagshipQ2(), Machine{"card", false, 79 * gib, 56 * gib}, Wishes{CacheBytes: 5 * gib}, Tier, 32768, 4096},
		"context gives way":    {flagshipQ2(), Machine{"card", false, 9 * gib / 2, 56 * gib}, Wishes{}, Tier, 8192, 512},
		"wished context stays": {flagshipQ2(), Machine{"card", false, 11 * gib, 56 * gib}, Wishes{ContextTokens: 131072}, Tier, 131072, 512},
		"no card":              {flagshipQ2(), Machine{FreeRAMBytes: 56 * gib}, Wishes{}, OnCPU, 32768, 512},
		"full card":            {flagshipQ2(), Machine{"card", false, gib / 2, 56 * gib}, Wishes{}, OnCPU, 32768, 512},
		"dense and too large":  {dense, Machine{"card", false, 11 * gib, 24 * gib}, Wishes{}, SomeLayers, 8192, 512},
	} {
		got, err := Choose(c.needs, c.machine, c.wishes)
		if err != nil || got.Strategy != c.strategy || got.ContextTokens != c.context || got.ChunkTokens != c.chunk {
			t.Errorf("%s: got %+v, %v; want strategy %d, context %d, chunk %d", name, got, err, c.strategy, c.context, c.chunk)
		}
	}
}

func TestTooLargeNamesBothSizes(t *testing.T) {
	_, err := Choose(flagshipQ2(), Machine{"card", false, 11 * units.GiB, 28 * units.GiB}, Wishes{})
	const want = "The model needs 31.9 GiB of RAM, but 28.0 GiB is free. Close other programs or choose a smaller model."
	if !errors.Is(err, fault.TooLarge) || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	if _, err := Choose(flagshipQ2(), Machine{FreeRAMBytes: 64 * units.GiB}, Wishes{CacheBytes: 1}); err == nil || !strings.Contains(err.Error(), "--expert-cache") {
		t.Errorf("a cache without a card: got %v", err)
	}
}

func TestNoPlanExceedsTheCard(t *testing.T) {
	random, n := rand.New(rand.NewPCG(4, 4)), flagshipQ2()
	for range 2000 {
		m := Machine{"card", false, random.Int64N(48 * units.GiB), 128 * units.GiB}
		p, err := Choose(n, m, Wishes{ContextTokens: random.IntN(2) * (256 + random.IntN(262144)), Int8KV: random.IntN(2) == 0})
		used := ReserveBytes + n.DenseBytes + n.stateFor(p.ContextTokens, p.Int8KV) + n.workFor(p.ChunkTokens, p.ContextTokens)
		if p.Strategy == Whole {
			used += n.ExpertBytes
		}
		if err != nil || (p.Strategy == Whole || p.Strategy == Tier) && used > m.FreeGPUBytes {
			t.Fatalf("%+v takes %d of %d bytes (%v)", p, used, m.FreeGPUBytes, err)
		}
	}
}

func TestMeasureAccountsForEveryTensor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := synth.Write(t.Context(), path, synth.TinyQwen35MoE(), nil); err != nil {
		t.Fatal(err)
	}
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	var all, experts int64
	for _, tensor := range header.Tensors {
		if all += tensor.Bytes(); len(tensor.Shape) == 3 && tensor.Shape[2] == 32 {
			experts += tensor.Bytes()
		}
	}
	n := Measure(header)
	if n.ExpertBytes != experts || n.DenseBytes+n.InputBytes != all-experts || n.ExpertLayers != 6 || n.Experts != 32 {
		t.Errorf("got %+v, want %d bytes of experts in 6 layers and %d of others", n, experts, all-experts)
	}
	if want := int64(2 * 128); n.kvValues != want { // one attention layer with one KV head
		t.Errorf("%d KV values a token, want %d", n.kvValues, want)
	}
}
