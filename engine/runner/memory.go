package runner

import (
	"math"
	"slices"

	"shale/engine/llama"
	"shale/engine/plan"
)

// Memory is what a runner and its weights hold on a card.
type Memory struct {
	WeightBytes, KVBytes, ComputeBytes, CacheBytes int64
}

// Total is the sum of the uses.
func (m Memory) Total() int64 { return m.WeightBytes + m.KVBytes + m.ComputeBytes + m.CacheBytes }

func (r *Runner) allocations() []llama.Allocation {
	all := slices.Concat(r.weights.Allocations, r.Allocations)
	if r.Tier != nil { // their compute buffers have changed since llama.cpp reported them
		all = slices.DeleteFunc(all, func(a llama.Allocation) bool { return a.Use == "compute" })
		for i, buffer := range r.compute {
			all = append(all, llama.Allocation{Where: r.weights.Cards[i].Device.Name, Use: "compute", Bytes: buffer.baseBytes})
		}
	}
	if r.head != nil {
		all = append(all, r.head.allocations()...)
	}
	return all
}

// Memory adds up, for one of the weights' cards, the buffers that llama.cpp reported and the cache.
func (r *Runner) Memory(card int) Memory {
	m := Memory{CacheBytes: r.cacheBytes[card]}
	if r.Tier != nil {
		m.KVBytes = r.Tier[card].KVBytes()
	}
	if r.head != nil && r.head.tier != nil && card == len(r.cacheBytes)-1 {
		m.WeightBytes = r.head.tierBytes
	}
	for _, a := range r.allocations() {
		switch {
		case a.Where != r.weights.Cards[card].Device.Name:
		case a.Use == "model":
			m.WeightBytes += a.Bytes
		case a.Use == "compute":
			m.ComputeBytes += a.Bytes
		default:
			m.KVBytes += a.Bytes
		}
	}
	return m
}

// AllMemory is Memory summed over the cards.
func (r *Runner) AllMemory() (sum Memory) {
	for i := range r.weights.Cards {
		m := r.Memory(i)
		sum = Memory{sum.WeightBytes + m.WeightBytes, sum.KVBytes + m.KVBytes, sum.ComputeBytes + m.ComputeBytes, sum.CacheBytes + m.CacheBytes}
	}
	return sum
}

// freeVRAM is what a card has free now. It has no limit where the user has overruled the driver.
func (r *Runner) freeVRAM(card int) int64 {
	c := r.weights.Cards[card]
	if r.parts[card].BudgetBytes > c.FreeBytes {
		return math.MaxInt64
	}
	free, _ := c.Device.Memory()
	return free
}

// sizeCaches comes last, so that the caches take what is really left rather than an estimate.
func (r *Runner) sizeCaches(p plan.Plan) {
	for i, part := range p.Parts {
		if p.CacheBytes > 0 {
			r.cacheBytes[i] = part.CacheBytes
			continue
		}
		left := min(part.BudgetBytes-r.Memory(i).Total(), r.freeVRAM(i))
		r.cacheBytes[i] = left - part.ReserveBytes - part.EncoderBytes
	}
}
