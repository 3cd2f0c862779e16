package kernel

// scaleCols is the number of activations that share a scale when they are rounded to 8 bits.
const scaleCols = 32

// A layout is a way to store activations, in groups. All but floats hold a group's bytes in four vectors, then a
// float32 scale for each 16 values, then the sum of each 16 as a float32.
type layout int

const (
	runs       layout = iota // 128 values; value 32b+8r+i is byte 8b+i of vector r
	planes                   // 128 values; value 4j+p is byte j of vector p
	widePlanes               // the same with 256 values
	floats                   // 64 values as they are
)

func (l layout) groupCols() int {
	return [...]int{runs: 128, planes: 128, widePlanes: 256, floats: 64}[l]
}

func (l layout) groupBytes() int {
	return [...]int{runs: 192, planes: 192, widePlanes: 384, floats: 256}[l]
}

// bytes returns the room that cols activations need. It is an odd number of cache lines, so that the activations of
// several tokens do not crowd into the same sets of the cache.
func (l layout) bytes(cols int) int {
	groups := roundUp(cols, l.groupCols()) / l.groupCols()
	return groups*l.groupBytes() | lineBytes
}

// quantize fills dst, which has l.bytes(len(src)) bytes. The last group is padded with zeros.
func (l layout) quantize(dst []byte, src []float32) {
	clear(dst[len(src)/l.groupCols()*l.groupBytes():])
	switch l {
	case runs:
		quantizeRuns(dst, src)
	case planes:
		quantizePlanes(dst, src)
	case widePlanes:
		quantizeWidePlanes(dst, src)
	case floats:
		copyFloats(dst, src)
	}
}
