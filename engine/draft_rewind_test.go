package engine

import (
	"math"
	"slices"
	"testing"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/synth"
)

// logitsAfter reads a pass with all the outputs that it can have, and returns the last.
func (r draftRig) logitsAfter(tokens ...llama.Token) []float32 {
	r.Helper()
	if err := r.pass(tokens, min(len(tokens), llama.MaxOutputs)); err != nil {
		r.Fatal(err)
	}
	logits, err := r.runner.Logits(0)
	if err != nil {
		r.Fatal(err)
	}
	return slices.Clone(logits)
}

func largestGap(got, want []float32) (gap float64) {
	for i := range want {
		gap = max(gap, math.Abs(float64(got[i]-want[i])))
	}
	return gap
}

func TestRejectedDraftsLeaveNoTrace(t *testing.T) {
	for name, spec := range map[string]synth.Spec{"qwen4exp": synth.TinyQwen4Exp(), "qwen35moe": synth.TinyQwen35MoE()} {
		t.Run(name, func(t *testing.T) {
			r := newDraftRig(t, SharedModel(t, spec), smallOnCPU())
			if r.runner.Undo() != plan.Snapshots {
				t.Fatalf("undo = %d, want %d", r.runner.Undo(), plan.Snapshots)
			}
			// after reads a prompt and a pass, keeps some of the pass, and reads on past the indexer's next block.
			after := func(prompt int, pass []llama.Token, keep int) (logits []float32) {
				r.Rewind(0)
				r.logitsAfter([]llama.Token("a prompt to begin with")[:prompt]...)
				r.logitsAfter(pass...)
				if r.Rewind(prompt + keep); len(r.Tokens) != prompt+keep {
					t.Fatalf("%d tokens kept, want %d", len(r.Tokens), prompt+keep)
				}
				for _, token := range "onward" {
					logits = append(logits, r.logitsAfter(token)...)
				}
				return logits
			}
			for prompt := 12; prompt < 16; prompt++ {
				for keep := 1; keep < 4; keep++ {
					right, wrong := []llama.Token("good"), []llama.Token("good"[:keep] + "XYZ")[:4]
					got := after(prompt, wrong, keep)
					other, clean := largestGap(got, after(prompt, right, keep)), largestGap(got, after(prompt, right[:keep], keep))
					stale := largestGap(got, after(prompt, wrong[:keep+1], keep+1))
					if other != 0 || clean >= stale/10 {
						t.Errorf("keeping %d after %d: logits differ by %g with other drafts and by %g with none; one token too many makes %g",
							keep, prompt, other, clean, stale)
					}
				}
			}
		})
	}
}

func TestRewindNeverRestoresAnOldSnapshot(t *testing.T) {
	r := newDraftRig(t, SharedModel(t, synth.TinyQwen35MoE()), smallOnCPU())
	cases := []struct {
		name   string
		passes []string
		keeps  []int
		want   int
	}{
		{"within the last pass", []string{"abcd", "efgh"}, []int{5}, 5},
		{"nothing", []string{"abcd", "efgh"}, []int{6, 6}, 6},
		{"the whole last pass", []string{"abcd", "ef"}, []int{4}, 0},
		{"over single tokens", []string{"abcd", "e", "f"}, []int{5}, 0},
		{"past the snapshots", []string{"abcdefgh"}, []int{4}, 0},
		{"twice", []string{"abcd", "efgh"}, []int{7, 6}, 0},
	}
	for _, c := range cases {
		r.Rewind(0)
		for _, pass := range c.passes {
			r.logitsAfter([]llama.Token(pass)...)
		}
		for _, keep := range c.keeps {
			r.Rewind(keep)
		}
		if len(r.Tokens) != c.want {
			t.Errorf("%s: %d tokens kept, want %d", c.name, len(r.Tokens), c.want)
		}
	}
}

// In a long text qwen4exp attends by pooled keys of four tokens each, and a rejected draft may have completed one.
func TestRejectedDraftsLeaveNoTraceInTheSparseIndex(t *testing.T) {
	r := newDraftRig(t, SharedModel(t, synth.TinyWithNGrams()), smallOnCPU())
	after := func(drafts string) (logits []float32) {
		r.Rewind(0)
		r.logitsAfter([]llama.Token(draftEditTask[:2*synth.SparseFrom])...)
		for _, token := range "each token comes with three drafts" {
			r.logitsAfter(append([]llama.Token{token}, []llama.Token(drafts)...)...)
			row, err := r.runner.Logits(3)
			if err != nil {
				t.Fatal(err)
			}
			logits = append(logits, row...)
			r.Rewind(len(r.Tokens) - 3)
		}
		return logits
	}
	if gap := largestGap(after("XYZ"), after("123")); gap != 0 {
		t.Errorf("logits differ by %g with other rejected drafts", gap)
	}
}
