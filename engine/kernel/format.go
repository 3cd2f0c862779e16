package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"shale/engine/gguf"
)

// A format is the plain definition of a weight type, against which kernels are checked.
type format struct {
	typ    gguf.Type
	table  []byte // what the codes stand for
	weight func(block []byte, i int) float64
	// tame changes the exponents in a block of random bytes to those of a model's weights.
	tame func(block []byte)
}

func allFormats() []format {
	return []format{
		q2Format(), q4Format(), q41Format(), q5Format(), q51Format(), q8Format(), iq4NLFormat(), mxfp4Format(),
		f16Format(), bf16Format(),
		q2KFormat(), q3KFormat(), q4KFormat(), q5KFormat(), q6KFormat(), iq4XSFormat(),
		iq1SFormat(), iq1MFormat(), iq2XXSFormat(), iq2XSFormat(), iq2SFormat(), iq3XXSFormat(), iq3SFormat(),
	}
}

func (f format) blockCols() int        { return int(f.typ.BlockWeights()) }
func (f format) blockBytes() int       { return f.rowBytes(f.blockCols()) }
func (f format) rowBytes(cols int) int { return int(f.typ.RowBytes(int64(cols))) }

func (f format) decodeRow(row []byte) []float64 {
	cols, size := f.blockCols(), f.blockBytes()
	weights := make([]float64, 0, len(row)/size*cols)
	for block := range slices.Chunk(row, size) {
		for i := range cols {
			weights = append(weights, f.weight(block, i))
		}
	}
	return weights
}

// random returns a matrix of random codes, with scales of either sign between 2^-9 and 2^-7.
func (f format) random(rng *rand.Rand, rows, cols int) Matrix {
	data := make([]byte, rows*f.rowBytes(cols))
	for i := range data {
		data[i] = byte(rng.Uint32())
	}
	for block := range slices.Chunk(data, f.blockBytes()) {
		f.tame(block)
	}
	return Matrix{f.typ, rows, cols, data}
}

// halvesAt returns the tame function of a format with half-precision numbers at those bytes of a block.
func halvesAt(offsets ...int) func([]byte) {
	return func(block []byte) {
		for _, at := range offsets {
			block[at+1] = block[at+1]&0x87 | 0x18
		}
	}
}

// field returns the nth number of that many bits, counting from the lowest bit of b[0].
func field(b []byte, width, n int) int {
	first, last := n*width, (n+1)*width-1
	v := 0
	for at := last / 8; at >= first/8; at-- {
		v = v<<8 | int(b[at])
	}
	return v >> (first % 8) & (1<<width - 1)
}

// half decodes a finite half-precision number.
func half(b []byte) float64 {
	h := int(binary.LittleEndian.Uint16(b))
	exponent, fraction := h>>10&31, h&1023
	if exponent > 0 {
		fraction += 1024
	}
	return math.Ldexp(float64(fraction*(1-h>>15*2)), max(exponent, 1)-25)
}
