package runner

import (
	"errors"
	"fmt"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
	"shale/internal/fault"
)

// Short is the most tokens of a pass whose cost is about in proportion to them. A longer one pulls most of the
// weights that are in RAM over the link, however few tokens it has.
func (r *Runner) Short() int {
	if r.Strategy == plan.OnCPU || r.Strategy == plan.Whole {
		return r.Chunk()
	}
	return tier.DecodeTokens // llama.cpp has the same limit
}

// Sequence is a llama.Sequence that keeps the draft head in step, and gives the tier's reason if the tier failed.
// After an error in a pass or a guess, the whole context is empty, but see ErrCannotGrow.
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
func (r *Runner) Guess(next llama.Token, guesses []llama.Token, choose llama.Choose) error {
	if err := r.fit(len(guesses) + 1); err != nil {
		return r.explain(err)
	}
	began := r.weights.lib.Clock()
	err := r.head.Guess(next, guesses, choose)
	r.GuessTime += r.weights.lib.Clock() - began
	return r.explain(err)
}

// ReadEach is llama.Context.ReadEach. The head sits it out.
func (r *Runner) ReadEach(sequences []*llama.Sequence, tokens []llama.Token) error {
	if err := r.ready(len(tokens)); err != nil {
		return r.explain(err)
	}
	return r.explain(r.Context.ReadEach(sequences, tokens))
}

// ready makes room for a pass, in the context and on the cards.
func (r *Runner) ready(tokens int) error {
	if err := r.fit(tokens); err != nil {
		return err
	}
	return r.prepare(tokens)
}

// Clear empties every sequence and the head.
func (r *Runner) Clear() {
	r.Context.Clear()
	r.Tier.forgetKV()
	if r.head == nil {
		return
	}
	r.head.Clear()
	if r.head.tier != nil {
		r.head.tier.Forget()
	}
}

func (r *Runner) explain(err error) error {
	if err == nil || errors.Is(err, ErrCannotGrow) {
		return err
	}
	r.Clear()
	cause := r.Tier.Err()
	if cause == nil && r.head != nil && r.head.tier != nil {
		cause = r.head.tier.Err()
	}
	if cause == nil {
		return err
	}
	if _, ok := errors.AsType[*fault.Error](cause); ok {
		return fmt.Errorf("in the expert tier: %w", cause)
	}
	return fault.New(fault.Runtime, "The expert tier failed: %w.", cause).Fix("Load the model again. If it recurs, verify the model's files.")
}

// Read is llama.Sequence.Read.
func (s Sequence) Read(tokens []llama.Token, outputs int) error { return s.read(tokens, outputs, 0) }

// Prefill reads a part of a prompt that has that many later tokens. The prompt's last has an output. It waits for the
// card, unless the next part can be prepared meanwhile.
func (s Sequence) Prefill(tokens []llama.Token, later int) error {
	r := s.runner
	fit := r.fit
	if later == 0 {
		fit = r.fitReply
	}
	if err := fit(len(tokens)); err != nil {
		return r.explain(err)
	}
	for len(tokens) > 0 { // a context that has grown takes shorter chunks
		chunk := tokens[:r.ChunkFor(len(tokens))]
		tokens = tokens[len(chunk):]
		if err := s.prefillChunk(chunk, later+len(tokens)); err != nil {
			return err
		}
	}
	return nil
}

func (s Sequence) prefillChunk(tokens []llama.Token, later int) error {
	r := s.runner
	if r.runsAhead(len(tokens), later) {
		return s.prefillAhead(tokens, later)
	}
	outputs := 0
	if later == 0 {
		outputs = 1
	}
	err := s.read(tokens, outputs, later)
	r.Wait()
	return err
}

func (s Sequence) prefillAhead(tokens []llama.Token, later int) error {
	r := s.runner
	if err := r.reserveAhead(len(tokens)); err != nil {
		return r.explain(err)
	}
	r.Tier[0].RunAhead(true)
	defer r.Tier[0].RunAhead(false)
	return s.read(tokens, 0, later)
}

// ReadPadded is Read with an output for every token, of which only the first are live. The results of the others are
// wrong, and they must be rewound.
func (s Sequence) ReadPadded(tokens []llama.Token, live int) error {
	s.runner.Tier.Live(tier.Rows{Count: live})
	defer s.runner.Tier.Live(tier.Rows{})
	return s.Read(tokens, len(tokens))
}

func (s Sequence) read(tokens []llama.Token, outputs, later int) error {
	r := s.runner
	err := r.ready(len(tokens))
	if err == nil {
		err = s.Sequence.Read(tokens, outputs)
	}
	if err == nil && r.head != nil {
		err = r.head.Follow(s.Sequence, tokens, later)
	}
	return r.explain(err)
}

// ReadRows is llama.Sequence.ReadRows.
func (s Sequence) ReadRows(values []float32, rows, gridWidth int) error {
	err := s.runner.ready(rows)
	if err == nil {
		err = s.Sequence.ReadRows(values, rows, gridWidth)
	}
	return s.runner.explain(err)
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
	if err := s.runner.fit(llama.SavedLen(state)); err != nil {
		return s.runner.explain(err)
	}
	err := s.Sequence.Restore(state)
	s.runner.Tier.forgetKV()
	if err == nil && s.runner.head != nil {
		s.runner.head.Restore(s.Sequence, head)
	}
	return err
}
