package engine

import (
	"testing"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
)

// llama.cpp by itself leaves only a table of over 4 GiB on disk, and none on an integrated GPU. So a small one stays
// there only if Shale insists, as it must on such a GPU.
func TestATableThatThePlanLeavesOnDiskTakesNoRAM(t *testing.T) {
	header, err := gguf.Open(enginetest.Generate(t, synth.TinyWithNGrams()))
	if err != nil {
		t.Fatal(err)
	}
	var tableBytes int64
	for _, tensor := range header.Tensors {
		if tensor.Name == "per_layer_token_embd.weight" {
			tableBytes = tensor.Bytes()
		}
	}
	cards, layers := enginetest.Cards(t, 1), plan.Measure(header).Layers
	load := func(onDiskBytes int64) (hostBytes, mappedBytes int64) {
		p := plan.Plan{
			Strategy: plan.ExpertsOnCPU, Layers: layers, ContextTokens: 256, ChunkTokens: 64,
			Parts: []plan.Part{{Card: cards[0].Key, Layers: layers}}, Disk: plan.Disk{TableBytes: onDiskBytes},
		}
		weights, err := runner.Load(t.Context(), enginetest.Library(t), header, p, cards, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer weights.Close()
		r, err := weights.Start(t.Context(), p, runner.Options{Threads: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		return r.HostBytes(), r.MappedBytes()
	}
	inRAM, _ := load(0)
	onDisk, mapped := load(tableBytes)
	const rounding = 11 << 10 // llama.cpp logs hundredths of a MiB
	if saved := inRAM - onDisk; tableBytes < 3*rounding || saved < tableBytes-2*rounding || mapped > rounding {
		t.Errorf("a table of %d bytes on disk saves %d bytes of RAM, with %d mapped", tableBytes, saved, mapped)
	}
}
