package sample

import (
	"cmp"
	"math"
	"slices"
)

// Score is a token with the natural logarithm of its probability.
type Score struct {
	Token   int32
	Logprob float64
}

// Scores returns the n likeliest tokens of a row, best first, and the number to take from any logit to get its logprob.
func Scores(logits []float32, n int) (top []Score, shift float64) {
	h := shortlist{items: make([]candidate, 0, max(n, 1)), limit: max(n, 1), floor: float32(math.Inf(-1))}
	best := h.floor
	for i := nextAbove(logits, 0, h.floor); i < len(logits); i = nextAbove(logits, i+1, h.floor) {
		h.add(candidate{int32(i), logits[i]})
		best = max(best, logits[i])
	}
	var total float64
	for _, logit := range logits {
		if power := (logit - best) * math.Log2E; power >= leastPower {
			total += float64(exp2(power))
		}
	}
	shift = float64(best) + math.Log(total)
	slices.SortFunc(h.items, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.value, a.value), cmp.Compare(a.token, b.token)) })
	for _, c := range h.items[:min(n, len(h.items))] {
		top = append(top, Score{c.token, float64(c.value) - shift})
	}
	return top, shift
}
