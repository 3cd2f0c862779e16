package kernel

import "math/bits"

// Activations are rounded to 8 bits with one scale for each scaleCols, and stored in groups: 256 bytes, then a
// float32 scale for each 16 values, then the negated int32 sum of each 16.
const (
	scaleCols  = 32
	groupCols  = 256
	groupBytes = 384
	lineBytes  = 64
)

// A layout is an order of the bytes in a group.
type layout int

const (
	natural layout = iota
	planes         // value 4j+p is at 64p+j
	runs           // value 32b+8r+i is at 64r+8b+i
)

func quantizedBytes(cols int) int { return roundUp(cols, groupCols) / groupCols * groupBytes }

// quantize fills dst, which has quantizedBytes(len(src)) bytes.
func (l layout) quantize(dst []byte, src []float32) {
	clear(dst[len(src)/groupCols*groupBytes:])
	switch l {
	case natural:
		quantizeNatural(dst, src)
	case planes:
		quantizePlanes(dst, src)
	case runs:
		quantizeRuns(dst, src)
	}
}

// An arena hands out slices that start on cache lines, and stops allocating once it has grown to fit a round.
type arena[T byte | float32] struct {
	store []T
	used  int
}

// take returns n elements with any content. They are valid until reset.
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
