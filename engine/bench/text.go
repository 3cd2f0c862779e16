package bench

import (
	"context"
	"math"

	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/synth"
	"shale/engine/trial"
)

// text is what every contender reads: for a real model one that it wrote, over and over if need be. The zero text is
// the generated model's.
type text []llama.Token

// roundOffset moves each round to another part of the text, so that the last round's cache says nothing about it.
const roundOffset = 1500

func (t text) tokens(from, count int) []llama.Token {
	tokens := make([]llama.Token, count)
	for i := range tokens {
		if t == nil {
			tokens[i] = synth.Text(from + i)
		} else {
			tokens[i] = t[(from+i)%len(t)]
		}
	}
	return tokens
}

// start is the position at which a round's conversations begin. A real text is of use only from its beginning.
func (t text) start(round int) int {
	if t != nil {
		return 0
	}
	return round * roundOffset
}

// writeText has a real model write enough for a decode test.
func (b *bench) writeText(ctx context.Context, r *runner.Runner) error {
	w := trial.NewWriter(r, b.weights.Vocabulary)
	defer r.Clear()
	for len(w.Text) < openingTokens+b.warmTokens()+b.Tokens+2 {
		if err := w.Write(ctx); err != nil {
			return err
		}
	}
	b.text = w.Text
	return nil
}

// guesser stands in for the choices of the generated head, whose weights are random. Each guess is right with the same
// odds if those before it were. A wrong one is another token, with experts of its own.
type guesser struct {
	odds float64
	// A sequence with no clusters stands in for chance, so that a short reply has the right share of right guesses.
	point float64
}

// newGuesser returns one whose passes of headDrafts yield that many tokens on average.
func newGuesser(tokensPerPass float64) *guesser {
	low, high := 0.0, 1.0
	for range 40 {
		odds := (low + high) / 2
		if 1+odds+odds*odds+odds*odds*odds < tokensPerPass {
			low = odds
		} else {
			high = odds
		}
	}
	return &guesser{odds: high}
}

// guess returns a draft for the place of a token, after depth others.
func (g *guesser) guess(token llama.Token, depth int) llama.Token {
	if depth == 0 {
		_, g.point = math.Modf(g.point + math.Phi)
	}
	if g.point < math.Pow(g.odds, float64(depth+1)) {
		return token
	}
	return synth.Other(token)
}
