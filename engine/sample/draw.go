package sample

import "math"

// A token below 2^leastPower of the best one's probability gets no weight. A million of them add up to a millionth.
const leastPower = -40

// weighTop turns the logits of candidates into weights, drops those under min-p, and returns the total weight of
// them all.
func (s *Sampler) weighTop(candidates []candidate) (kept []candidate, total float64) {
	best := candidates[0].value
	for _, c := range candidates {
		best = max(best, c.value)
	}
	kept = candidates[:0]
	for _, c := range candidates {
		weight := math.Exp((float64(c.value) - float64(best)) / s.settings.Temperature)
		total += weight
		if weight >= s.settings.MinP {
			kept = append(kept, candidate{c.token, float32(weight)})
		}
	}
	return kept, total
}

// weighAll is weighTop for the whole vocabulary.
func (s *Sampler) weighAll(logits []float32, best float32) (kept []candidate, total float64) {
	// Tokens this light cannot add up to the share that top-p leaves out, so none of them is in the nucleus.
	least := float32(max(s.settings.MinP, (1-s.settings.TopP)/float64(len(logits))))
	scale := float32(math.Log2E / s.settings.Temperature)
	counts := s.counts[:len(logits)]
	kept = s.candidates[:len(logits)]
	n := 0
	for i, logit := range logits {
		if counts[i] != 0 {
			logit = s.penalised(logit, counts[i])
		}
		power := (logit - best) * scale
		if power < leastPower {
			continue
		}
		weight := exp2(power)
		total += float64(weight)
		kept[n] = candidate{int32(i), weight}
		if weight >= least {
			n++
		}
	}
	return kept[:n], total
}

// exp2 is 2^x for x from leastPower to 0, within 4 parts in a million, and exactly 1 at 0. It is several times
// faster than math.Exp.
func exp2(x float32) float32 {
	whole := int32(x - 0.5)
	f := (x - float32(whole)) * math.Ln2
	series := 1 + f*(1+f*(1.0/2+f*(1.0/6+f*(1.0/24+f*(1.0/120)))))
	return series * math.Float32frombits(uint32(whole+127)<<23)
}

// draw picks by weight from the top-p nucleus without sorting. A token is in the nucleus if the heavier ones hold
// less than top-p of the total. So it draws from all, and after a token that fails this test, again from the heavier
// ones only.
func (s *Sampler) draw(candidates []candidate, total float64) int32 {
	var mass float64
	for _, c := range candidates {
		mass += float64(c.value)
	}
	for {
		drawn := at(candidates, s.random.Float64()*mass)
		if s.settings.TopP >= 1 {
			return drawn.token
		}
		candidates, mass = heavier(candidates, drawn.value)
		if len(candidates) == 0 || mass < s.settings.TopP*total {
			return drawn.token
		}
	}
}

// at returns the candidate at which the running sum of weights passes point.
func at(candidates []candidate, point float64) candidate {
	var sum float64
	for _, c := range candidates {
		if sum += float64(c.value); sum > point {
			return c
		}
	}
	return candidates[len(candidates)-1]
}

// heavier keeps, in place, the candidates above a weight, and returns their sum.
func heavier(candidates []candidate, weight float32) (kept []candidate, mass float64) {
	kept = candidates[:0]
	for _, c := range candidates {
		if c.value > weight {
			kept = append(kept, c)
			mass += float64(c.value)
		}
	}
	return kept, mass
}
