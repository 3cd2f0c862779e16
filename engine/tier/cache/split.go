package cache

import (
	"slices"
	"time"
)

// Costs are what a layer's misses take on this PC.
type Costs struct {
	LinkBytesPerSecond float64 `json:"link_bytes_per_second"`
	CPUBytesPerSecond  float64 `json:"cpu_bytes_per_second"` // 0 never uses the CPU
	// Lead is how long the CPU can work for free, while the card computes the hits.
	Lead time.Duration `json:"lead_ns"`
	// Detour is the price of using the CPU at all: a second launch and one more copy.
	Detour time.Duration `json:"detour_ns"`
}

// furtherToken is what each token after an expert's first adds to its time on the CPU, which reads the weights once.
const furtherToken = 0.5

// Pays reports whether the CPU would get any of that many misses of one token each.
func (c Costs) Pays(misses int, expertBytes int64) bool {
	return c.OnCPU(slices.Repeat([]int{1}, misses), expertBytes) > 0
}

// OnCPU returns how many of a layer's missed experts the CPU should compute while the link copies the others, so
// that the later of the two ends soonest. tokens gives each miss's number of tokens, fewest first; the CPU takes
// from the front.
func (c Costs) OnCPU(tokens []int, expertBytes int64) int {
	if c.CPUBytesPerSecond == 0 {
		return 0
	}
	copyOne := float64(expertBytes) / c.LinkBytesPerSecond
	best, bestTime := 0, float64(len(tokens))*copyOne
	cpu := -c.Lead.Seconds()
	for i, n := range tokens {
		cpu += float64(expertBytes) / c.CPUBytesPerSecond * (1 + furtherToken*float64(n-1))
		if took := max(cpu, float64(len(tokens)-i-1)*copyOne) + c.Detour.Seconds(); took < bestTime {
			best, bestTime = i+1, took
		}
	}
	return best
}
