package runner_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/tier"
	"shale/engine/tier/cache"
)

// The oracle is llama.cpp with the whole model on the device. Tolerances are on |got - want| / |want| of a token's
// logits. Copies run the same kernels on the same numbers. The CPU rounds activations to 8 bits in its own way. One
// wrong expert moves the logits by 8% or more, which package synth's tests assert.
const (
	copyTolerance = 1e-4
	cpuTolerance  = 4e-2
)

// script reads passes of every size from 1 to 8, a short pass past the CPU's usual share, and prompts that borrow
// one stage and two, and returns the logits of each pass's last tokens.
func script(t *testing.T, r *runner.Runner, vocabulary int) [][]float32 {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float32
	for _, size := range []int{1, 1, 2, 3, 4, 5, 6, 7, 8, 1, 1, 1, 40, 1, 2, 12, 64, 64, 1, 1, 4, 4} {
		tokens := make([]llama.Token, size)
		for i := range tokens {
			tokens[i] = llama.Token(random.IntN(vocabulary))
		}
		outputs := min(size, llama.MaxOutputs)
		if size > 32 {
			outputs = len(rows) % 2 // the last layer of a prompt runs on one token, or on none
		}
		if err := r.Read(tokens, outputs); err != nil {
			t.Fatal(err)
		}
		for i := range outputs {
			logits, err := r.Logits(i)
			if err != nil {
				t.Fatal(err)
			}
			rows = append(rows, slices.Clone(logits))
		}
	}
	return rows
}

// distance is the largest relative error of any row. NaN counts as infinitely far.
func distance(got, want [][]float32) float64 {
	var worst float64
	for i := range want {
		var diff, norm float64
		for j, w := range want[i] {
			diff, norm = diff+math.Pow(float64(got[i][j]-w), 2), norm+float64(w*w)
		}
		if math.IsNaN(diff) {
			return math.Inf(1)
		}
		worst = max(worst, math.Sqrt(diff/norm))
	}
	return worst
}

func load(t *testing.T, path string, strategy plan.Strategy) *runner.Weights {
	t.Helper()
	w, err := runner.Load(t.Context(), enginetest.Library(t), path, plan.Plan{Strategy: strategy}, enginetest.Card(t), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func start(t *testing.T, w *runner.Weights, strategy plan.Strategy, cacheBytes int64, tuning *tier.Tuning) *runner.Runner {
	t.Helper()
	p := plan.Plan{Strategy: strategy, ContextTokens: 256, ChunkTokens: 64, CacheBytes: cacheBytes}
	r, err := w.StartOrFallBack(p, runner.Options{Threads: 2, Tuning: tuning, ChunkBytes: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func oracle(t *testing.T, path string) [][]float32 {
	t.Helper()
	w := load(t, path, plan.Whole)
	return script(t, start(t, w, plan.Whole, 0, nil), w.Vocabulary.Size())
}

func needs(t *testing.T, path string) plan.Needs {
	t.Helper()
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Measure(header)
}

func TestTieredLogitsMatchUntiered(t *testing.T) {
	const fast, slow = 1e12, 1e3
	cases := []struct {
		name             string
		tuning           *tier.Tuning
		layers           float64 // the cache's size, in layers
		tolerance        float64
		copied, computed bool
	}{
		{"copies only", &tier.Tuning{Costs: cache.Costs{LinkBytesPerSecond: fast}, OverlapTokens: 64}, 2.3, copyTolerance, true, false},
		{"copies ahead", &tier.Tuning{
			Costs: cache.Costs{LinkBytesPerSecond: fast}, LinkShare: 1, Guess: 1, GuessMany: 1, Watch: time.Second, Pieces: []int{3, 9},
			OverlapTokens: 33, SideDemand: true,
		}, 3.2, copyTolerance, true, false},
		{"one chunk", &tier.Tuning{Costs: cache.Costs{LinkBytesPerSecond: fast}}, 1.1, copyTolerance, true, false},
		{"CPU only", &tier.Tuning{Costs: cache.Costs{LinkBytesPerSecond: slow, CPUBytesPerSecond: fast}, LinkShare: fast}, 2.3, cpuTolerance, false, true},
		{"split", &tier.Tuning{
			Costs: cache.Costs{LinkBytesPerSecond: fast, CPUBytesPerSecond: fast}, LinkShare: 1, Guess: 0.5, Watch: time.Second,
		}, 3.2, cpuTolerance, true, true},
	}
	for name, spec := range map[string]synth.Spec{"qwen4exp": synth.TinyQwen4Exp(), "qwen35moe": synth.TinyQwen35MoE()} {
		t.Run(name, func(t *testing.T) {
			path := enginetest.Generate(t, spec)
			want, w, n := oracle(t, path), load(t, path, plan.Tier), needs(t, path)
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) {
					r := start(t, w, plan.Tier, int64(c.layers*float64(n.LayerExpertBytes)), c.tuning)
					if r.Tier == nil {
						t.Fatalf("the tier did not start: %v", r.Notes)
					}
					got := distance(script(t, r, w.Vocabulary.Size()), want)
					s := r.Tier.Stats()
					t.Logf("error %.1e, %+v", got, s)
					if got > c.tolerance {
						t.Errorf("relative error = %.1e, want at most %.0e", got, c.tolerance)
					}
					if s.Copied > 0 != c.copied || s.Computed > 0 != c.computed || s.Hits == 0 {
						t.Errorf("hits, copied, computed = %d, %d, %d; want some, %t, %t", s.Hits, s.Copied, s.Computed, c.copied, c.computed)
					}
					if misses := s.Copied + s.Computed; s.Slots >= s.Layers*s.Experts || misses < int64(s.Slots)/2 {
						t.Errorf("%d misses in %d slots: the cache is too large to be evicting", misses, s.Slots)
					}
				})
			}
		})
	}
}

func TestUnknownExpertGraphFallsBackAndSaysSo(t *testing.T) {
	path := enginetest.Generate(t, synth.TinyGateless())
	want, w := oracle(t, path), load(t, path, plan.Tier)
	r := start(t, w, plan.Tier, needs(t, path).ExpertBytes, nil)
	if r.Tier != nil || r.Strategy != plan.LlamaCache || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "does not know this model's expert graph") {
		t.Fatalf("strategy %d with notes %q, want llama.cpp's cache and the reason", r.Strategy, r.Notes)
	}
	if got := distance(script(t, r, w.Vocabulary.Size()), want); got > cpuTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, cpuTolerance)
	}
}
