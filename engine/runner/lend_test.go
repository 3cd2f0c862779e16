package runner_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/ggml/spy"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/tier"
)

func TestAPrefillBorrowsTheCacheAndGivesItBackWarm(t *testing.T) {
	spec := synth.TinyWithNGrams()
	spec.Layers = 12
	m := generate(t, spec, enginetest.Cards(t, 1))
	m.watch(t)
	lending := m.plan(plan.Tier)
	lending.BaseChunkTokens = 8
	sizes := []int{1, 40, 1, 2, 36, 1}
	want, w := m.oracle(t, sizes), m.load(t, lending)
	var keptBytes int64
	t.Run("without lending", func(t *testing.T) {
		keptBytes = m.start(t, w, m.plan(plan.Tier), 0.9, over(tier.MainStream, tier.SideStream)).Memory(0).ComputeBytes
	})

	r := m.start(t, w, lending, 0.9, over(tier.MainStream, tier.SideStream))
	before := r.Memory(0)
	if before.ComputeBytes > keptBytes/2 || r.Chunk() < 40 {
		t.Fatalf("a compute buffer of %d bytes and a chunk of %d, want under half of %d and at least 40", before.ComputeBytes, r.Chunk(), keptBytes)
	}
	if got := distance(script(t, r, w.Vocabulary.Size(), sizes), want); got > copyTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, copyTolerance)
	}
	if s := r.Tier.Stats(); s.Loans != 2 || r.Memory(0) != before || r.Tier[0].Lent() {
		t.Errorf("after %d loans the card holds %+v, want two, and %+v as before", s.Loans, r.Memory(0), before)
	}

	// A token's experts depend on it alone here, so those of a prompt's last token are hits if the cache came back warm.
	prompt := slices.Repeat([]llama.Token{7}, 40)
	if err := r.Read(prompt, 1); err != nil {
		t.Fatal(err)
	}
	lent := r.Tier.Stats()
	if err := r.Read(prompt[:1], 1); err != nil {
		t.Fatal(err)
	}
	if s := r.Tier.Stats(); lent.Filled > lent.Slots/4 || s.Hits-lent.Hits < 12*4*9/10 {
		t.Errorf("%d of %d slots stayed filled during the prefill, and then %d of 48 routes hit; want few, and nearly all", lent.Filled, lent.Slots, s.Hits-lent.Hits)
	}
}

// A context that is made for long chunks wants a compute buffer that is larger than the whole cache here.
func TestTheCardNeverHoldsMoreThanItKeeps(t *testing.T) {
	spec := synth.TinyQwen35MoE()
	spec.Head = synth.HeadInside
	m := generate(t, spec, enginetest.Cards(t, 1))
	p := m.plan(plan.Tier)
	p.ChunkTokens = 2048
	p.Drafts = true
	p.Head = m.needs.Head
	p = withSteps(p, onCard(16), onCard(2048))
	w := m.load(t, p)
	card := spy.OnMemory(t, m.cards[0].Device)
	x := newReader(t, m.start(t, w, p, 1, over(tier.SideStream, tier.SideStream)))
	keptBytes := card.HeldBytes * 101 / 100 // llama.cpp rounds the sizes that it reports
	x.prefill(0, 6)
	x.prefill(0, 40)
	x.decode(0, 1, 0)
	if s := x.r.Tier.Stats(); card.PeakBytes > keptBytes || s.Loans == 0 || x.r.Extent().Tokens != 2048 {
		t.Errorf("a peak of %d bytes after %d loans in %d cells, want at most %d after a loan in 2048", card.PeakBytes, s.Loans, x.r.Extent().Tokens, keptBytes)
	}
}

func TestASmallerCacheShortensTheChunk(t *testing.T) {
	m := generate(t, synth.TinyQwen35MoE(), enginetest.Cards(t, 1))
	p := m.plan(plan.Tier)
	p.BaseChunkTokens = 8
	r := m.start(t, m.load(t, p), p, 1, over(tier.MainStream, tier.SideStream))
	full := r.Chunk()
	if err := r.Resize(0, 0); err != nil {
		t.Fatal(err)
	}
	if r.Chunk() != 8 || full <= 8 || r.ChunkFor(17) != 6 {
		t.Errorf("the chunk went from %d to %d, and 17 tokens go in passes of %d; want more than 8, 8 and 6", full, r.Chunk(), r.ChunkFor(17))
	}
}

func TestPaddingCostsNoMissAndChangesNoLogit(t *testing.T) {
	m := generate(t, synth.TinyWithNGrams(), enginetest.Cards(t, 1))
	// read returns the logits after tokens 1, 2 and 3, each of which is read by the given function.
	read := func(p plan.Plan, next func(s runner.Sequence, token llama.Token) error, padding int) ([][]float32, tier.Stats) {
		p.Drafts = true
		tuning := over(tier.SideStream, tier.SideStream)
		r := m.start(t, m.load(t, p), p, 1, tuning)
		var rows [][]float32
		for token := llama.Token(1); token <= 3; token++ {
			if err := next(r.Slot(0), token); err != nil {
				t.Fatal(err)
			}
			logits, err := r.Logits(padding)
			if err != nil {
				t.Fatal(err)
			}
			rows = append(rows, slices.Clone(logits))
			r.Rewind(int(token))
		}
		if r.Tier == nil {
			return rows, tier.Stats{}
		}
		return rows, r.Tier.Stats()
	}
	want, _ := read(m.plan(plan.Whole), func(s runner.Sequence, token llama.Token) error { return s.Read([]llama.Token{token, 50, 60, 70}, 4) }, 3)
	got, s := read(m.plan(plan.Tier), func(s runner.Sequence, token llama.Token) error {
		return s.ReadPadded([]llama.Token{token, 50, 60, 70}, 1)
	}, 3)
	const liveRoutes = 3 * 4 * 4 // passes, layers, experts
	if off := distance(got, want); off > copyTolerance || s.Hits+s.Copied != liveRoutes {
		t.Errorf("relative error = %.1e after %d routes, want at most %.0e after %d", off, s.Hits+s.Copied, copyTolerance, liveRoutes)
	}
}

// The tier leaves out the snapshots that a pass is too short to go back to. Those that it can go back to must be right.
func TestEveryReachableSnapshotIsKept(t *testing.T) {
	m := generate(t, synth.TinyWithNGrams(), enginetest.Cards(t, 1))
	rows := func(p plan.Plan) (rows [][]float32) {
		p.Drafts = true
		r := m.start(t, m.load(t, p), p, 1, over(tier.SideStream, tier.SideStream))
		token := llama.Token(0)
		for _, step := range []struct{ size, back int }{{1, 0}, {2, 1}, {1, 0}, {4, 3}, {3, 2}, {3, 1}, {1, 0}} {
			var tokens []llama.Token
			for range step.size {
				token++
				tokens = append(tokens, token)
			}
			if err := r.Read(tokens, step.size); err != nil {
				t.Fatal(err)
			}
			logits, err := r.Logits(0)
			if err != nil {
				t.Fatal(err)
			}
			rows = append(rows, slices.Clone(logits))
			keep := r.Len() - step.back
			r.Rewind(keep)
			if r.Len() != keep {
				t.Fatalf("rewinding to %d tokens left %d", keep, r.Len())
			}
		}
		return rows
	}
	if got := distance(rows(m.plan(plan.Tier)), rows(m.plan(plan.Whole))); got > copyTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, copyTolerance)
	}
}

func TestAPromptThatRunsAheadOfTheCardGivesTheSameLogits(t *testing.T) {
	m := generate(t, synth.TinyQwen35MoE(), enginetest.Cards(t, 1))
	m.watch(t)
	logits := func(t *testing.T, r *runner.Runner) [][]float32 {
		t.Helper()
		tokens := make([]llama.Token, 44)
		for i := range tokens {
			tokens[i] = llama.Token(5 * i)
		}
		const later = 150 // as if the prompt ended past the middle of the context
		s := r.Slot(0)
		if err := errors.Join(s.Prefill(tokens[:35], later), s.Prefill(tokens[9:], later), s.Prefill(tokens[:9], 0)); err != nil {
			t.Fatal(err)
		}
		return script(t, r, 200, []int{1})
	}
	whole := m.plan(plan.Whole)
	want := logits(t, m.start(t, m.load(t, whole), whole, 0))

	p := m.plan(plan.Tier)
	p.BaseChunkTokens = 8
	tuning := over(tier.SideStream, tier.SideStream)
	tuning.AheadLayers = 4
	w := m.load(t, p)
	for _, c := range []struct {
		share  float64
		halves bool
	}{{1, false}, {0.45, true}} { // the compute buffer takes the smaller cache's second stage
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			r := m.start(t, w, p, c.share, tuning)
			if got := distance(logits(t, r), want); got > copyTolerance {
				t.Errorf("relative error = %.1e, want at most %.0e", got, copyTolerance)
			}
			if s := r.Tier.Stats(); s.Loans == 0 || s.LayersAhead == 0 || s.LayersAhead > 8 || s.LayersInHalves > 0 != c.halves {
				t.Errorf("got %+v, want a loan, and up to four layers of each chunk ahead", s)
			}
		})
	}
}
