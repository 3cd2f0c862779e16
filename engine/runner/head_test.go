package runner_test

import (
	"slices"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/tier"
)

// A padded pass runs the kernels for several tokens, which round differently: by 6e-4 on CUDA.
const paddingTolerance = 2e-3

// The oracle is llama.cpp with model and head whole on the card.
func TestAHeadOnTheTierGivesTheLogitsOfOneOnTheCard(t *testing.T) {
	cards := enginetest.Cards(t, 1)
	for name, spec := range map[string]synth.Spec{"qwen4exp": synth.TinyQwen4Exp(), "qwen35moe": synth.TinyQwen35MoE()} {
		t.Run(name, func(t *testing.T) {
			spec.Layers = 4
			spec.Head = synth.HeadInside
			if name == "qwen4exp" {
				spec.Head = synth.HeadElsewhere
			}
			m := generate(t, spec, cards)
			head := m.needs.Head
			if spec.Head == synth.HeadElsewhere {
				head = separateHead(t, spec, m.header)
			}
			want := headLogits(t, m, m.plan(plan.Whole), head)
			m.watch(t)
			if got := distance(headLogits(t, m, m.plan(plan.Tier), head), want); got > paddingTolerance {
				t.Errorf("relative error = %.1e, want at most %.0e", got, paddingTolerance)
			}
		})
	}
}

func separateHead(t *testing.T, spec synth.Spec, model *gguf.Model) plan.Head {
	t.Helper()
	spec.Head = synth.HeadAlone
	file, err := gguf.Open(enginetest.Generate(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	head, err := plan.MeasureHead(file, model)
	if err != nil {
		t.Fatal(err)
	}
	return head
}

// headLogits returns those of three guesses after each of some passes, the first of which the head has to catch up with.
func headLogits(t *testing.T, m model, p plan.Plan, head plan.Head) (rows [][]float32) {
	t.Helper()
	p.Drafts = true
	p.Head = head
	p.BaseChunkTokens = 16
	r := m.start(t, m.load(t, p), p, 1, over(tier.SideStream, tier.SideStream))
	if r.Strategy != p.Strategy {
		t.Fatalf("the runner fell back: %v", r.Notes)
	}
	if p.Strategy == plan.Tier {
		defer expectSameComputeBuffer(t, r)()
	}
	token := llama.Token(0)
	for _, size := range []int{8, 1, 4} {
		var tokens []llama.Token
		for range size {
			token++
			tokens = append(tokens, token)
		}
		if err := r.Read(tokens, 1); err != nil {
			t.Fatal(err)
		}
		err := r.Guess(token+1, make([]llama.Token, 3), func(logits []float32, shortlist []llama.Token) llama.Token {
			if shortlist != nil != (p.Strategy == plan.Tier) {
				t.Errorf("a shortlist of %d tokens, want one on the tier only", len(shortlist))
			}
			rows = append(rows, slices.Clone(logits))
			return llama.Token(100 + len(rows))
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return rows
}

// expectSameComputeBuffer returns a check that short passes have taken none of the room that the cache has.
func expectSameComputeBuffer(t *testing.T, r *runner.Runner) func() {
	t.Helper()
	before := r.ComputeBytes(0)
	return func() {
		if after := r.ComputeBytes(0); after != before {
			t.Errorf("short passes took the compute buffer from %d bytes to %d", before, after)
		}
	}
}

func TestAHeadThatIsFullBeginsAfresh(t *testing.T) {
	spec := synth.TinyQwen35MoE()
	spec.Layers = 4
	spec.Head = synth.HeadInside
	m := generate(t, spec, nil)
	p := plan.Plan{Strategy: plan.OnCPU, Layers: m.needs.Layers, Head: m.needs.Head}
	w := m.load(t, p)
	lib := enginetest.Library(t)
	if !lib.DrivesHeads() {
		t.Fatal("this llama.cpp drives no heads")
	}
	threads, err := lib.NewThreads(1, true)
	if err != nil {
		t.Fatal(err)
	}
	defer threads.Close()
	o := llama.ContextOptions{Tokens: 512, ChunkTokens: 64, Threads: threads, States: true}
	c, err := w.NewContext(o)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	const headTokens = 40
	o.Tokens = headTokens
	h, err := w.NewHead(o)
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()

	x := newReader(t, nil)
	var held []int
	for c.Len() < 5*headTokens {
		tokens := x.tokens(1 + x.random.IntN(8))
		x.must(c.Read(tokens, 1))
		x.must(h.Follow(c.Sequence, tokens, 0))
		if x.random.IntN(3) > 0 {
			x.must(h.Guess(1, make([]llama.Token, 3), llama.Likeliest))
			held = append(held, llama.SavedLen(h.Save(c.Sequence)))
		}
	}
	if slices.IsSorted(held) || slices.Min(held) == 0 || slices.Max(held) < headTokens/2 {
		t.Errorf("the head held %v tokens, want it to fill up and to begin afresh with the latest", held)
	}
}
