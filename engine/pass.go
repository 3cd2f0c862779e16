package engine

import (
	"context"
	"slices"
	"time"

	"shale/engine/draft"
	"shale/engine/llama"
	"shale/internal/fault"
)

// read takes a job's next step through its prompt: a snapshot that is due, and then one pass or a picture.
func (s *scheduler) read(j *job) {
	sl := j.slot
	at := len(sl.Tokens)
	for ; len(j.cuts) > 0 && j.cuts[0].At <= at; j.cuts = j.cuts[1:] {
		if j.cuts[0].At == at {
			s.snapshot(sl, j.cuts[0].Place)
		}
	}
	end := len(j.tokens)
	if len(j.cuts) > 0 {
		end = min(end, j.cuts[0].At)
	}
	if i := slices.IndexFunc(j.spans, func(p span) bool { return p.at >= at }); i >= 0 {
		if j.spans[i].at == at {
			s.look(j, j.spans[i])
			return
		}
		end = min(end, j.spans[i].at)
	}
	end = at + s.m.runner.ChunkFor(end-at)
	if err := sl.prefill(j.tokens[at:end], len(j.tokens)-end); err != nil {
		s.fail(err, j)
		return
	}
	s.m.answered = true
	s.progress(j)
	if end == len(j.tokens) {
		j.phase = PhaseWriting
		s.settle(j, s.verify(j, 0, draft.Pass{Tokens: j.tokens[end-1:], Live: 1}))
	}
}

// look has a span encoded, and reads it.
func (s *scheduler) look(j *job, p span) {
	j.phase = PhaseEncoding
	j.emit(Event{Kind: Encoding, Usage: j.Usage})
	s.sendOff(j, func(ctx context.Context) func() {
		began := time.Now()
		values, err := p.encode(ctx)
		took := time.Since(began)
		return func() {
			j.phase, j.EncodeTime, j.placed = PhaseReading, j.EncodeTime+took, j.placed.Add(took)
			if err != nil {
				s.finish(j, "", err)
				return
			}
			s.evictFor(p.rows)
			if err := j.slot.sequence.ReadRows(values, p.rows, p.gridWidth); err != nil {
				s.fail(err, j)
				return
			}
			s.m.runner.Wait()
			j.slot.Tokens = append(j.slot.Tokens, j.tokens[p.at:][:p.rows]...)
			s.progress(j)
		}
	})
}

// progress reports how far a job's prompt is read.
func (s *scheduler) progress(j *job) {
	j.slot.Settled = min(len(j.slot.Tokens), j.settled)
	if j.ReplyTokens > 0 { // it was put back
		return
	}
	now := time.Now()
	j.ReadTokens, j.ReadTime, j.placed = max(j.ReadTokens, len(j.slot.Tokens)), j.ReadTime+now.Sub(j.placed), now
	j.emit(Event{Kind: Reading, Usage: j.Usage})
}

// write is the token loop's body: one pass for all replies. A job that has the model to itself gets drafts.
func (s *scheduler) write() {
	if len(s.running) == 1 && s.m.drafter != nil {
		j := s.writers[0]
		pass, err := s.advance(j)
		if err != nil {
			s.fail(err, j)
			return
		}
		s.settle(j, s.verify(j, 0, pass))
		return
	}
	s.drafting, s.sequences, s.tokens = nil, s.sequences[:0], s.tokens[:0]
	for _, j := range s.writers {
		s.sequences, s.tokens = append(s.sequences, j.slot.sequence.Sequence), append(s.tokens, j.tokens[len(j.tokens)-1])
	}
	if err := s.m.runner.ReadEach(s.sequences, s.tokens); err != nil {
		s.fail(err, s.writers...)
		return
	}
	for i, j := range s.writers {
		if j.slot != nil { // else another job's fault has put it back
			j.slot.Tokens = append(j.slot.Tokens, s.tokens[i])
			s.settle(j, s.verify(j, len(s.writers)-1-i, draft.Pass{Tokens: s.tokens[i : i+1], Live: 1}))
		}
	}
}

// advance reads a reply's last token, with any drafts after it.
func (s *scheduler) advance(j *job) (draft.Pass, error) {
	m := s.m
	if s.drafting != j {
		s.drafting = j
		m.drafter.Begin(j.tokens)
		m.drafter.HeadOnly = j.replay != nil
	}
	j.slot.sequence.Draft()
	s.makeRoom(draft.MostTokens)
	pass, err := m.drafter.Next(j.limit-j.ReplyTokens, m.runner.Room())
	if err != nil {
		return pass, err
	}
	for i, token := range pass.Tokens {
		pass.Tokens[i] = max(token, 0) // earlier text may have gone on with a picture
	}
	began := m.clock()
	if err := j.slot.decode(pass); err != nil {
		return pass, err
	}
	m.runner.Wait()
	m.drafter.Ran(pass, m.clock()-began)
	j.DraftTokens += len(pass.Drafts())
	return pass, nil
}

// guess is the draft.Head of the reply that has the drafter. That reply's sampler draws the guesses.
func (m *model) guess(next llama.Token, guesses []llama.Token) error {
	j := m.scheduler.drafting
	j.sampler.Withdraw()
	depth := 0
	return m.runner.Guess(next, guesses, func(logits []float32, tokens []llama.Token) llama.Token {
		token := j.sampler.Propose(logits, tokens)
		if j.replay != nil && j.replay.Guess != nil {
			token = j.replay.Guess(j.ReplyTokens+depth, depth)
		}
		depth++
		return token
	})
}

// verdict says whether a reply has ended.
type verdict struct {
	finish Finish
	err    error
}

// verify chooses a token at each of a job's places in the last pass, for as long as it equals the draft there. Later
// rows of logits belong to other jobs. Each token has the model's own distribution, whatever the draft. The slot is
// left holding all of the reply but its last token.
func (s *scheduler) verify(j *job, laterRows int, pass draft.Pass) (v verdict) {
	drafts, padding := pass.Drafts(), len(pass.Tokens)-pass.Live
	for ; ; drafts = drafts[1:] {
		logits, err := s.m.runner.Logits(laterRows + padding + len(drafts))
		if err != nil {
			return verdict{err: err}
		}
		token, ends, err := j.choose(logits)
		if v.err = err; err != nil {
			break
		}
		if j.tokens = append(j.tokens, token); s.drafting == j {
			s.m.drafter.Add(token)
		}
		if v.finish = j.take(token, ends); v.finish != "" || len(drafts) == 0 || drafts[0] != token {
			break
		}
		j.AcceptedTokens++
	}
	keep := len(j.slot.Tokens) - len(drafts) - padding
	if j.slot.rewind(keep); len(j.slot.Tokens) != keep {
		s.m.drafter = nil
		return verdict{err: fault.New(fault.Runtime, "llama.cpp could not take back this model's draft tokens.").
			Fix("Send the request again: drafts are now off.")}
	}
	return v
}

func (s *scheduler) settle(j *job, v verdict) {
	switch {
	case v.err != nil:
		s.fail(v.err, j)
	case v.finish != "":
		s.finish(j, v.finish, nil)
	}
}
