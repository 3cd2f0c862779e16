package engine

import (
	"math"
	"slices"

	"shale/engine/chat"
	"shale/engine/grammar"
	"shale/engine/llama"
	"shale/engine/sample"
	"shale/fault"
)

// chooser is the part of a reply that decides on tokens.
type chooser struct {
	sampler *sample.Sampler
	matcher *grammar.Matcher // nil where the reply is free
	forced  []llama.Token    // what comes next, whatever the model prefers
	script  []llama.Token    // the same for the whole reply; see Config.Script

	budget    int  // of thinking tokens; 0 without one, or once it is spent
	continued bool // the model has once been kept from ending without an answer
	mustGoOn  bool // and has not begun one since

	minTokens  int           // as in Request
	stopTokens []llama.Token // as in Request

	scores bool
	top    int
	raw    []float32 // with scores, the logits as the model gave them
}

// choose returns the next token, and whether it ends the turn. It may change logits.
func (r *reply) choose(logits []float32) (token llama.Token, ends bool, err error) {
	if r.scores {
		r.raw = append(r.raw[:0], logits...)
	}
	if r.budget > 0 && r.ThinkingTokens >= r.budget && r.stream.Thinking() {
		r.budget, r.forced = 0, r.vocabulary.Encode(nil, chat.EndThinking)
	}
	r.mustGoOn = r.mustGoOn && r.stream.Unanswered()
	r.sampler.Bias(logits)
	for {
		if token, err = r.propose(logits); err != nil {
			return 0, false, err
		}
		ends = r.vocabulary.Ends(token) || slices.Contains(r.stopTokens, token)
		if !ends || !r.goesOn() {
			break
		}
		logits[token] = float32(math.Inf(-1))
	}
	r.sampler.Record(token)
	if r.matcher != nil {
		r.matcher.Accept(token)
	}
	return token, ends, nil
}

// propose returns the token that is forced or drawn. Masking a whole vocabulary is slow and a good model seldom needs
// it, so that is done only once a token has been refused.
func (r *reply) propose(logits []float32) (llama.Token, error) {
	// A forced token is drawn over too, since that finds a NaN.
	token, err := r.sampler.Draw(logits)
	switch {
	case err != nil:
		return 0, err
	case len(r.forced) > 0:
		token, r.forced = r.forced[0], r.forced[1:]
		return token, nil
	case len(r.script) > 0:
		token, r.script = r.script[0], r.script[1:]
		if len(r.script) == 0 {
			r.continued, r.mustGoOn = true, false
		}
	}
	if r.matcher == nil || r.matcher.Allows(token) {
		return token, nil
	}
	if r.script = nil; !r.matcher.Mask(logits) {
		return 0, fault.New(fault.Invalid, "No token of this model can continue the reply in the form that was asked for.").
			Fix("Loosen the schema or the logit bias.")
	}
	return r.sampler.Draw(logits)
}

// goesOn reports whether an end of the turn is refused. A model that has only thought is made to answer, once.
func (r *reply) goesOn() bool {
	if r.ReplyTokens < r.minTokens {
		return true
	}
	if !r.continued && r.stream.Unanswered() {
		r.continued, r.mustGoOn = true, true
		if r.stream.Thinking() {
			r.forced = r.vocabulary.Encode(nil, chat.EndThinking)
		}
	}
	return r.mustGoOn
}

// score says how likely the token last chosen was.
func (r *reply) score(token llama.Token) *Logprob {
	top, shift := sample.Scores(r.raw, r.top)
	spell := func(t llama.Token) string { return string(r.vocabulary.Piece(make([]byte, 64), t)) }
	l := &Logprob{Piece: spell(token), Value: float64(r.raw[token]) - shift}
	for _, s := range top {
		l.Top = append(l.Top, Logprob{Piece: spell(s.Token), Value: s.Logprob})
	}
	return l
}
