package engine

import (
	"math"
	"slices"

	"shale/engine/grammar"
	"shale/engine/llama"
	"shale/engine/sample"
	"shale/internal/fault"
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
func (r *output) choose(logits []float32) (token llama.Token, ends bool, err error) {
	if r.scores {
		r.raw = append(r.raw[:0], logits...)
	}
	if r.budget > 0 && r.ThinkingTokens >= r.budget && r.stream.Thinking() {
		r.budget = 0
		r.endThinking()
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
	if r.matcher != nil && !r.matcher.Accept(token) {
		return 0, false, r.stuck()
	}
	return token, ends, nil
}

// endThinking makes the model close its think block.
func (r *output) endThinking() { r.forced = r.vocabulary.Encode(nil, r.stream.EndThinking()) }

func (r *output) nextForced() llama.Token {
	token := r.forced[0]
	r.forced = r.forced[1:]
	return token
}

// stuck says why the grammar lets no token follow.
func (r *output) stuck() error {
	if err := r.matcher.Err(); err != nil {
		return err
	}
	return fault.New(fault.Invalid, "No token of this model can continue the reply in the form that was asked for.").
		Fix("Loosen the schema or the logit bias.")
}

// propose returns the token that is forced or drawn. Masking a whole vocabulary is slow and a good model seldom needs
// it, so that is done only once a token has been refused.
func (r *output) propose(logits []float32) (llama.Token, error) {
	// A forced token is drawn over too, since that finds a NaN.
	token, err := r.sampler.Draw(logits)
	switch {
	case err != nil:
		return 0, err
	case len(r.forced) > 0:
		return r.nextForced(), nil
	case len(r.script) > 0:
		token, r.script = r.script[0], r.script[1:]
		if len(r.script) == 0 {
			r.continued, r.mustGoOn = true, false
		}
	}
	switch {
	case r.matcher == nil || r.matcher.Allows(token):
		return token, nil
	case r.vocabulary.Ends(token) && r.stream.Thinking(): // it has thought enough, and still owes the answer
		r.endThinking()
		return r.nextForced(), nil
	}
	r.script = nil
	if r.matcher.Err() != nil || !r.matcher.Mask(logits) {
		return 0, r.stuck()
	}
	return r.sampler.Draw(logits)
}

// goesOn reports whether an end of the turn is refused. A model that has only thought is made to answer, once.
func (r *output) goesOn() bool {
	if r.ReplyTokens < r.minTokens {
		return true
	}
	if !r.continued && r.stream.Unanswered() {
		r.continued, r.mustGoOn = true, true
		if r.stream.Thinking() {
			r.endThinking()
		}
	}
	return r.mustGoOn
}

// score says how likely the token last chosen was.
func (r *output) score(token llama.Token) *Logprob {
	top, shift := sample.Scores(r.raw, r.top)
	spell := func(t llama.Token) string { return string(r.vocabulary.Piece(make([]byte, 64), t)) }
	l := &Logprob{Piece: spell(token), Value: float64(r.raw[token]) - shift}
	for _, s := range top {
		l.Top = append(l.Top, Logprob{Piece: spell(s.Token), Value: s.Logprob})
	}
	return l
}
