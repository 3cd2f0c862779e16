package plan_test

import (
	"math"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/synth"
	"shale/internal/options"
	"shale/internal/units"
)

func measure(t *testing.T, path string) (*gguf.Model, plan.Footprint) {
	t.Helper()
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return header, plan.Measure(header)
}

func onCPU(t *testing.T, n plan.Footprint, w options.Engine) plan.Plan {
	t.Helper()
	p, err := plan.Choose(n, plan.Machine{FreeRAMBytes: 64 * units.GiB}, w)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func near(got, want int64, share float64) bool {
	const logged = units.MiB / 50 // llama.cpp logs hundredths of a MiB
	return math.Abs(float64(got-want)) <= share*float64(want)+logged
}

func TestMeasureAccountsForEveryTensor(t *testing.T) {
	header, n := measure(t, enginetest.Generate(t, synth.TinyQwen35MoE()))
	var all, experts int64
	for _, tensor := range header.Tensors {
		if all += tensor.Bytes(); len(tensor.Shape) == 3 && tensor.Shape[2] == 32 {
			experts += tensor.Bytes()
		}
	}
	if n.ExpertBytes != experts || n.DenseBytes+n.InputBytes != all-experts || n.ExpertLayers != 6 || n.Experts != 32 {
		t.Errorf("got %+v, want %d bytes of experts in 6 layers and %d of others", n, experts, all-experts)
	}
	if first, second := n.Span(0, 1), n.Span(1, 1); first.ExpertBytes >= second.ExpertBytes || n.Span(3, 3).ExpertBytes != experts/2 {
		t.Errorf("got %+v and %+v, want each layer with its own types", first, second)
	}
}

func TestEstimatesFollowWhatLlamaAllocates(t *testing.T) {
	lib := enginetest.Library(t)
	threads, err := lib.NewThreads(1, false)
	if err != nil {
		t.Fatal(err)
	}
	defer threads.Close()
	for name, path := range map[string]string{
		"qwen4exp": enginetest.Generate(t, synth.TinyQwen4Exp()), "qwen35moe": enginetest.Generate(t, synth.TinyQwen35MoE()), "Smol": enginetest.Smol(t),
	} {
		model, err := lib.Load(t.Context(), path, llama.ModelOptions{})
		if err != nil {
			t.Fatal(err)
		}
		defer model.Close()
		_, n := measure(t, path)
		for _, w := range []options.Engine{{ContextTokens: 4000, Drafts: options.DraftsOff}, {ContextTokens: 8192, KV: options.KVInt8}} {
			p := onCPU(t, n, w)
			o := llama.ContextOptions{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, Int8KV: p.Int8KV, Threads: threads}
			if p.Drafts {
				o.Snapshots = plan.Snapshots
			}
			c, err := model.NewContext(o)
			if err != nil {
				t.Fatal(err)
			}
			used := map[string]int64{}
			for _, a := range c.Allocations {
				used[a.Use] += a.Bytes
			}
			c.Close()
			if kv := used["KV"] + used["RS"]; !near(p.RAM.KVBytes, kv, 0) {
				t.Errorf("%s, %+v: planned %d bytes of KV and state, and llama.cpp took %d", name, w, p.RAM.KVBytes, kv)
			}
			// The generated models are too narrow to have a real one's proportions.
			if name == "Smol" && !near(p.RAM.ComputeBytes, used["compute"], 0.1) {
				t.Errorf("%s, %+v: planned %d bytes for computing, and llama.cpp took %d", name, w, p.RAM.ComputeBytes, used["compute"])
			}
		}
	}
}

func TestAnOutlineIsAsGoodAsAHeader(t *testing.T) {
	for family, path := range map[string]string{"granitemoe": enginetest.Starter(t), "smol": enginetest.Smol(t)} {
		header, n := measure(t, path)
		o := plan.Outline{Family: family, ExpertBytes: n.ExpertBytes, OtherBytes: -n.ExpertBytes}
		for _, tensor := range header.Tensors {
			o.OtherBytes += tensor.Bytes()
		}
		got, want := onCPU(t, plan.Estimate(o), options.Engine{}), onCPU(t, n, options.Engine{})
		if got.ContextTokens != want.ContextTokens || got.RAM.KVBytes != want.RAM.KVBytes || !near(got.RAM.UsedBytes(), want.RAM.UsedBytes(), 0.02) {
			t.Errorf("%s: got %+v, want %+v", family, got.RAM, want.RAM)
		}
	}
}
