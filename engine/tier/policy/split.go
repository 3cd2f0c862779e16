package policy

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
	// Fallback is the price of using the CPU at all: a second launch and one more copy.
	Fallback time.Duration `json:"fallback_ns"`
}

// furtherToken is what each token after an expert's first adds to its time on the CPU, which reads the weights once.
const furtherToken = 0.4

// Split is a division of a layer's misses between the CPU and the link.
type Split struct {
	OnCPU int           // how many of the first misses the CPU computes
	CPU   time.Duration // that those take
	Took  time.Duration // until both are done
}

// Pays reports whether the CPU would get any of that many misses of one token each.
func (c Costs) Pays(misses int, expertBytes int64) bool {
	return c.Split(slices.Repeat([]int{1}, misses), expertBytes, 0).OnCPU > 0
}

// Split divides a layer's missed experts so that the later of CPU and link ends soonest. tokens gives each miss's
// number of tokens, fewest first. The link is busy for backlog before it can begin.
func (c Costs) Split(tokens []int, expertBytes int64, backlog time.Duration) Split {
	link := func(misses int) time.Duration {
		return backlog + time.Duration(misses)*Duration(expertBytes, c.LinkBytesPerSecond)
	}
	best := Split{Took: link(len(tokens))}
	if c.CPUBytesPerSecond == 0 {
		return best
	}
	cpu := -c.Lead
	for i, n := range tokens {
		cpu += time.Duration(float64(Duration(expertBytes, c.CPUBytesPerSecond)) * (1 + furtherToken*float64(n-1)))
		if took := max(cpu, link(len(tokens)-i-1)) + c.Fallback; took < best.Took {
			best = Split{OnCPU: i + 1, CPU: cpu + c.Lead, Took: took}
		}
	}
	return best
}

// Duration is how long that many bytes take at a speed.
func Duration(bytes int64, bytesPerSecond float64) time.Duration {
	return time.Duration(float64(bytes) / bytesPerSecond * float64(time.Second))
}
