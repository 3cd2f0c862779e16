package kernel

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"

	"shale/engine/gguf"
)

// A format is the plain definition of a weight type, against which kernels are checked.
type format struct {
	typ                   gguf.Type
	blockCols, blockBytes int
	halves                int    // half-precision scales at the start of a block
	table                 []byte // what the codes stand for
	weight                func(block []byte, i int) float64
}

func q2Format() format {
	return format{gguf.Q2_0, 64, 18, 1, nil, func(b []byte, i int) float64 {
		return half(b) * (float64(field(b[2:], 2, i)) - 1)
	}}
}

func q8Format() format {
	return format{gguf.Q8_0, 32, 34, 1, nil, func(b []byte, i int) float64 { return half(b) * float64(int8(b[2+i])) }}
}

func iq4Format() format {
	values := []int8{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}
	var table []byte
	for _, v := range values {
		table = append(table, byte(v))
	}
	return format{gguf.IQ4_NL, 32, 18, 1, table, func(b []byte, i int) float64 {
		return half(b) * float64(values[field(b[2+i%16:], 4, i/16)])
	}}
}

func q4KFormat() format {
	return format{gguf.Q4_K, 256, 144, 2, nil, func(b []byte, i int) float64 {
		part := i / 32
		scale, least := b[4+part%4], b[8+part%4]
		if part >= 4 {
			scale, least = scale>>6<<4|b[8+part]&15, least>>6<<4|b[8+part]>>4
		}
		code := field(b[16+part/2*32+i%32:], 4, part%2)
		return half(b)*float64(int(scale&63)*code) - half(b[2:])*float64(least&63)
	}}
}

// A run is 8 weights of a grid format: magnitudes from the table, a bit for each sign, and a 4-bit scale.
type run struct {
	entries      [2]int // the second is unused if entries have 8 values
	signs, scale int
}

func gridFormat(t gguf.Type, blockBytes int, factor float64, g grid, unpack func(block []byte, r int) run) format {
	table := g.table()
	return format{t, 256, blockBytes, 1, table, func(b []byte, i int) float64 {
		r := unpack(b, i/8)
		size := table[r.entries[i%8/g.width]*g.width+i%g.width]
		return half(b) * factor * float64((2*r.scale+1)*int(size)*(1-r.signs>>(i%8)&1*2))
	}}
}

func iq2XXSFormat() format {
	return gridFormat(gguf.IQ2_XXS, 66, 0.125, grid{8, iq2Levels, iq2XXSGrid}, func(b []byte, r int) run {
		part := b[2+r/4*8:]
		return run{[2]int{int(part[r%4])}, withParity(field(part[4:], 7, r%4)), int(part[7] >> 4)}
	})
}

func iq2XSFormat() format {
	return gridFormat(gguf.IQ2_XS, 74, 0.125, grid{8, iq2Levels, iq2XSGrid}, func(b []byte, r int) run {
		code := field(b[2:], 16, r)
		return run{[2]int{code & 511}, withParity(code >> 9), field(b[66:], 4, r/2)}
	})
}

func iq2SFormat() format {
	return gridFormat(gguf.IQ2_S, 82, 0.125, grid{8, iq2Levels, iq2SGrid}, func(b []byte, r int) run {
		return run{[2]int{int(b[2+r]) | field(b[66:], 2, r)<<8}, int(b[34+r]), field(b[74:], 4, r/2)}
	})
}

func iq3XXSFormat() format {
	return gridFormat(gguf.IQ3_XXS, 98, 0.25, grid{4, iq3XXSLevels, iq3XXSGrid}, func(b []byte, r int) run {
		part := b[66+r/4*4:]
		return run{[2]int{int(b[2+2*r]), int(b[3+2*r])}, withParity(field(part, 7, r%4)), int(part[3] >> 4)}
	})
}

func iq3SFormat() format {
	return gridFormat(gguf.IQ3_S, 110, 1, grid{4, iq3SLevels, iq3SGrid}, func(b []byte, r int) run {
		entry := func(e int) int { return int(b[2+e]) | field(b[66:], 1, e)<<8 }
		return run{[2]int{entry(2 * r), entry(2*r + 1)}, int(b[74+r]), field(b[106:], 4, r/4)}
	})
}

// field returns the nth number of that many bits, counting from the lowest bit of b[0].
func field(b []byte, width, n int) int {
	v := 0
	for i := range width {
		at := n*width + i
		v |= int(b[at/8]>>(at%8)&1) << i
	}
	return v
}

// withParity adds the eighth sign, which makes the number of negative weights even.
func withParity(signs int) int { return signs | bits.OnesCount(uint(signs))&1<<7 }

// half decodes a finite half-precision number.
func half(b []byte) float64 {
	h := int(binary.LittleEndian.Uint16(b))
	exponent, fraction := h>>10&31, h&1023
	if exponent > 0 {
		fraction += 1024
	}
	return math.Ldexp(float64(fraction*(1-h>>15*2)), max(exponent, 1)-25)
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
