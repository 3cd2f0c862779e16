package runner

import (
	"errors"
	"fmt"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/fault"
)

// shortPass is the most tokens of a pass that leaves experts in RAM where they are, in the tier and in llama.cpp.
const shortPass = 32

// Short is the most tokens of a pass whose cost is about in proportion to them. A longer one pulls most of the
// weights that are in RAM over the link, however few tokens it has.
func (r *Runner) Short() int {
	if r.Strategy == plan.OnCPU || r.Strategy == plan.Whole {
		return r.Chunk()
	}
	return shortPass
}

// Sequence is a llama.Sequence that keeps the draft head in step, and gives the tier's reason if the tier failed.
// After an error in a pass or a guess, the whole context is empty.
type Sequence struct {
	*llama.Sequence
	runner *Runner
}

// Slot returns one of the context's sequences.
func (r *Runner) Slot(i int) Sequence { return Sequence{r.Sequences[i], r} }

// Read is that of the first sequence.
func (r *Runner) Read(tokens []llama.Token, outputs int) error {
	return r.Slot(0).Read(tokens, outputs)
}

// Rewind is that of the first sequence.
func (r *Runner) Rewind(keep int) { r.Slot(0).Rewind(keep) }

// Guess is that of the sequence that the head last followed, which is the first until another has read or called Draft.
func (r *Runner) Guess(next llama.Token, guesses []llama.Token) error {
	return r.explain(r.head.Guess(next, guesses))
}

// ReadEach is llama.Context.ReadEach. The head sits it out.
func (r *Runner) ReadEach(sequences []*llama.Sequence, tokens []llama.Token) error {
	return r.explain(r.Context.ReadEach(sequences, tokens))
}

// Clear empties every sequence and the head.
func (r *Runner) Clear() {
	if r.Context.Clear(); r.head != nil {
		r.head.Clear()
	}
}

func (r *Runner) explain(err error) error {
	if err == nil {
		return nil
	}
	if r.Clear(); r.Tier == nil || r.Tier.Err() == nil {
		return err
	}
	if _, ok := errors.AsType[*fault.Error](r.Tier.Err()); ok {
		return fmt.Errorf("in the expert tier: %w", r.Tier.Err())
	}
	return fault.New(fault.Runtime, "The expert tier failed: %w.", r.Tier.Err()).Fix("Load the model again. If it recurs, verify the model's files.")
}

// Read is llama.Sequence.Read.
func (s Sequence) Read(tokens []llama.Token, outputs int) error {
	err := s.Sequence.Read(tokens, outputs)
	if head := s.runner.head; head != nil && err == nil {
		err = head.Follow(s.Sequence, tokens)
	}
	return s.runner.explain(err)
}

// ReadRows is llama.Sequence.ReadRows.
func (s Sequence) ReadRows(values []float32, rows, gridWidth int) error {
	return s.runner.explain(s.Sequence.ReadRows(values, rows, gridWidth))
}

// Draft makes this the sequence for which the runner guesses.
func (s Sequence) Draft() {
	if head := s.runner.head; head != nil {
		head.Shadow(s.Sequence)
	}
}

// Rewind is llama.Sequence.Rewind.
func (s Sequence) Rewind(keep int) {
	s.Sequence.Rewind(keep)
	s.rewindHead()
}

// Return is llama.Sequence.Return.
func (s Sequence) Return(length int, snapshot []byte) {
	s.Sequence.Return(length, snapshot)
	s.rewindHead()
}

func (s Sequence) rewindHead() {
	if head := s.runner.head; head != nil {
		head.Rewind(s.Sequence)
	}
}

// Save returns the state of the sequence, and what the head knows of it.
func (s Sequence) Save() (state, head []byte) {
	if s.runner.head != nil {
		head = s.runner.head.Save(s.Sequence)
	}
	return s.Sequence.Save(), head
}

// Restore takes what Save returned. After an error the sequence is empty.
func (s Sequence) Restore(state, head []byte) error {
	s.Rewind(0)
	err := s.Sequence.Restore(state)
	if err == nil && s.runner.head != nil {
		s.runner.head.Restore(s.Sequence, head)
	}
	return err
}
