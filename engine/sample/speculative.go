package sample

import (
	"math"
	"slices"
)

// mostProposed is the most tokens that a draft is drawn from.
const mostProposed = 64

// proposal is a draft token, with the distribution that it was drawn from.
type proposal struct {
	token  int32
	tokens []candidate // each with its probability
	spent  bool        // a Draw has used it
}

// Propose draws a draft for the next place that has none, from a draft head's logits. tokens names the token of each
// logit; nil means the whole vocabulary. The Draw for that place then agrees with the draft as often as it can while
// it keeps the model's own distribution (Leviathan et al., "Fast Inference from Transformers via Speculative Decoding").
//
// A sampler with a seed proposes the likeliest token instead, and leaves its Draws alone. So its random numbers do not
// depend on which passes had drafts.
func (s *Sampler) Propose(logits []float32, tokens []int32) int32 {
	keep := mostProposed
	if k := s.settings.TopK; k > 0 {
		keep = min(keep, k)
	}
	if s.seeded {
		keep = 1
	}
	best := s.topOf(logits, tokens, keep)
	if len(best) == 0 { // no logit is a number, and any draft will do
		return 0
	}
	if keep == 1 {
		return best[0].token
	}
	weighed, total := s.weighTop(best)
	p := proposal{tokens: normalise(s.nucleus(weighed, total))}
	p.token = at(p.tokens, s.random.Float64()).token
	s.proposals = append(s.proposals, p)
	return p.token
}

// Withdraw forgets the drafts that no Draw has reached.
func (s *Sampler) Withdraw() { s.proposals = s.proposals[:0] }

// topOf is top for a draft head's logits. It passes over those that are not numbers.
func (s *Sampler) topOf(logits []float32, tokens []int32, k int) []candidate {
	h := shortlist{items: make([]candidate, 0, k), limit: k, floor: float32(math.Inf(-1))}
	for i := nextAbove(logits, 0, h.floor); i < len(logits); i = nextAbove(logits, i+1, h.floor) {
		c := candidate{int32(i), logits[i]}
		if tokens != nil {
			c.token = tokens[i]
		}
		if int(c.token) < len(s.counts) && s.counts[c.token] > 0 {
			c.value = s.penalised(c.value, s.counts[c.token])
		}
		if c.value > h.floor && c.value <= math.MaxFloat32 {
			h.add(c)
		}
	}
	return h.items
}

// drawAgainst accepts a draft with the ratio of its two probabilities. Otherwise it draws from what the model's
// distribution has more of than the head's.
func (s *Sampler) drawAgainst(p *proposal, weighed []candidate, total float64) int32 {
	p.spent = true
	own := normalise(s.nucleus(weighed, total))
	if s.random.Float64()*probability(p.tokens, p.token) < probability(own, p.token) {
		return p.token
	}
	var mass float64
	for i, c := range own {
		own[i].value = float32(max(float64(c.value)-probability(p.tokens, c.token), 0))
		mass += float64(own[i].value)
	}
	if mass == 0 { // the two differ only by rounding
		return p.token
	}
	return at(own, s.random.Float64()*mass).token
}

// advance moves the proposals on by a token of the reply. Those after a rejected draft are for another text.
func (s *Sampler) advance(token int32) {
	if len(s.proposals) == 0 || s.proposals[0].token != token {
		s.Withdraw()
		return
	}
	s.proposals = slices.Delete(s.proposals, 0, 1)
}

// nucleus keeps, in place, the candidates that draw can pick: those for which the heavier ones hold less than top-p of
// the total. It finds the lightest of them by halving, as quickselect does.
func (s *Sampler) nucleus(candidates []candidate, total float64) []candidate {
	if s.settings.TopP >= 1 {
		return candidates
	}
	in, end := 0, len(candidates) // candidates[:in] are in, and candidates[end:] are out
	var mass float64              // of those that are in
	for in < end {
		pivot := candidates[(in+end)/2].value
		above, aboveMass := gather(candidates[in:end], func(weight float32) bool { return weight > pivot })
		if in+above > 0 && mass+aboveMass >= s.settings.TopP*total {
			end = in + above
			continue
		}
		equal, equalMass := gather(candidates[in+above:end], func(weight float32) bool { return weight == pivot })
		in += above + equal
		mass += aboveMass + equalMass
	}
	return candidates[:in]
}

// gather moves the candidates that pass a test to the front, and returns their number and their sum.
func gather(candidates []candidate, passes func(weight float32) bool) (count int, mass float64) {
	for i, c := range candidates {
		if passes(c.value) {
			candidates[i], candidates[count] = candidates[count], c
			count++
			mass += float64(c.value)
		}
	}
	return count, mass
}

// normalise turns weights into probabilities, in place.
func normalise(candidates []candidate) []candidate {
	var mass float64
	for _, c := range candidates {
		mass += float64(c.value)
	}
	for i := range candidates {
		candidates[i].value = float32(float64(candidates[i].value) / mass)
	}
	return candidates
}

func probability(candidates []candidate, token int32) float64 {
	for _, c := range candidates {
		if c.token == token {
			return float64(c.value)
		}
	}
	return 0
}
