package kernel

import (
	"math/bits"

	"shale/engine/gguf"
)

// In these formats, each 4 or 8 weights are an entry of a code book.

// A run is 8 weights of an IQ2 or IQ3 format: magnitudes from the table, a bit for each sign, and a 4-bit scale.
type run struct {
	entries      [2]int // the second is unused if entries have 8 values
	signs, scale int
}

func gridFormat(t gguf.Type, factor float64, g grid, unpack func(block []byte, r int) run) format {
	table := g.table()
	return format{typ: t, table: table, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		r := unpack(b, i/8)
		size := table[r.entries[i%8/g.width]*g.width+i%g.width]
		return half(b) * factor * float64((2*r.scale+1)*int(size)*(1-r.signs>>(i%8)&1*2))
	}}
}

func iq2XXSFormat() format {
	return gridFormat(gguf.IQ2_XXS, 0.125, grid{8, iq2Levels, iq2XXSGrid}, func(b []byte, r int) run {
		part := b[2+r/4*8:]
		return run{[2]int{int(part[r%4])}, withParity(field(part[4:], 7, r%4)), int(part[7] >> 4)}
	})
}

func iq2XSFormat() format {
	return gridFormat(gguf.IQ2_XS, 0.125, grid{8, iq2Levels, iq2XSGrid}, func(b []byte, r int) run {
		code := field(b[2:], 16, r)
		return run{[2]int{code & 511}, withParity(code >> 9), field(b[66:], 4, r/2)}
	})
}

func iq2SFormat() format {
	return gridFormat(gguf.IQ2_S, 0.125, grid{8, iq2Levels, iq2SGrid}, func(b []byte, r int) run {
		return run{[2]int{int(b[2+r]) | field(b[66:], 2, r)<<8}, int(b[34+r]), field(b[74:], 4, r/2)}
	})
}

func iq3XXSFormat() format {
	return gridFormat(gguf.IQ3_XXS, 0.25, grid{4, iq3XXSLevels, iq3XXSGrid}, func(b []byte, r int) run {
		part := b[66+r/4*4:]
		return run{[2]int{int(b[2+2*r]), int(b[3+2*r])}, withParity(field(part, 7, r%4)), int(part[3] >> 4)}
	})
}

func iq3SFormat() format {
	return gridFormat(gguf.IQ3_S, 1, grid{4, iq3SLevels, iq3SGrid}, func(b []byte, r int) run {
		entry := func(e int) int { return int(b[2+e]) | field(b[66:], 1, e)<<8 }
		return run{[2]int{entry(2 * r), entry(2*r + 1)}, int(b[74+r]), field(b[106:], 4, r/4)}
	})
}

// withParity adds the eighth sign, which makes the number of negative weights even.
func withParity(signs int) int { return signs | bits.OnesCount(uint(signs))&1<<7 }

// iq1Value returns weight i of an entry before it is scaled: -1, 0 or 1, shifted by 1/8.
func iq1Value(table []byte, entry, i, shiftDown int) float64 {
	return float64(table[8*entry+i%8])/4 - 1 + float64(1-2*shiftDown)/8
}

func iq1SFormat() format {
	table := grid{8, iq1Levels, iq1Grid}.table()
	return format{typ: gguf.IQ1_S, table: table, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		word := b[34+i/32*2:]
		entry := int(b[2+i/8]) | field(word, 3, i/8%4)<<8
		return half(b) * float64(2*field(word, 3, 4)+1) * iq1Value(table, entry, i, field(word, 1, 15))
	}}
}

// iq1MFormat's half-precision scale is spread over the top nibbles of the block's last four words.
func iq1MFormat() format {
	table := grid{8, iq1Levels, iq1Grid}.table()
	tame := func(b []byte) {
		b[53] |= 0x80
		b[55] = b[55]&0x8f | 0x10
	}
	return format{typ: gguf.IQ1_M, table: table, tame: tame, weight: func(b []byte, i int) float64 {
		blockScale := half([]byte{b[49]>>4 | b[51]&0xf0, b[53]>>4 | b[55]&0xf0})
		scale := field(b[48+i/64*2:], 3, i/16%4)
		high := field(b[32:], 4, i/8)
		entry := int(b[i/8]) | high&7<<8
		return blockScale * float64(2*scale+1) * iq1Value(table, entry, i, high>>3)
	}}
}
