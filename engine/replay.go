package engine

import (
	"time"

	"shale/engine/llama"
	"shale/engine/sched"
)

// Replay is a request's prompt and reply as tokens, for the benchmark. The engine does all the work of a real request,
// sampling included, and then takes the given token instead of the one that it drew. It drafts only with the head.
type Replay struct {
	Prompt, Reply []llama.Token
	// Guess, if set, returns the token that takes the place of the draft head's guess for an index of Reply. depth is
	// how many drafts come before it in the pass.
	Guess func(index, depth int) llama.Token
	// NoDrafts has every pass read one token.
	NoDrafts bool
	// Taken, if set, is called for each token of the reply, with the time since its first.
	Taken func(time.Duration)
}

// drafts are those of a request with this replay, which may be nil.
func (r *Replay) drafts() sched.Drafts {
	switch {
	case r == nil:
		return sched.AnyDrafts
	case r.NoDrafts:
		return sched.NoDrafts
	}
	return sched.HeadDrafts
}

// openerTokens is the length of the reply's opener in a Qwen prompt, before which the prompt cache takes a snapshot.
const openerTokens = 5

// replace puts the replay's tokens in the place of a prompt's own.
func (r *Replay) replace(p *prompt) {
	p.tokens = append([]llama.Token(nil), r.Prompt...)
	p.marks = nil
	p.settled = max(len(p.tokens)-openerTokens, 0)
}
