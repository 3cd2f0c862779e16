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
