package draft

import (
	"math/bits"
	"slices"
	"time"
)

const (
	// passSizes is the number of sizes: 1, 2, 4 and 8 tokens. They are few because llama.cpp rebuilds its graph at
	// every change.
	passSizes = 4
	// settling is how many passes are slower after a change: one rebuilds the graph, and CUDA records it in the next.
	settling = 2
	// trusted is how many timings make an estimate.
	trusted = 3
	// The timings of a kind of pass that is no longer used last only so many passes, since costs drift with the context's
	// length and the cache. A pass with more drafts than the present one may have lost out in a slow spell, so it is
	// soon tried again, and then ever more seldom until it is in steady use.
	shortestLife, longestLife, steadyUse = 16, 1024, 16
	// hopedGrowth is the cost of an untimed size over that of half as many tokens. It is low, so that the size gets tried.
	hopedGrowth = 1.2
	// hopedPadding is the share of a further token's cost that padding has too, until that is timed.
	hopedPadding = 0.3
)

// timing is how long a pass took, and how many of its size came directly before it.
type timing struct {
	seconds float64
	run     int
	single  float64 // the cost of a single token at that time
}

// timings holds the latest few. Their median ignores a pass that a driver or the OS held up.
type timings struct {
	latest [7]timing
	count  int
	age    int // in passes, since the latest
	life   int
}

// grow adds a pass to their age, and forgets them at the end of their life, which is at least that long.
func (t *timings) grow(leastLife int) {
	t.age++
	if t.count >= steadyUse {
		t.life = 0
	}
	if life := max(t.life, leastLife); t.count > 0 && t.age > life {
		*t = timings{life: min(4*life, longestLife)}
	}
}

func (t *timings) add(x timing) {
	t.latest[t.count%len(t.latest)] = x
	t.count++
	t.age = 0
}

// median is 0 without timings.
func (t *timings) median() float64 { return t.medianOf(func(x timing) float64 { return x.seconds }) }

func (t *timings) medianOf(value func(timing) float64) float64 {
	var all [len(t.latest)]float64
	n := min(t.count, len(all))
	for i, x := range t.latest[:n] {
		all[i] = value(x)
	}
	slices.Sort(all[:n])
	return all[max(n-1, 0)/2]
}

// costs measures passes.
type costs struct {
	bySize  [passSizes]timings             // of single tokens, only the settled passes
	padded  [passSizes][MostTokens]timings // of settled passes, by how many of their tokens were live
	changes [settling]timings              // single tokens after a change, less the settled cost
	size    int                            // of the last pass
	run     int
}

func sizeIndex(size int) int { return bits.Len(uint(size)) - 1 }

func (c *costs) record(size, live int, took time.Duration) {
	c.run++
	if size != c.size {
		c.size = size
		c.run = 0
	}
	i := sizeIndex(size)
	switch {
	case live < size:
		if c.run >= settling {
			c.padded[i][live].add(timing{seconds: took.Seconds()})
		}
	case c.run >= settling || size > 1 && c.changes[c.run].count > 0: // else what the change cost is not known
		c.bySize[i].add(timing{took.Seconds(), c.run, c.single()})
	case size == 1 && c.known():
		c.changes[c.run].add(timing{seconds: took.Seconds() - c.single()})
	}
	for i := range passSizes {
		life := longestLife
		if i > 0 && i >= sizeIndex(size) {
			life = shortestLife
		}
		c.bySize[i].grow(life)
		for live := range c.padded[i] {
			c.padded[i][live].grow(longestLife)
		}
	}
}

// paddedCost returns the seconds of a pass of the present size with fewer live tokens, given those of a full one.
func (c *costs) paddedCost(live int, full float64) float64 {
	if measured := &c.padded[sizeIndex(c.size)][live]; measured.count >= trusted {
		return min(max(measured.median(), c.single()), full)
	}
	share := hopedPadding + (1-hopedPadding)*float64(live-1)/float64(c.size-1)
	return c.single() + share*(full-c.single())
}

// known reports whether a single token's cost is known, against which all drafts are judged.
func (c *costs) known() bool { return c.bySize[0].count >= trusted }

func (c *costs) single() float64 { return c.bySize[0].median() }

// estimate returns the seconds of a settled pass of each size, and those that a change of size adds.
func (c *costs) estimate() (pass [passSizes]float64, change float64) {
	var extra [settling]float64
	for i := range extra {
		extra[i] = max(c.changes[i].median(), 0)
		change += extra[i]
	}
	pass[0] = c.single()
	settled := func(x timing) float64 {
		// If single tokens have become faster, as when the cache has filled, a size that lost out then deserves another try.
		if x.single > pass[0] {
			x.seconds *= pass[0] / x.single
		}
		if x.run < settling {
			x.seconds -= extra[x.run]
		}
		return x.seconds
	}
	for i := 1; i < passSizes; i++ {
		if pass[i] = hopedGrowth * pass[i-1]; c.bySize[i].count >= trusted {
			pass[i] = max(c.bySize[i].medianOf(settled), pass[0])
		}
	}
	return pass, change
}
