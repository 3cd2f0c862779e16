package policy

import (
	"cmp"
	"slices"
)

// wasCached is what an expert's place in the cache before a prefill counts for, beside a use by its last token.
const wasCached = 0.3

// Lend empties the pools of a chunk, whose memory a prefill takes.
func (p *Policy) Lend(chunk int) {
	for i, pool := range p.layout.Pools {
		if pool.Chunk != chunk {
			continue
		}
		for _, key := range p.cache.Drop(i) {
			p.recent[key] += wasCached
		}
	}
}

// Refill fills a share of each empty pool with the experts that the end of the prefill used most.
func (p *Policy) Refill(share float64) []Copy {
	return p.fill(share, func(key int) float64 { return float64(p.recent[key]) })
}

// Warm fills each empty pool with the experts that have the highest counts, which are as those of Heat.
func (p *Policy) Warm(routes []uint32) []Copy {
	return p.fill(1, func(key int) float64 { return float64(routes[key]) })
}

// fill passes over experts that are worth nothing.
func (p *Policy) fill(share float64, worth func(key int) float64) (copies []Copy) {
	candidates := make([][]int, len(p.layout.Pools))
	for key := range p.routes {
		pool := p.layout.PoolOf[key/p.experts]
		if p.cache.pools[pool].filled == 0 && worth(key) > 0 {
			candidates[pool] = append(candidates[pool], key)
		}
	}
	for pool, keys := range candidates {
		slices.SortStableFunc(keys, func(a, b int) int { return cmp.Compare(worth(b), worth(a)) })
		keys = keys[:min(len(keys), int(share*float64(p.layout.Pools[pool].Slots)))]
		// The least used go in first, and so are the first to leave.
		for _, key := range slices.Backward(keys) {
			layer, expert := key/p.experts, int32(key%p.experts)
			p.cache.Step()
			copies = append(copies, Copy{layer, expert, p.cache.Admit(layer, expert, false)})
		}
	}
	return copies
}
