package sched

import (
	"shale/engine/draft"
	"shale/engine/llama"
	"shale/internal/fault"
)

// decode is the token loop's body: one pass for all replies. A job that has the model to itself gets drafts.
func (s *Scheduler) decode() {
	if len(s.running) == 1 && s.drafter != nil && s.decoding[0].Drafts != NoDrafts {
		j := s.decoding[0]
		pass, err := s.decodeWithDrafts(j)
		if err != nil {
			s.fail(err, j)
			return
		}
		s.accept(j, 0, pass)
		return
	}
	s.drafting = nil
	s.sequences = s.sequences[:0]
	s.tokens = s.tokens[:0]
	for _, j := range s.decoding {
		s.sequences = append(s.sequences, j.slot.sequence.Sequence)
		s.tokens = append(s.tokens, j.tokens[len(j.tokens)-1])
	}
	if err := s.runner.ReadEach(s.sequences, s.tokens); err != nil {
		s.fail(err, s.decoding...)
		return
	}
	for i, j := range s.decoding {
		if j.slot != nil { // else another job's fault has preempted it
			j.slot.Tokens = append(j.slot.Tokens, s.tokens[i])
			s.accept(j, len(s.decoding)-1-i, draft.Pass{Tokens: s.tokens[i : i+1], Live: 1})
		}
	}
}

// decodeWithDrafts runs a pass of a reply's last token and any drafts after it.
func (s *Scheduler) decodeWithDrafts(j *job) (draft.Pass, error) {
	if s.drafting != j {
		s.drafting = j
		s.drafter.Begin(j.tokens)
		s.drafter.HeadOnly = j.Drafts == HeadDrafts
	}
	j.slot.sequence.Draft()
	s.makeRoom(draft.MostTokens)
	pass, err := s.drafter.Next(j.Limit-j.replied, s.runner.Room())
	if err != nil {
		return pass, err
	}
	for i, token := range pass.Tokens {
		pass.Tokens[i] = max(token, 0) // earlier text may have gone on with a picture
	}
	began := s.config.Clock()
	if err := j.slot.decode(pass); err != nil {
		return pass, err
	}
	s.runner.Wait()
	s.drafter.Ran(pass, s.config.Clock()-began)
	j.counts.DraftTokens += len(pass.Drafts())
	return pass, nil
}

// guess is the draft.Head of the job that has the drafter. That job's Output draws the guesses.
func (s *Scheduler) guess(next llama.Token, guesses []llama.Token) error {
	output := s.drafting.Output
	output.BeginGuess()
	depth := 0
	return s.runner.Guess(next, guesses, func(logits []float32, tokens []llama.Token) llama.Token {
		token := output.Guess(logits, tokens, depth)
		depth++
		return token
	})
}

// accept takes a job's tokens from the last pass, and ends the job if they end its reply.
func (s *Scheduler) accept(j *job, laterRows int, pass draft.Pass) {
	ended, err := s.verify(j, laterRows, pass)
	switch {
	case err != nil:
		s.fail(err, j)
	case ended:
		s.finish(j, nil)
	}
}

// verify chooses a token at each of a job's places in the last pass, for as long as it equals the draft there. Later
// rows of logits belong to other jobs. Each token has the model's own distribution, whatever the draft. The slot is
// left holding all of the reply but its last token.
func (s *Scheduler) verify(j *job, laterRows int, pass draft.Pass) (ended bool, err error) {
	drafts := pass.Drafts()
	padding := len(pass.Tokens) - pass.Live
	for {
		logits, failure := s.runner.Logits(laterRows + padding + len(drafts))
		if failure != nil {
			return false, failure
		}
		var token llama.Token
		token, ended, err = j.Output.Next(logits, j.counts)
		if err != nil {
			break
		}
		j.tokens = append(j.tokens, token)
		j.replied++
		if s.drafting == j {
			s.drafter.Add(token)
		}
		if ended || len(drafts) == 0 || drafts[0] != token {
			break
		}
		j.counts.AcceptedTokens++
		drafts = drafts[1:]
	}
	keep := len(j.slot.Tokens) - len(drafts) - padding
	j.slot.rewind(keep)
	if len(j.slot.Tokens) != keep {
		s.drafter = nil
		return false, fault.New(fault.Runtime, "llama.cpp could not take back this model's draft tokens.").
			Fix("Send the request again: drafts are now off.")
	}
	return ended, err
}
