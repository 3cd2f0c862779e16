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

// script reads passes of every size from 1 to 8, then if asked a prompt, which software Vulkan is slow at, and
// returns the logits.
func script(t *testing.T, r *runner.Runner, vocabulary int, prompt bool) [][]float32 {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float32
	sizes := []int{1, 1, 2, 3, 4, 5, 6, 7, 8, 1}
	if prompt {
		sizes = append(sizes, 33, 1)
	}
	for _, size := range sizes {
		tokens := make([]llama.Token, size)
		for i := range tokens {
			tokens[i] = llama.Token(random.IntN(vocabulary))
		}
		outputs := size
		if size > llama.MaxOutputs {
			outputs = 0 // the last layer then runs on no token at all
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
	for i := range got {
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

func load(t *testing.T, card *runner.Card, path string, strategy plan.Strategy) *runner.Weights {
	t.Helper()
	w, err := runner.Load(t.Context(), enginetest.Library(t), path, plan.Plan{Strategy: strategy}, card, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func start(t *testing.T, w *runner.Weights, strategy plan.Strategy, cacheBytes int64, tuning *tier.Tuning) *runner.Runner {
	t.Helper()
	p := plan.Plan{Strategy: strategy, ContextTokens: 256, ChunkTokens: 64, CacheBytes: cacheBytes}
	r, err := w.StartOrFallBack(p, runner.Options{Threads: 2, Tuning: tuning})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func oracle(t *testing.T, card *runner.Card, path string, prompt bool) [][]float32 {
	t.Helper()
	w := load(t, card, path, plan.Whole)
	return script(t, start(t, w, plan.Whole, 0, nil), w.Vocabulary.Size(), prompt)
}

func needs(t *testing.T, path string) plan.Needs {
	t.Helper()
	header, err := gguf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Measure(header)
}

type tierCase struct {
	name             string
	tuning           tier.Tuning
	share            float64 // of the experts, that the cache holds
	prompt           bool
	copied, computed bool // what must become of some misses, and of none otherwise
}

func TestTieredLogitsMatchUntiered(t *testing.T) {
	card := enginetest.Card(t)
	const fast, slow = 1e12, 1e3
	// Shares of the experts: about the least that holds a pass of 8 tokens, two layers, and one.
	const half, twoLayers, oneLayer = 0.53, 0.26, 0.14
	copies, both := cache.Costs{LinkBytesPerSecond: fast}, cache.Costs{LinkBytesPerSecond: fast, CPUBytesPerSecond: fast}
	cases := []tierCase{
		{"copies ahead", tier.Tuning{Costs: copies, LinkShare: 1, Guess: 1, GuessMany: 1, Watch: time.Second, Pieces: []int{3, 9}, SideDemand: true}, half, true, true, false},
		{"CPU only", tier.Tuning{Costs: cache.Costs{LinkBytesPerSecond: slow, CPUBytesPerSecond: fast}, LinkShare: fast, Threads: 2}, half, false, false, true},
		{"split", tier.Tuning{Costs: both, LinkShare: 1, Guess: 0.5, Watch: time.Second, SideDemand: true}, half, false, true, true},
		{"larger passes borrow one stage or two", tier.Tuning{Costs: copies, OverlapTokens: 7}, twoLayers, false, true, false},
		{"one chunk", tier.Tuning{Costs: copies}, oneLayer, false, true, false},
	}
	// Software Vulkan is slow, so the flagship's architecture runs only the cases that cut its graph differently.
	for _, m := range []struct {
		name  string
		spec  synth.Spec
		cases []tierCase
	}{{"qwen35moe", synth.TinyQwen35MoE(), cases}, {"qwen4exp", synth.TinyQwen4Exp(), cases[2:4]}} {
		t.Run(m.name, func(t *testing.T) {
			m.spec.Layers = 12
			path := enginetest.Generate(t, m.spec)
			want, w, n := oracle(t, card, path, m.cases[0].prompt), load(t, card, path, plan.Tier), needs(t, path)
			for _, c := range m.cases {
				t.Run(c.name, func(t *testing.T) {
					r := start(t, w, plan.Tier, int64(c.share*float64(n.ExpertBytes)), &c.tuning)
					if r.Tier == nil {
						t.Fatalf("the tier did not start: %v", r.Notes)
					}
					got := distance(script(t, r, w.Vocabulary.Size(), c.prompt), want)
					tolerance := copyTolerance
					if c.computed {
						tolerance = cpuTolerance
					}
					s := r.Tier.Stats()
					t.Logf("error %.1e, %+v", got, s)
					if got > tolerance {
						t.Errorf("relative error = %.1e, want at most %.0e", got, tolerance)
					}
					if s.Copied > 0 != c.copied || s.Computed > 0 != c.computed || s.Hits == 0 {
						t.Errorf("hits, copied, computed = %d, %d, %d; want some, %t, %t", s.Hits, s.Copied, s.Computed, c.copied, c.computed)
					}
					if misses := s.Copied + s.Computed + s.Guesses; misses < 3*int64(s.Slots) {
						t.Errorf("%d misses in %d slots: the cache is too large to be evicting", misses, s.Slots)
					}
					const shortRoutes = 38 * 12 * 4 // tokens, layers, experts
					if routes := s.Hits + s.Copied + s.Computed; c.share == half && routes < shortRoutes {
						t.Errorf("%d routes went through the cache, want all %d of the short passes", routes, shortRoutes)
					}
				})
			}
		})
	}
}

func TestUnknownExpertGraphFallsBackAndSaysSo(t *testing.T) {
	card, path := enginetest.Card(t), enginetest.Generate(t, synth.TinyGateless())
	want, w := oracle(t, card, path, false), load(t, card, path, plan.Tier)
	r := start(t, w, plan.Tier, needs(t, path).ExpertBytes, nil)
	if r.Tier != nil || r.Strategy != plan.LlamaCache || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "does not know this model's expert graph") {
		t.Fatalf("strategy %d with notes %q, want llama.cpp's cache and the reason", r.Strategy, r.Notes)
	}
	if got := distance(script(t, r, w.Vocabulary.Size(), false), want); got > cpuTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, cpuTolerance)
	}
}
