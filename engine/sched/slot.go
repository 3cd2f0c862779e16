package sched

import (
	"time"

	"shale/engine/draft"
	"shale/engine/llama"
	"shale/engine/prefix"
	"shale/engine/runner"
)

// slot is a sequence of the context, with the record of what it holds. That stays when its job has ended.
type slot struct {
	prefix.Conversation
	index    int
	sequence runner.Sequence
	job      *job // nil while it is idle

	used      int       // the scheduler's count of vacated slots when its last job left
	vacatedAt time.Time // and the time
	offered   bool      // since then it has been offered to the disk
}

// prefill reads a part of a prompt that has that many later tokens.
func (s *slot) prefill(tokens []llama.Token, later int) error {
	err := s.sequence.Prefill(tokens, later)
	if err == nil {
		s.Tokens = append(s.Tokens, tokens...)
	}
	return err
}

// decode reads a pass of a reply.
func (s *slot) decode(pass draft.Pass) error {
	err := s.sequence.ReadPadded(pass.Tokens, pass.Live)
	if err == nil {
		s.Tokens = append(s.Tokens, pass.Tokens...)
	}
	return err
}

// rewind forgets all but the first tokens or, if the model cannot go back there, all.
func (s *slot) rewind(keep int) {
	if keep == len(s.Tokens) && keep > 0 {
		return
	}
	if snapshot := s.SnapshotAt(keep); snapshot != nil && keep < s.sequence.Floor() {
		s.sequence.Return(keep, snapshot)
	} else {
		s.sequence.Rewind(keep)
	}
	s.Cut(s.sequence.Len())
}

func (s *slot) match(prompt []llama.Token) prefix.Match {
	s.Floor = s.sequence.Floor()
	return s.Match(prompt)
}

// claim is how much of the context the slot holds, or will once its job's tokens are prefilled.
func (s *slot) claim() int {
	if s.job == nil {
		return len(s.Tokens)
	}
	return max(len(s.Tokens), len(s.job.tokens))
}
