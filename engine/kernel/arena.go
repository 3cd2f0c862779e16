package kernel

import "math/bits"

const lineBytes = 64

// An arena hands out slices that start on cache lines, and stops allocating once it has grown to fit a round.
type arena[T byte | float32] struct {
	store []T
	used  int
}

// take returns n elements with any content. They are valid until reset, and are followed by unused room up to a
// multiple of 64 elements.
func (a *arena[T]) take(n int) []T {
	from := a.used
	a.used += roundUp(n, lineBytes)
	if a.used > len(a.store) {
		// Go aligns an allocation whose size is a power of two.
		a.store = make([]T, 1<<bits.Len(uint(a.used)))
	}
	return a.store[from : from+n : from+n]
}

func (a *arena[T]) reset() { a.used = 0 }

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
