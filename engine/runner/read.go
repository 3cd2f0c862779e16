package runner

import (
	"errors"
	"fmt"

	"shale/engine/llama"
	"shale/fault"
)

// Read is llama.Context.Read, with the tier's reason if the tier failed.
func (r *Runner) Read(tokens []llama.Token, outputs int) error {
	err := r.Context.Read(tokens, outputs)
	if r.head != nil {
		if err == nil {
			err = r.head.Follow(r.Context, tokens)
		}
		if err != nil {
			r.Rewind(0)
		}
	}
	if err == nil || r.Tier == nil || r.Tier.Err() == nil {
		return err
	}
	if _, ok := errors.AsType[*fault.Error](r.Tier.Err()); ok {
		return fmt.Errorf("in the expert tier: %w", r.Tier.Err())
	}
	return fault.New(fault.Runtime, "The expert tier failed: %w.", r.Tier.Err()).Fix("Load the model again. If it recurs, verify the model's files.")
}

// Rewind is llama.Context.Rewind, for the draft head too.
func (r *Runner) Rewind(keep int) {
	if r.Context.Rewind(keep); r.head != nil {
		r.head.Rewind(r.Len())
	}
}

// Guess is llama.Head.Guess, for a runner whose plan has a head. After an error the context is empty.
func (r *Runner) Guess(next llama.Token, guesses []llama.Token) error {
	err := r.head.Guess(next, guesses)
	if err != nil {
		r.Rewind(0)
	}
	return err
}
