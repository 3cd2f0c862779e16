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

// watch is short, since watching takes a core from software Vulkan. Some downloads land within it, and some do not.
const watch = 3 * time.Millisecond

// passes are of every size from 1 to 8, then if asked a prompt, which software Vulkan is slow at.
func passes(prompt bool) []int {
	sizes := []int{1, 1, 2, 3, 4, 5, 6, 7, 8, 1}
	if prompt {
		sizes = append(sizes, 33, 1)
	}
	return sizes
}

// script reads passes of those sizes, and returns the logits.
func script(t *testing.T, r *runner.Runner, vocabulary int, sizes []int) [][]float32 {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var rows [][]float32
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

// model is a generated model and its cards.
type model struct {
	header *gguf.Model
	needs  plan.Needs
	cards  []runner.Card
}

func generate(t *testing.T, spec synth.Spec, cards []runner.Card) model {
	t.Helper()
	header, err := gguf.Open(enginetest.Generate(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	return model{header, plan.Measure(header), cards}
}

// plan gives the cards that many layers each, or the first card all.
func (m model) plan(strategy plan.Strategy, layers ...int) plan.Plan {
	p := plan.Plan{Strategy: strategy, Layers: m.needs.Layers, ContextTokens: 256, ChunkTokens: 64}
	if layers == nil {
		layers = []int{m.needs.Layers}
	}
	first := 0
	for i, n := range layers {
		p.Parts, first = append(p.Parts, plan.Part{Card: m.cards[i].Key, FirstLayer: first, Layers: n}), first+n
	}
	return p
}

func (m model) load(t *testing.T, p plan.Plan) *runner.Weights {
	t.Helper()
	w, err := runner.Load(t.Context(), enginetest.Library(t), m.header, p, m.cards, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

// start gives each card a cache for that share of its experts.
func (m model) start(t *testing.T, w *runner.Weights, p plan.Plan, share float64, tunings ...tier.Tuning) *runner.Runner {
	t.Helper()
	for i, part := range p.Parts {
		p.Parts[i].CacheBytes = int64(share * float64(m.needs.Span(part.FirstLayer, part.Layers).ExpertBytes))
		p.CacheBytes += p.Parts[i].CacheBytes
	}
	r, err := w.StartOrFallBack(p, runner.Options{Threads: 2, Tunings: tunings})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

func (m model) oracle(t *testing.T, sizes []int) [][]float32 {
	t.Helper()
	w := m.load(t, m.plan(plan.Whole))
	return script(t, m.start(t, w, m.plan(plan.Whole), 0), w.Vocabulary.Size(), sizes)
}

type tierCase struct {
	name             string
	tuning           tier.Tuning
	share            float64 // of the experts, that the cache holds
	prompt           bool
	copied, computed bool // what must become of some misses, and of none otherwise
}

func TestTieredLogitsMatchUntiered(t *testing.T) {
	cards := enginetest.Cards(t, 1)
	const fast, slow = 1e12, 1e3
	// Shares of the experts: about the least that holds a pass of 8 tokens, two layers, and one.
	const half, twoLayers, oneLayer = 0.53, 0.26, 0.14
	copies, both := cache.Costs{LinkBytesPerSecond: fast}, cache.Costs{LinkBytesPerSecond: fast, CPUBytesPerSecond: fast}
	cases := []tierCase{
		{"copies ahead", tier.Tuning{Costs: copies, LinkShare: 1, Guess: 1, GuessMany: 1, Watch: watch, Pieces: []int{3, 9}, SideDemand: true}, half, true, true, false},
		{"CPU only", tier.Tuning{Costs: cache.Costs{LinkBytesPerSecond: slow, CPUBytesPerSecond: fast}, LinkShare: fast, Threads: 2}, half, false, false, true},
		{"split", tier.Tuning{Costs: both, LinkShare: 1, Guess: 0.5, Watch: watch, SideDemand: true}, half, false, true, true},
		{"larger passes borrow one stage or two", tier.Tuning{Costs: copies, OverlapTokens: 7, Writers: 2}, twoLayers, false, true, false},
		{"one chunk, shared with the CPU", tier.Tuning{Costs: both, Threads: 2}, oneLayer, false, true, true},
	}
	// Software Vulkan is slow, so the flagship's architecture runs only the cases that cut its graph differently.
	for _, m := range []struct {
		name  string
		spec  synth.Spec
		cases []tierCase
	}{{"qwen35moe", synth.TinyQwen35MoE(), cases}, {"qwen4exp", synth.TinyQwen4Exp(), cases[2:4]}} {
		t.Run(m.name, func(t *testing.T) {
			m.spec.Layers = 12
			model := generate(t, m.spec, cards)
			want, w := model.oracle(t, passes(m.cases[0].prompt)), model.load(t, model.plan(plan.Tier))
			for _, c := range m.cases {
				t.Run(c.name, func(t *testing.T) {
					c.tuning.SideBytesPerSecond = c.tuning.Costs.LinkBytesPerSecond
					r := model.start(t, w, model.plan(plan.Tier), c.share, c.tuning)
					if r.Tier == nil {
						t.Fatalf("the tier did not start: %v", r.Notes)
					}
					got := distance(script(t, r, w.Vocabulary.Size(), passes(c.prompt)), want)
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
					if s.Spilled > 0 != (c.computed && c.share < half) {
						t.Errorf("the CPU computed %d routes of long passes", s.Spilled)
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
	m, sizes := generate(t, synth.TinyGateless(), enginetest.Cards(t, 1)), []int{1, 2, 1}
	want, w := m.oracle(t, sizes), m.load(t, m.plan(plan.Tier))
	r := m.start(t, w, m.plan(plan.Tier), 1)
	if r.Tier != nil || r.Strategy != plan.LlamaCache || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "does not know this model's expert graph") {
		t.Fatalf("strategy %d with notes %q, want llama.cpp's cache and the reason", r.Strategy, r.Notes)
	}
	if got := distance(script(t, r, w.Vocabulary.Size(), sizes), want); got > cpuTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, cpuTolerance)
	}
}
