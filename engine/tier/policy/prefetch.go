package policy

import "slices"

// pendingFill is an expert that the CPU computed, and that gets a slot when the link has time.
type pendingFill struct {
	layer  int
	expert int32
}

// mostPending bounds the backlog on a slow link, where the newest are the likeliest to be needed again.
const mostPending = 256

func (p *Policy) remember(layer int, expert int32) {
	if len(p.pending) == mostPending {
		p.pending = append(p.pending[:0], p.pending[mostPending/4:]...)
	}
	p.pending = append(p.pending, pendingFill{layer, expert})
}

// Guess is the next layer's router, applied to this layer's input.
type Guess struct {
	Layer  int
	Scores []float32 // a row for each token; empty guesses nothing
	Ranks  int       // how many experts to consider for each token
}

// Prefetch spends about that many bytes of the link's time: on the guessed experts, the surest first, and then on
// pending fills. The next step may use them all, so it must wait for these copies.
func (p *Policy) Prefetch(g Guess, budgetBytes int64, mayFill func(layer int) bool) []Copy {
	p.prefetches = p.prefetches[:0]
	tokens := len(g.Scores) / p.experts
	p.best = p.best[:0]
	for token := range tokens {
		p.best = AppendBest(p.best, g.Scores[token*p.experts:][:p.experts], g.Ranks)
	}
	for rank := range g.Ranks {
		for token := range tokens {
			if p.affords(g.Layer, budgetBytes) {
				budgetBytes -= p.admit(g.Layer, p.best[token*g.Ranks+rank], true)
			}
		}
	}
	p.Guesses += int64(len(p.prefetches))
	mayAfford := func(layer int) bool { return mayFill(layer) && p.affords(layer, budgetBytes) }
	for p.affords(g.Layer, budgetBytes) {
		fill, ok := p.takePending(mayAfford)
		if !ok {
			break
		}
		budgetBytes -= p.admit(fill.layer, fill.expert, false)
	}
	return p.prefetches
}

// Background starts at most that many pending fills, which no step waits for. Their experts count as misses until Landed.
func (p *Policy) Background(experts int, mayFill func(layer int) bool) []Copy {
	p.prefetches = p.prefetches[:0]
	for len(p.prefetches) < experts {
		fill, ok := p.takePending(mayFill)
		if !ok {
			break
		}
		p.admit(fill.layer, fill.expert, false)
	}
	for _, c := range p.prefetches {
		p.cache.StartLoading(c.Layer, c.Expert)
	}
	return p.prefetches
}

// Landed says that the copies of Background have ended.
func (p *Policy) Landed() { p.cache.Landed() }

// takePending takes the newest pending fill of a layer that suits.
func (p *Policy) takePending(suits func(layer int) bool) (pendingFill, bool) {
	for i, fill := range slices.Backward(p.pending) {
		if suits(fill.layer) {
			p.pending = slices.Delete(p.pending, i, i+1)
			return fill, true
		}
	}
	return pendingFill{}, false
}

// affords rounds the budget to the nearest expert.
func (p *Policy) affords(layer int, budgetBytes int64) bool {
	return 2*budgetBytes >= p.layers[layer].ExpertBytes()
}

// admit adds an expert to the prefetches if it lacks a slot and gets one, and returns the bytes to copy.
func (p *Policy) admit(layer int, expert int32, guessed bool) int64 {
	if p.cache.Slot(layer, expert) != None {
		return 0
	}
	slot := p.cache.Admit(layer, expert, guessed)
	if slot == None {
		return 0
	}
	p.prefetches = append(p.prefetches, Copy{layer, expert, slot})
	return p.layers[layer].ExpertBytes()
}

// AppendBest appends the indices of the n highest scores, highest first. There must be at least n scores.
func AppendBest(dst []int32, scores []float32, n int) []int32 {
	start := len(dst)
	for i, score := range scores {
		if len(dst)-start < n {
			dst = append(dst, 0)
		} else if score <= scores[dst[len(dst)-1]] {
			continue
		}
		at := len(dst) - 1
		for ; at > start && score > scores[dst[at-1]]; at-- {
			dst[at] = dst[at-1]
		}
		dst[at] = int32(i)
	}
	return dst
}
