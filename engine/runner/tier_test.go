package runner_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"shale/engine/enginetest"
	"shale/engine/ggml/spy"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/tier"
)

// The oracle is llama.cpp with the whole model on the device. Tolerances are on |got - want| / |want| of a token's
// logits. Copies run the same kernels on the same numbers. The CPU rounds activations to 8 bits in its own way. One
// wrong expert moves the logits by 8% or more, which package synth's tests assert.
const (
	copyTolerance = 1e-4
	cpuTolerance  = 4e-2
	wrongExpert   = 8e-2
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

// distances are the relative errors of the rows, the largest first. NaN counts as infinitely far.
func distances(got, want [][]float32) []float64 {
	var errors []float64
	for i := range got {
		var diff, norm float64
		for j, w := range want[i] {
			diff += math.Pow(float64(got[i][j]-w), 2)
			norm += float64(w * w)
		}
		off := math.Sqrt(diff / norm)
		if math.IsNaN(off) {
			off = math.Inf(1)
		}
		errors = append(errors, off)
	}
	slices.Sort(errors)
	slices.Reverse(errors)
	return errors
}

func distance(got, want [][]float32) float64 { return distances(got, want)[0] }

// besideOneFlip is the largest error, unless the CPU's rounding has turned a router's near tie the other way in a single
// row, as it does on CUDA. The rows after that differ a little more, through the model's state, so the median counts.
func besideOneFlip(errors []float64) float64 {
	if errors[0] >= wrongExpert && errors[0] < 1 && errors[1] < wrongExpert {
		return errors[len(errors)/2]
	}
	return errors[0]
}

// model is a generated model and its cards.
type model struct {
	header *gguf.Model
	needs  plan.Footprint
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

// watch has the test fail if a wait between two streams is missing. It cannot serve a tuning that uses the CPU: the card
// then computes the CPU's routes from any slot, even one that is loading, and those results are dropped.
func (m model) watch(t *testing.T) {
	t.Helper()
	for _, card := range m.cards {
		spy.OnWaits(t, enginetest.Library(t).Library, card.Device)
	}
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
	r, err := w.StartOrFallBack(t.Context(), p, runner.Options{Threads: 2, Tunings: tunings})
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

// Speeds of a link or the CPU, in bytes a second, that make the tier use it or avoid it.
const fast, slow = 1e12, 1e3

// over returns a tuning that copies every miss, with those carriers for either kind of memory. Its link has time for
// every prefetch.
func over(demand, prefetch tier.Carrier) tier.Tuning {
	path := tier.Path{Demand: demand, Prefetch: prefetch, BytesPerSecond: fast}
	return tier.Tuning{Pinned: path, Unpinned: path, Writers: 2, Threads: 2, LinkShare: 1e4, Watch: watch, RefillShare: 0.5}
}

type tierCase struct {
	name             string
	tuning           tier.Tuning
	change           func(*tier.Tuning)
	share            float64 // of the experts, that the cache holds
	prompt           bool
	copied, computed bool // what must become of some misses, and of none otherwise
}

// Shares of the experts: about the least that holds a pass of 4 tokens, two layers, and one. Without the CPU, a pass that
// a pool cannot hold borrows a stage.
const half, twoLayers, oneLayer = 0.6, 0.26, 0.14

func TestTieredLogitsMatchUntiered(t *testing.T) {
	cards := enginetest.Cards(t, 1)
	side, main := over(tier.SideStream, tier.SideStream), over(tier.MainStream, tier.SideStream)
	cases := []tierCase{
		{"prefetches", side, func(t *tier.Tuning) { t.Guess, t.GuessMany, t.Pieces = 1, 1, []int{3, 9} }, half, true, true, false},
		{"CPU only", main, func(t *tier.Tuning) { t.Pinned.BytesPerSecond, t.CPUBytesPerSecond, t.LinkShare = slow, fast, 1e9 }, half, false, false, true},
		{"split", side, func(t *tier.Tuning) {
			t.CPUBytesPerSecond, t.Guess = fast/1e3, 0.5
			t.Pinned.BytesPerSecond = fast / 1e3
		}, half, false, true, true},
		{"split, with no copies but the experts'", side, func(t *tier.Tuning) {
			t.CPUBytesPerSecond, t.Guess, t.GuessMany = fast/1e3, 0.5, 0.5
			t.Pinned.BytesPerSecond = fast / 1e3
			t.Direct = true
		}, half, false, true, true},
		{"larger passes borrow one stage or two", over(tier.MainStream, tier.Writers), func(t *tier.Tuning) { t.TwoStageTokens = 7 }, twoLayers, false, true, false},
		{"one chunk, filled in the background", over(tier.Writers, tier.Writers), func(t *tier.Tuning) {
			t.CPUBytesPerSecond, t.Pinned.BytesPerSecond, t.LinkShare = fast/1e3, fast/1e3, 0
		}, oneLayer, true, true, true},
	}
	// Software Vulkan is slow, so the flagship's architecture runs only the cases that cut its graph differently.
	for _, m := range []struct {
		name  string
		spec  synth.Spec
		cases []tierCase
	}{{"qwen35moe", synth.TinyQwen35MoE(), cases}, {"qwen4exp", synth.TinyQwen4Exp(), cases[3:5]}} {
		t.Run(m.name, func(t *testing.T) {
			m.spec.Layers = 12
			model := generate(t, m.spec, cards)
			want, w := model.oracle(t, passes(m.cases[0].prompt)), model.load(t, model.plan(plan.Tier))
			for _, c := range m.cases {
				t.Run(c.name, func(t *testing.T) {
					c.change(&c.tuning)
					if !c.computed {
						model.watch(t)
					}
					r := model.start(t, w, model.plan(plan.Tier), c.share, c.tuning)
					if r.Tier == nil {
						t.Fatalf("the tier did not start: %v", r.Notes)
					}
					if c.tuning.Direct && !r.Tier[0].Tuning().Direct {
						t.Fatal("the card's kernels cannot reach pinned memory")
					}
					checkCase(t, c, distances(script(t, r, w.Vocabulary.Size(), passes(c.prompt)), want), r.Tier.Stats())
				})
			}
		})
	}
}

func checkCase(t *testing.T, c tierCase, errors []float64, s tier.Stats) {
	t.Helper()
	t.Logf("largest errors %.1e, %+v", errors[:4], s)
	got, tolerance := errors[0], copyTolerance
	if c.computed {
		got = besideOneFlip(errors)
		tolerance = cpuTolerance
	}
	if got > tolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, tolerance)
	}
	if s.Copied > 0 != c.copied || s.Computed > 0 != c.computed || s.Hits == 0 {
		t.Errorf("hits, copied, computed = %d, %d, %d; want some, %t, %t", s.Hits, s.Copied, s.Computed, c.copied, c.computed)
	}
	if s.CPUShare > 0 != (c.computed && c.prompt) {
		t.Errorf("the CPU computed %d routes of prefills", s.CPUShare)
	}
	if guesses := c.tuning.Guess > 0; s.Guesses > 0 != guesses || s.GuessesCaught > 0 != guesses {
		t.Errorf("%d of %d guesses were caught, want some of each: %t", s.GuessesCaught, s.Guesses, guesses)
	}
	if s.Merged == 0 {
		t.Error("no matrices were merged")
	}
	if misses := s.Copied + s.Computed + s.Guesses; misses <= int64(s.Slots) {
		t.Errorf("%d misses in %d slots: the cache is too large to be evicting", misses, s.Slots)
	}
	const shortRoutes = 38 * 12 * 4 // tokens, layers, experts
	if routes := s.Hits + s.Copied + s.Computed; c.computed && routes < shortRoutes {
		t.Errorf("%d routes went through the cache, want all %d of the decode passes", routes, shortRoutes)
	}
}

func TestATierThatCannotStartFallsBackAndSaysSo(t *testing.T) {
	m, sizes := generate(t, synth.TinyGateless(), enginetest.Cards(t, 1)), []int{1, 2, 1}
	want, w := m.oracle(t, sizes), m.load(t, m.plan(plan.Tier))
	const underOneLayer = 0.2
	r := m.start(t, w, m.plan(plan.Tier), underOneLayer)
	if r.Tier != nil || r.Strategy != plan.LlamaCache || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "The expert tier needs") {
		t.Fatalf("strategy %d with notes %q, want llama.cpp's cache and the reason", r.Strategy, r.Notes)
	}
	if got := distance(script(t, r, w.Vocabulary.Size(), sizes), want); got > cpuTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, cpuTolerance)
	}
}
