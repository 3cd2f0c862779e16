package runner_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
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

// A tiny model's KV is larger than its experts, so its cache needs a budget of many times their size.
const roomToGrow = 20

// CUDA rounds activations to 8 bits, which enlarges a difference in the order of a sum. So does the CPU, where llama.cpp
// alone moves these logits by 2.1e-3 and 7.0e-3 when the same conversation lies 20 cells later; on software Vulkan it moves
// them by 2.1e-5 at most. An H200's streamed logits are off by 4.4e-3 and 6.3e-3, so only the narrow selection can show one
// wrong block there.
const cudaStreamTolerance = 1e-2

// withSteps gives a plan a context that grows through those sizes.
func withSteps(p plan.Plan, steps ...plan.Step) plan.Plan {
	for i := range steps {
		steps[i].ChunkTokens = p.ChunkTokens
		steps[i].BaseChunkTokens = 8
		steps[i].CacheBytes = make([]int64, len(p.Parts))
	}
	p.Steps = steps
	return p
}

func onCard(tokens int) plan.Step { return plan.Step{Tokens: tokens, KV: plan.KVOnCard} }

func streamed(tokens, hotCells int, pins bool) plan.Step {
	return plan.Step{Tokens: tokens, KV: plan.KVStreamed, HotCells: hotCells, PinsKV: pins}
}

// reader reads random tokens, and keeps every logit that comes of them.
type reader struct {
	t      *testing.T
	r      *runner.Runner
	random *rand.Rand
	rows   [][]float32
}

func newReader(t *testing.T, r *runner.Runner) *reader {
	return &reader{t: t, r: r, random: rand.New(rand.NewPCG(3, 4))}
}

func (x *reader) must(err error) {
	x.t.Helper()
	if err != nil {
		x.t.Fatal(err)
	}
}

func (x *reader) tokens(count int) []llama.Token {
	tokens := make([]llama.Token, count)
	for i := range tokens {
		tokens[i] = llama.Token(x.random.IntN(200))
	}
	return tokens
}

func (x *reader) keep(outputs int) {
	x.t.Helper()
	for i := range outputs {
		logits, err := x.r.Logits(i)
		x.must(err)
		x.rows = append(x.rows, slices.Clone(logits))
	}
}

// decode reads a pass, and takes back its last tokens as rejected drafts.
func (x *reader) decode(slot, tokens, rejected int) {
	x.t.Helper()
	s := x.r.Slot(slot)
	x.must(s.Read(x.tokens(tokens), tokens))
	x.keep(tokens)
	length := s.Len() - rejected
	s.Rewind(length)
	if s.Len() != length {
		x.t.Fatalf("rewinding to %d tokens left %d", length, s.Len())
	}
}

func (x *reader) decodeAll() {
	x.t.Helper()
	x.must(x.r.ReadEach(x.r.Sequences, x.tokens(len(x.r.Sequences))))
	x.keep(len(x.r.Sequences))
}

func (x *reader) prefill(slot, tokens int) {
	x.t.Helper()
	x.must(x.r.Slot(slot).Prefill(x.tokens(tokens), 0))
	x.keep(1)
}

// longConversations has the CPU read a text up to two lengths, which would take software Vulkan minutes.
func (m model) longConversations(t *testing.T, p plan.Plan, first, second int) (states [2][]byte) {
	t.Helper()
	p.Strategy = plan.OnCPU
	p.Parts = nil
	p.ChunkTokens = 512
	r, err := m.load(t, p).Start(t.Context(), p, runner.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	x := newReader(t, r)
	x.random = rand.New(rand.NewPCG(5, 6))
	x.prefill(0, first)
	states[0], _ = x.r.Slot(0).Save()
	x.prefill(0, second-first)
	states[1], _ = x.r.Slot(0).Save()
	return states
}

type streamCase struct {
	name            string
	selectedCells   int64
	depth, hotCells int
	layers, rounds  int // a layer in four attends
	prefillTokens   int
	tolerance       float64
	int8KV, pins    bool
}

// converse reads a long conversation beside a short one, in every kind of pass.
func (c streamCase) converse(t *testing.T, r *runner.Runner, states [2][]byte) [][]float32 {
	t.Helper()
	x := newReader(t, r)
	x.prefill(1, 3)
	for _, state := range states { // the first is past the first step, but within a hot set
		x.must(r.Slot(0).Restore(state, nil))
		x.decode(0, 2, 1)
	}
	for range c.rounds {
		x.decode(0, 1, 0)
		x.decode(0, 2, 1)
		x.decodeAll()
		x.decode(0, 4, 2)
	}
	x.prefill(0, c.prefillTokens)
	x.decode(0, 1, 0)
	r.Slot(0).Rewind(0)
	x.must(r.Shrink(0))
	x.decode(1, 1, 0)
	return x.rows
}

// The oracle is llama.cpp with the whole model and a KV of the full size on the card.
func TestStreamedAndGrownKVGivesTheLogitsOfAFixedOne(t *testing.T) {
	cards := enginetest.Cards(t, 1)
	// A hot set has the cells in another order, so attention adds them up in another. With one layer that attends, that is
	// all; a second may then round its KV or choose a near tie otherwise. One wrong block in the hot set's copies moves
	// the logits by 3.6e-4 in the first case, and by 1.8e-2 in the second. The first has no long prefill, since at its
	// depth the tests' Vulkan driver gives the oracle NaNs in passes of more than 32 tokens.
	for _, c := range []streamCase{
		{name: "the flagship's selection", selectedCells: 2048, depth: 4600, hotCells: 4352, layers: 4, rounds: 1, prefillTokens: 9, tolerance: 1e-4, pins: true},
		{name: "a narrow one, in int8", selectedCells: 32, depth: 900, hotCells: 256, layers: 8, rounds: 2, prefillTokens: 40, tolerance: 5e-3, int8KV: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			if cards[0].Backend == "CUDA" {
				c.tolerance = cudaStreamTolerance
			}
			spec := synth.TinyWithNGrams()
			spec.Layers = c.layers
			spec.AttendedTokens = c.selectedCells
			m := generate(t, spec, cards)
			sized := func(strategy plan.Strategy) plan.Plan {
				p := m.plan(strategy)
				p.ContextTokens = c.depth + 256
				p.ChunkTokens = 128
				p.Parallel = 2
				p.Drafts = true
				p.Int8KV = c.int8KV
				return p
			}
			whole := sized(plan.Whole)
			states := m.longConversations(t, whole, c.hotCells/2, c.depth)
			want := c.converse(t, m.start(t, m.load(t, whole), whole, 0), states)

			p := withSteps(sized(plan.Tier), onCard(64), streamed(whole.ContextTokens, c.hotCells, c.pins))
			r := m.start(t, m.load(t, p), p, roomToGrow, over(tier.SideStream, tier.SideStream))
			var places []plan.KVPlace
			r.Moved = func() { places = append(places, r.Extent().KV) }
			off := distance(c.converse(t, r, states), want)
			s := r.Tier.Stats()
			t.Logf("relative error = %.1e; %d of %d reads hit", off, s.KVHits, s.KVReads)
			if off > c.tolerance {
				t.Errorf("relative error = %.1e, want at most %.0e", off, c.tolerance)
			}
			if !slices.Equal(places, []plan.KVPlace{plan.KVStreamed, plan.KVOnCard}) {
				t.Errorf("the KV moved to %v, want it streamed and back on the card", places)
			}
			const fills = 2
			if misses := s.KVReads - s.KVHits; s.KVHits == 0 || misses < int64(fills*c.layers/4*c.hotCells) {
				t.Errorf("%d hits and %d misses: the hot sets are not evicting", s.KVHits, misses)
			}
		})
	}
}

func TestAPrefillsStreamedKVHasTheLinkBeforeItsPrefetches(t *testing.T) {
	spec := synth.TinyWithNGrams()
	spec.Layers = 8
	m := generate(t, spec, enginetest.Cards(t, 1))
	link := spy.OnWaits(t, enginetest.Library(t).Library, m.cards[0].Device)
	p := withSteps(m.plan(plan.Tier), streamed(256, 256, true))
	x := newReader(t, m.start(t, m.load(t, p), p, roomToGrow, over(tier.SideStream, tier.SideStream)))
	x.prefill(0, 40)
	if link.Urgent == 0 || link.Crowding > 0 {
		t.Errorf("%d uploads may hold up the KV's %d, want none and some", link.Crowding, link.Urgent)
	}
}

func TestEveryKindOfStateSurvivesGrowth(t *testing.T) {
	cards := enginetest.Cards(t, 1)
	withHead := synth.TinyQwen35MoE()
	withHead.Layers = 4
	withHead.Head = synth.HeadInside
	for name, spec := range map[string]synth.Spec{"recurrent, with a draft head": withHead, "sliding window": synth.TinyGPTOSS()} {
		t.Run(name, func(t *testing.T) {
			m := generate(t, spec, cards)
			var guesses [][]float32 // the head's logits in the last conversation
			guess := func(logits []float32, tokens []llama.Token) llama.Token {
				guesses = append(guesses, slices.Clone(logits))
				return llama.Likeliest(logits, tokens)
			}
			converse := func(p plan.Plan, tunings ...tier.Tuning) (*runner.Runner, [][]float32) {
				guesses = nil
				p.Drafts = true
				p.Head = m.needs.Head
				x := newReader(t, m.start(t, m.load(t, p), p, roomToGrow, tunings...))
				x.prefill(0, 7)
				for range 5 {
					x.decode(0, 4, 1)
					if x.r.HasHead() {
						x.must(x.r.Guess(1, make([]llama.Token, 2), guess))
					}
				}
				return x.r, x.rows
			}
			_, want := converse(m.plan(plan.Whole))
			wantGuesses := guesses
			_, got := converse(withSteps(m.plan(plan.Whole), onCard(12), onCard(18), onCard(256)))
			if off := distance(slices.Concat(got, guesses), slices.Concat(want, wantGuesses)); off > copyTolerance {
				t.Errorf("whole on the card: relative error = %.1e, want at most %.0e", off, copyTolerance)
			}
			inRAM := plan.Step{Tokens: 256, KV: plan.KVInRAM}
			r, got := converse(withSteps(m.plan(plan.Tier), onCard(12), onCard(18), inRAM), over(tier.SideStream, tier.SideStream))
			if off := distance(got, want); off > cpuTolerance || distance(got[:13], want[:13]) > copyTolerance {
				t.Errorf("relative error = %.1e, and %.1e while the KV is on the card", off, distance(got[:13], want[:13]))
			}
			if extent := r.Extent(); extent.Tokens != 256 || extent.KV != plan.KVInRAM {
				t.Errorf("the context ended as %+v, want its last step", extent)
			}
		})
	}
}

// Two slots that decode together have their cells by turns, so their states are many short runs.
func TestRepliesPrepareTheirGrowthAndCleanUpAfterIt(t *testing.T) {
	spec := synth.TinyWithNGrams()
	spec.Layers = 4
	m := generate(t, spec, enginetest.Cards(t, 1))
	m.watch(t)
	converse := func(p plan.Plan, tunings ...tier.Tuning) (r *runner.Runner, rows [][]float32, prepared int) {
		p.Parallel = 2
		x := newReader(t, m.start(t, m.load(t, p), p, roomToGrow, tunings...))
		x.r.Moved = func() {
			if x.r.Carries() {
				prepared++
			}
		}
		for range 26 {
			x.decodeAll()
		}
		return x.r, x.rows, prepared
	}
	_, want, _ := converse(m.plan(plan.Whole))
	p := withSteps(m.plan(plan.Tier), onCard(8), onCard(24), streamed(42, 256, true), streamed(512, 256, true))
	for i := range p.Steps {
		p.Steps[i].PinsAhead = true
	}
	r, got, prepared := converse(p, over(tier.SideStream, tier.SideStream))
	tolerance := copyTolerance
	if m.cards[0].Backend == "CUDA" {
		tolerance = cudaStreamTolerance
	}
	if off := distance(got, want); off > tolerance || prepared != 3 || r.StockBytes() != 0 {
		t.Errorf("relative error = %.1e after %d prepared moves that left %d bytes, want at most %.0e, 3 and 0", off, prepared, r.StockBytes(), tolerance)
	}
}

func TestAContextThatCannotGrowKeepsItsConversation(t *testing.T) {
	m := generate(t, synth.TinyDeepSeek3(), enginetest.Cards(t, 1))
	converse := func(r *runner.Runner, between func()) [][]float32 {
		x := newReader(t, r)
		x.prefill(0, 6)
		between()
		x.decode(0, 1, 0)
		return x.rows
	}
	want := converse(m.start(t, m.load(t, m.plan(plan.Whole)), m.plan(plan.Whole), 0), func() {})
	// A latent KV cannot be streamed, so this step fails when the first context is gone, as one does on a card that is full.
	p := withSteps(m.plan(plan.Tier), onCard(8), streamed(256, 256, true))
	r := m.start(t, m.load(t, p), p, 1, over(tier.SideStream, tier.SideStream))
	refuses := func(cause string) {
		before := r.Memory(0)
		err := r.Read(make([]llama.Token, 4), 1)
		if !errors.Is(err, runner.ErrCannotGrow) || !strings.Contains(err.Error(), cause) || r.Memory(0) != before {
			t.Fatalf("got %v with %+v on the card, want %q with %+v", err, r.Memory(0), cause, before)
		}
	}
	got := converse(r, func() {
		refuses("cannot stream")
		if err := r.Resize(0, 0); err != nil {
			t.Fatal(err)
		}
		refuses("Other programs have taken")
	})
	if off := distance(got, want); off > copyTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", off, copyTolerance)
	}
}

func TestAWholeModelDoesNotGrowIntoVRAMThatOthersHave(t *testing.T) {
	m := generate(t, synth.TinyDense(), enginetest.Cards(t, 1))
	p := withSteps(m.plan(plan.Whole), onCard(8), onCard(256))
	p.Steps[0].CardBytes = []int64{0}
	p.Steps[1].CardBytes = []int64{m.cards[0].TotalBytes + 1}
	x := newReader(t, m.start(t, m.load(t, p), p, 0))
	x.prefill(0, 6)
	err := x.r.Read(x.tokens(4), 1)
	if !errors.Is(err, runner.ErrCannotGrow) || !strings.Contains(err.Error(), m.cards[0].Name) || x.r.Len() != 6 {
		t.Errorf("got %v and %d tokens, want an error that names the card, and all 6", err, x.r.Len())
	}
}

func TestStarterWritesTheSameTextAcrossGrowthOnTheCPU(t *testing.T) {
	header, err := gguf.Open(enginetest.Starter(t))
	if err != nil {
		t.Fatal(err)
	}
	m := model{header: header, needs: plan.Measure(header)}
	p := plan.Plan{Strategy: plan.OnCPU, Layers: m.needs.Layers, ContextTokens: 256, ChunkTokens: 8}
	w := m.load(t, p)
	want, _ := writeGreedily(t, m.start(t, w, p, 0), w, 48)
	p = withSteps(p, onCard(16), onCard(32), onCard(256))
	if got, size := writeGreedily(t, m.start(t, w, p, 0), w, 48); !slices.Equal(got, want) || size != 256 {
		t.Errorf("got %v in a context of %d, want %v in one of 256", got, size, want)
	}
}

// writeGreedily returns that many tokens of a real model's text, and the size of the context at its end.
func writeGreedily(t *testing.T, r *runner.Runner, w *runner.Weights, tokens int) (text []llama.Token, size int) {
	t.Helper()
	x := newReader(t, r)
	next := w.Vocabulary.Encode(nil, "Paris is")
	for range tokens {
		x.must(r.Read(next, 1))
		x.keep(1)
		next = []llama.Token{llama.Likeliest(x.rows[len(x.rows)-1], nil)}
		text = append(text, next...)
	}
	return text, r.Extent().Tokens
}

func TestStarterWritesTheSameTextAcrossGrowthOnTheTier(t *testing.T) {
	enginetest.Long(t)
	header, err := gguf.Open(enginetest.Starter(t))
	if err != nil {
		t.Fatal(err)
	}
	m := model{header, plan.Measure(header), enginetest.Cards(t, 1)}
	w := m.load(t, m.plan(plan.Tier))
	write := func(t *testing.T, p plan.Plan) (text []llama.Token, size int) {
		t.Helper()
		onCPU := over(tier.SideStream, tier.SideStream) // software Vulkan takes a minute for a token's experts
		onCPU.Pinned.BytesPerSecond = slow
		onCPU.CPUBytesPerSecond = fast
		onCPU.LinkShare = 0
		return writeGreedily(t, m.start(t, w, p, 0.05, onCPU), w, 6)
	}
	var want []llama.Token
	t.Run("fixed", func(t *testing.T) { want, _ = write(t, m.plan(plan.Tier)) })
	if got, size := write(t, withSteps(m.plan(plan.Tier), onCard(3), onCard(5), onCard(512))); !slices.Equal(got, want) || size != 512 {
		t.Errorf("got %v in a context of %d, want %v in one of 512", got, size, want)
	}
}

// llama.cpp reports the buffers of all models in one log.
func TestAContextThatGrowsDuringAnotherLoadTakesNoneOfItsSizes(t *testing.T) {
	m := generate(t, synth.TinyDense(), nil)
	p := withSteps(plan.Plan{Strategy: plan.OnCPU, Layers: m.needs.Layers, ChunkTokens: 8}, onCard(4), onCard(256))
	first := m.load(t, p)
	growing := m.start(t, first, p, 0)
	grow := sync.OnceFunc(func() {
		done := make(chan error)
		go func() { done <- growing.Read(make([]llama.Token, 6), 1) }()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	second, err := runner.Load(t.Context(), enginetest.Library(t), m.header, p, nil, func(float64) { grow() })
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if growing.Extent().Tokens != 256 || len(first.Allocations) == 0 || !slices.Equal(second.Allocations, first.Allocations) {
		t.Errorf("beside a context that grew to %d, the load took %v, want %v", growing.Extent().Tokens, second.Allocations, first.Allocations)
	}
}
