package policy

import (
	"cmp"
	"math"
	"slices"
)

// recentTokens is how far back a prompt's tokens say something about the experts of the reply: their weight falls to
// a third over this many.
const recentTokens = 48

// Prefilled counts a layer's routes in a prefill, and marks the experts that they need. It returns how many those are.
func (p *Policy) Prefilled(layer int, ids []int32, needed []bool) (count int) {
	routes := p.routes[layer*p.experts:][:p.experts]
	clear(needed)
	for _, expert := range ids {
		routes[expert]++
		if !needed[expert] {
			needed[expert] = true
			count++
		}
	}

	tokens := len(ids) / p.used
	recent := p.recent[layer*p.experts:][:p.experts]
	fade := float32(math.Exp(-float64(tokens) / recentTokens))
	for expert := range recent {
		recent[expert] *= fade
	}
	for age := range min(tokens, 8*recentTokens) {
		weight := float32(math.Exp(-float64(age) / recentTokens))
		for _, expert := range ids[(tokens-1-age)*p.used:][:p.used] {
			recent[expert] += weight
		}
	}
	return count
}

// Likeliest returns a layer's experts that are not on the card, the most used first.
func (p *Policy) Likeliest(layer int) []int32 {
	routes := p.routes[layer*p.experts:][:p.experts]
	p.order = p.order[:0]
	for expert := range int32(p.experts) {
		if p.cache.Slot(layer, expert) == None {
			p.order = append(p.order, expert)
		}
	}
	slices.SortStableFunc(p.order, func(a, b int32) int { return cmp.Compare(routes[b], routes[a]) })
	return p.order
}

// CPUShare chooses the experts of a prefill's layer that the CPU computes while the link copies the others: those that
// few tokens chose, with at most that many routes in all. staged marks the experts that need no copy.
func (p *Policy) CPUShare(r Routing, staged []bool, mostRoutes int) []Miss {
	p.misses = p.misses[:0]
	index := slices.Repeat([]int{None}, p.experts)
	for route, expert := range r.IDs {
		if staged[expert] {
			continue
		}
		if index[expert] == None {
			index[expert] = p.addMiss(expert)
		}
		m := &p.misses[index[expert]]
		m.Routes = append(m.Routes, route)
	}
	split := r.Costs.Split(p.sortMisses(), p.layers[r.Layer].ExpertBytes(), r.Backlog)
	for i, m := range p.misses[:split.OnCPU] {
		mostRoutes -= len(m.Routes)
		if mostRoutes < 0 {
			return p.misses[:i]
		}
	}
	return p.misses[:split.OnCPU]
}
