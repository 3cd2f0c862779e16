package engine

import (
	"shale/engine/llama"
	"shale/engine/sched"
)

// The methods here follow a job through the scheduler. sched.Output says when each is called.

func (r *output) send(event Event) { r.reply.emit(r.phase, event) }

func (r *output) count(c sched.Counts) {
	r.CachedTokens = c.CachedTokens
	r.PrefilledTokens = c.PrefilledTokens
	r.DraftTokens = c.DraftTokens
	r.AcceptedTokens = c.AcceptedTokens
	r.PrefillTime = c.PrefillTime
	r.EncodeTime = c.EncodeTime
	r.Reuse = c.Reuse
	if c.MissToken != r.Miss.Token {
		r.Miss = Miss{Token: c.MissToken, Turn: r.prompt.turnOf(c.MissToken - 1)}
	}
}

func (r *output) Placed(slot int) {
	r.phase = sched.Prefill
	r.reply.run(slot)
}

func (r *output) Cached(tokens int) { r.picturesDone = r.prompt.expectPictures(tokens) }

func (r *output) Progress(phase sched.Phase, c sched.Counts) {
	r.phase = phase
	r.count(c)
	kind := Prefilling
	if phase == sched.Encoding {
		kind = Encoding
	}
	r.send(Event{Kind: kind, Usage: r.Usage})
}

func (r *output) Next(logits []float32, c sched.Counts) (token llama.Token, last bool, err error) {
	r.phase = sched.Decode
	r.count(c)
	token, ends, err := r.choose(logits)
	if err != nil {
		return 0, false, err
	}
	r.finish = r.take(token, ends)
	return token, r.finish != "", nil
}

func (r *output) BeginGuess() { r.sampler.Withdraw() }

func (r *output) Guess(logits []float32, tokens []llama.Token, depth int) llama.Token {
	token := r.sampler.Propose(logits, tokens)
	if r.replay != nil && r.replay.Guess != nil {
		return r.replay.Guess(r.ReplyTokens+depth, depth)
	}
	return token
}

func (r *output) Vacated(preempted bool) {
	if r.picturesDone != nil {
		r.picturesDone()
		r.picturesDone = nil
	}
	if preempted {
		r.reply.wait()
	}
}

func (r *output) End(c sched.Counts, err error) {
	r.count(c)
	if err != nil {
		r.finish = ""
	}
	r.reply.end(r.close(r.finish, err))
}
