package engine

import (
	"slices"
	"testing"

	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/engine/synth"
)

// These tests compare passes of the same sizes, so the logits must be equal to the last bit.

func (r draftRig) onward() (logits []float32) {
	for _, token := range "onward" {
		logits = append(logits, r.logitsAfter(token)...)
	}
	return logits
}

func TestSavedStatesAndSnapshotsAreExact(t *testing.T) {
	for name, path := range map[string]string{"qwen4exp": SharedModel(t, synth.TinyWithNGrams()), "qwen35moe": SharedModel(t, synth.TinyQwen35MoE())} {
		t.Run(name, func(t *testing.T) {
			r := newDraftRig(t, path, smallOnCPU())
			// A reply may end with drafts taken back, which llama.cpp has then only noted.
			takeBack := func(drafts string) {
				r.logitsAfter([]llama.Token(drafts)...)
				r.Rewind(len(r.Tokens) - 2)
			}
			r.logitsAfter([]llama.Token(draftEditTask[:2*synth.SparseFrom+5])...)
			takeBack("okXY")
			state, _ := r.Sequence.Save()
			r.AddSnapshot(prefix.Turn, r.Sequence.Snapshot(), 2)
			saved, want := r.Clone(), r.onward()

			takeBack("noXY")
			if r.Rewind(len(saved.Tokens)); len(r.Tokens) != len(saved.Tokens) || !slices.Equal(r.onward(), want) {
				t.Errorf("other logits after a return to the snapshot")
			}
			r.Rewind(0)
			r.logitsAfter([]llama.Token("another text altogether")...)
			if takeBack("okXY"); slices.Equal(r.onward(), want) {
				t.Errorf("the logits do not depend on the text")
			}
			takeBack("noXY")
			if err := r.Sequence.Restore(state, nil); err != nil || r.Sequence.Len() != len(saved.Tokens) || !slices.Equal(r.onward(), want) {
				t.Errorf("other logits after a restore: %v", err)
			}
			if err := r.Sequence.Restore(state[:len(state)/2], nil); err == nil || r.Sequence.Len() != 0 {
				t.Errorf("half a state left %d tokens and %v", r.Sequence.Len(), err)
			}
		})
	}
}

func TestASlotNeverSeesItsNeighbour(t *testing.T) {
	o := smallOnCPU()
	o.Parallel = 2
	r := newDraftRig(t, SharedModel(t, synth.TinyWithNGrams()), o)
	first, second := r.runner.Slot(0), r.runner.Slot(1)
	logitsOfSecond := func(neighbour, own string) (all []float32) {
		r.runner.Clear()
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		check(second.Read([]llama.Token(own+draftEditTask[:2*synth.SparseFrom]), 1))
		check(second.Read([]llama.Token("okXY"), 4))
		second.Rewind(second.Len() - 2) // it stays noted while the neighbour reads
		check(first.Read([]llama.Token(neighbour), 1))
		for i, token := range "onward" {
			check(r.runner.ReadEach(r.runner.Sequences, []llama.Token{llama.Token(neighbour[i]), token}))
			logits, err := r.runner.Logits(0)
			check(err)
			all = append(all, logits...)
		}
		return all
	}
	want := logitsOfSecond("a neighbour", "its own text")
	if gap := largestGap(logitsOfSecond("0123456789!", "its own text"), want); gap != 0 {
		t.Errorf("another neighbour moves the logits by %g", gap)
	}
	if largestGap(logitsOfSecond("a neighbour", "ITS own text"), want) == 0 {
		t.Errorf("the logits do not depend on the slot's own text")
	}
}

func TestTheHeadIsParkedWithItsConversation(t *testing.T) {
	eachHead(t, func(t *testing.T, m headedModel) {
		r := newDraftRig(t, m.path, m.options)
		r.logitsAfter([]llama.Token("a prompt for the head to follow")...)
		state, head := r.Sequence.Save()
		if r.Rewind(0); len(head) == 0 || r.Sequence.Restore(state, head) != nil {
			t.Fatalf("the head's %d bytes were not restored", len(head))
		}
		if _, again := r.Sequence.Save(); !slices.Equal(again, head) {
			t.Errorf("the head has %d other bytes after a restore", len(again))
		}
		r.logitsAfter('a')
		r.guess('b')
	})
}

// What llama.cpp's bindings allocate for a pass is the floor.
func TestTokenLoopAllocatesOnlyForItsText(t *testing.T) {
	r := newDraftRig(t, SharedModel(t, synth.TinyDense()), smallOnCPU())
	const tokens = 100
	bare := testing.AllocsPerRun(tokens, func() {
		_ = r.pass([]llama.Token{'a'}, 1)
		_, _ = r.runner.Logits(0)
		r.weights.Vocabulary.Ends('a')
		r.weights.Vocabulary.Piece(make([]byte, 64), 'a')
	})
	reply := func(most int) float64 {
		return testing.AllocsPerRun(1, func() { r.run(nil, greedyRequest("hi", most)) })
	}
	if each := (reply(2+tokens) - reply(2)) / tokens; each > bare+4 {
		t.Errorf("%.1f allocations a token, of which %.0f are the bindings'; want at most 4 more", each, bare)
	}
}
