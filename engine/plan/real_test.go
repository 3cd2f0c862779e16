package plan_test

import (
	"math"
	"strings"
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

// estimate is what a plan for the CPU counts, beside what llama.cpp takes for it.
type estimate struct {
	options               options.Engine
	ram                   plan.RAM
	kvBytes, computeBytes int64
}

func estimates(t *testing.T, path string, choices ...options.Engine) (all []estimate) {
	t.Helper()
	lib := enginetest.Library(t)
	threads, err := lib.NewThreads(1, false)
	if err != nil {
		t.Fatal(err)
	}
	defer threads.Close()
	model, err := lib.Load(t.Context(), path, llama.ModelOptions{Mapped: true})
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	_, n := measure(t, path)
	for _, choice := range choices {
		p := onCPU(t, n, choice)
		o := llama.ContextOptions{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, Int8KV: p.Int8KV, Sequences: p.Parallel, Threads: threads}
		if p.Drafts {
			o.Snapshots = plan.Snapshots
		}
		c, err := model.NewContext(o)
		if err != nil {
			t.Fatal(err)
		}
		e := estimate{options: choice, ram: p.RAM}
		for _, a := range c.Allocations {
			switch {
			case a.Use == "compute":
				e.computeBytes += a.Bytes
			case a.Use == "KV" || a.Use == "RS" || strings.HasSuffix(a.Use, " state"):
				e.kvBytes += a.Bytes
			}
		}
		c.Close()
		all = append(all, e)
	}
	return all
}

func (e estimate) checkKV(t *testing.T) {
	t.Helper()
	if !near(e.ram.KVBytes, e.kvBytes, 0.002) { // the rounding of several buffers
		t.Errorf("%+v: planned %d bytes of KV and state, and llama.cpp took %d", e.options, e.ram.KVBytes, e.kvBytes)
	}
}

func (e estimate) checkCompute(t *testing.T, share float64) {
	t.Helper()
	t.Logf("a context of %d: the estimate is %.2f of the compute buffer", e.options.ContextTokens, float64(e.ram.ComputeBytes)/float64(e.computeBytes))
	if !near(e.ram.ComputeBytes, e.computeBytes, share) {
		t.Errorf("%+v: planned %d bytes for computing, and llama.cpp took %d", e.options, e.ram.ComputeBytes, e.computeBytes)
	}
}

func shortAndLong() []options.Engine {
	return []options.Engine{{ContextTokens: 4000, Drafts: options.DraftsOff}, {ContextTokens: 8192, KV: options.KVInt8}}
}

func TestKVFollowsWhatLlamaAllocates(t *testing.T) {
	for name, spec := range map[string]synth.Spec{
		"qwen4exp": synth.TinyQwen4Exp(), "qwen35moe": synth.TinyQwen35MoE(), "gpt-oss": synth.TinyGPTOSS(), "gemma4": synth.TinyGemma4(),
		"deepseek2": synth.TinyDeepSeek3(), "deepseek4": synth.TinyDeepSeek4(), "nemotron": synth.TinyNemotron(), "step35": synth.TinyStep35(),
	} {
		t.Run(name, func(t *testing.T) {
			// So many windows pass a boundary of the cells.
			parallel := options.Engine{ContextTokens: 8192, Parallel: 17, Drafts: options.DraftsOff}
			for _, e := range estimates(t, enginetest.Generate(t, spec), append(shortAndLong(), parallel)...) {
				e.checkKV(t)
			}
		})
	}
}

// The tiny models are too narrow to have a real one's proportions.
func TestComputeFollowsWhatLlamaAllocates(t *testing.T) {
	t.Run("Smol", func(t *testing.T) {
		for _, e := range estimates(t, enginetest.Smol(t), shortAndLong()...) {
			e.checkKV(t)
			e.checkCompute(t, 0.1)
		}
	})
	for name, spec := range synth.Wide() {
		t.Run(name, func(t *testing.T) {
			enginetest.Long(t) // their files take up to 4 GB
			for _, e := range estimates(t, enginetest.Generate(t, spec), append(shortAndLong(), options.Engine{ContextTokens: 131072})...) {
				e.checkKV(t)
				e.checkCompute(t, 0.15)
			}
		})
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
