package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"shale/engine/gguf"
)

// A format is the plain definition of a weight type, against which kernels are checked.
type format struct {
	typ                   gguf.Type
	blockCols, blockBytes int
	halves                int // half-precision scales at the start of a block
	weight                func(block []byte, i int) float64
}

func q2Format() format {
	return format{gguf.Q2_0, 64, 18, 1, func(b []byte, i int) float64 {
		return half(b) * (float64(b[2+i/4]>>(i%4*2)&3) - 1)
	}}
}

// half decodes a finite half-precision number.
func half(b []byte) float64 {
	bits := int(binary.LittleEndian.Uint16(b))
	exponent, fraction := bits>>10&31, bits&1023
	if exponent > 0 {
		fraction += 1024
	}
	return math.Ldexp(float64(fraction*(1-bits>>15*2)), max(exponent, 1)-25)
}

func (f format) rowBytes(cols int) int { return cols / f.blockCols * f.blockBytes }

func (f format) decodeRow(row []byte) []float64 {
	weights := make([]float64, len(row)/f.blockBytes*f.blockCols)
	for i := range weights {
		weights[i] = f.weight(row[i/f.blockCols*f.blockBytes:], i%f.blockCols)
	}
	return weights
}

// random returns a matrix of random codes, with scales of either sign between 2^-9 and 2^-7.
func (f format) random(rng *rand.Rand, rows, cols int) Matrix {
	data := make([]byte, rows*f.rowBytes(cols))
	for i := range data {
		data[i] = byte(rng.Uint32())
		if at := i % f.blockBytes; at < 2*f.halves && at%2 == 1 {
			data[i] = data[i]&0x87 | 0x18
		}
	}
	return Matrix{f.typ, rows, cols, data}
}
