package runner_test

import (
	"slices"
	"testing"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/synth"
)

// A sliding window's KV is a ring of 256 cells here, which the texts go round twice.
func TestRejectedDraftsLeaveASlidingWindowWhole(t *testing.T) {
	const length, drafts = 300, 7
	spec := synth.TinyGPTOSS()
	spec.Layers = 2
	m := generate(t, spec, nil)
	p := plan.Plan{Strategy: plan.OnCPU, Layers: spec.Layers, ContextTokens: 1024, ChunkTokens: 32, Parallel: 2}
	w := m.load(t, p)

	// write has two sequences read a token in turn, each with that many wrong drafts behind it.
	write := func(wrong int) (rows [][]float32) {
		r, err := w.Start(t.Context(), p, runner.Options{Threads: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		for at := range length {
			for i, s := range r.Sequences {
				tokens := slices.Repeat([]llama.Token{1}, 1+wrong)
				tokens[0] = llama.Token((at*(i+3) + i) % 256)
				if err := s.Read(tokens, len(tokens)); err != nil {
					t.Fatal(err)
				}
				logits, err := r.Logits(wrong)
				if err != nil {
					t.Fatal(err)
				}
				rows = append(rows, slices.Clone(logits))
				s.Rewind(at + 1)
				if s.Len() != at+1 {
					t.Fatalf("a sequence has %d tokens after its drafts, want %d", s.Len(), at+1)
				}
			}
		}
		return rows
	}
	// The cells' order differs, and so the rounding, which now and then turns a router's near tie.
	errors := distances(write(drafts), write(0))
	if got := errors[len(errors)/50]; got > cpuTolerance {
		t.Errorf("relative error = %.1e, want at most %.0e", got, cpuTolerance)
	}
	t.Logf("largest errors %.1e", errors[:16])
}
