package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A gridType is a format whose block has 8 parts of 4 runs of 8 weights. A run's magnitudes are one or two entries
// of a table, its signs are a byte, and each half of a part has an odd integer scale.
//
// A vector takes the same run of four parts. So the four runs are summed as integers before any is scaled.
type gridType struct {
	name       string
	blockBytes int
	entryBytes int
	factor     float64
	unpack     func(block, scratch Mem) gridBlock
}

// A gridBlock is a block brought into the form that all grid types share.
type gridBlock struct {
	index  func(entry int, to Register)
	signs  VecPhysical    // byte 4p+r is run r of part p
	scales [2]VecPhysical // of each half; byte p of both lanes is part p
}

func (c *coder) grids() {
	for _, g := range []gridType{
		{"IQ2_XXS", 66, 8, 0.125, c.unpackIQ2XXS},
		{"IQ2_XS", 74, 8, 0.125, c.unpackIQ2XS},
		{"IQ2_S", 82, 8, 0.125, c.unpackIQ2S},
		{"IQ3_XXS", 98, 4, 0.25, c.unpackIQ3XXS},
		{"IQ3_S", 110, 4, 1, c.unpackIQ3S},
	} {
		walk{g.name, avx2, g.blockBytes, 1}.emit(c, func() stepFunc { return c.gridStep(g) })
	}
}

// gridCode is a gridType with the registers that its kernel keeps.
type gridCode struct {
	gridType
	bit, carry VecPhysical
}

func (c *coder) gridStep(format gridType) stepFunc {
	g := gridCode{gridType: format}
	table, scratch := base("table"), AllocLocal(128)
	g.bit = load(c.each(func(i int) int { return 1 << (i % 8) }), c.ymm())
	g.carry = load(c.each(func(i int) int { return max(0x80-1<<(i%8), 1) }), c.ymm())
	return func(_ int, x Mem) rowFunc {
		return func(row Mem, sum VecPhysical) {
			block, total := g.unpack(row, scratch), c.ymm()
			for h := range 2 {
				c.scope(func() {
					dot, scales := c.gridParts(g, block, 4*h, table, x.Offset(32*h)), x.Offset(groupScales+32*h)
					VCVTDQ2PS(dot, dot)
					if h == 0 {
						VMULPS(scales, dot, total)
					} else {
						VFMADD231PS(scales, dot, total)
					}
				})
			}
			if g.factor != 1 {
				VMULPS(c.float(g.factor), total, total)
			}
			VFMADD231PS(c.half(row), total, sum)
		}
	}
}

// gridParts returns the integer products of four parts, one in each qword.
func (c *coder) gridParts(g gridCode, block gridBlock, first int, table, x Mem) VecPhysical {
	signs, t, runs := c.ymm(), c.ymm(), [3]VecPhysical{c.ymm(), c.ymm(), c.ymm()}
	VPERM2I128(Imm(uint64(first/4*0x11)), block.signs, block.signs, signs)
	for r := range 4 {
		w := runs[r/2+r%2]
		g.lookUp(block, first, r, table, w, t)
		// Byte i becomes negative if bit i is set, and else positive.
		VPSHUFB(c.each(func(i int) int { return i/8*4 + r }), signs, t)
		VPAND(g.bit, t, t)
		VPADDB(g.carry, t, t)
		c.scope(func() {
			a := load(x.Offset(64*r), c.ymm())
			VPSIGNB(t, a, a)
			VPMADDUBSW(a, w, w)
		})
		if r%2 == 1 {
			pair := runs[r/2]
			VPADDW(w, pair, pair)
			VPSHUFB(c.words(func(i int) int { return 0x8000 + first + i/4 }), block.scales[r/2], t)
			VPMADDWD(t, pair, pair)
		}
	}
	VPADDD(runs[1], runs[0], runs[0])
	return runs[0]
}

// lookUp fills w with the magnitudes of one run of four parts. Gathers would be slow on AMD's cores.
func (g gridType) lookUp(block gridBlock, first, run int, table Mem, w, t VecPhysical) {
	perRun, dwords := 8/g.entryBytes, g.entryBytes/4
	spread := map[int]func(...Op){4: VPBROADCASTD, 8: VPBROADCASTQ}[g.entryBytes]
	for i := range 4 * perRun {
		index := GP64()
		block.index(((first+i/perRun)*4+run)*perRun+i%perRun, index)
		entry := table.Idx(index, uint8(g.entryBytes))
		if i == 0 {
			spread(entry, w)
		} else {
			spread(entry, t)
			VPBLENDD(Imm((1<<dwords-1)<<(i*dwords)), t, w, w)
		}
	}
}

func (c *coder) unpackIQ2XXS(block, _ Mem) gridBlock {
	packed := load(block.Offset(2), c.ymm())
	VSHUFPS(Imm(0xdd), block.Offset(34), packed, packed)
	VPERMQ(Imm(0xd8), packed, packed)
	return c.unpackXXS(packed, func(e int, to Register) { MOVBQZX(block.Offset(2+e/4*8+e%4), to) })
}

func (c *coder) unpackIQ3XXS(block, _ Mem) gridBlock {
	return c.unpackXXS(load(block.Offset(66), c.ymm()), func(e int, to Register) { MOVBQZX(block.Offset(2+e), to) })
}

// unpackXXS splits a dword for each part: 7 sign bits for each run, then the scale.
func (c *coder) unpackXXS(packed VecPhysical, index func(int, Register)) gridBlock {
	scales := c.ymm()
	c.scope(func() {
		t := c.ymm()
		VPSRLD(Imm(27), packed, scales)
		VPSHUFB(c.each(func(i int) int { return i % 4 * 4 }), scales, scales)
		c.interleaveLanes(scales)
		VPOR(c.splat(0x01010101), scales, scales)

		VPSLLD(Imm(2), packed, t)
		VPBLENDW(Imm(0xaa), t, packed, packed)
		VPAND(c.splat(0x3fff3fff), packed, packed)
		VPAND(c.splat(0x3f803f80), packed, t)
		VPADDW(t, packed, packed)
		c.addParity(packed)
	})
	return gridBlock{index, packed, [2]VecPhysical{scales, scales}}
}

// addParity sets the eighth bit of each byte so that an even number are set.
func (c *coder) addParity(signs VecPhysical) {
	folded, odd := c.ymm(), load(c.lanes(0, 128, 128, 0, 128, 0, 0, 128, 128, 0, 0, 128, 0, 128, 128, 0), c.ymm())
	VPSRLW(Imm(4), signs, folded)
	VPXOR(signs, folded, folded)
	VPAND(c.splat(0x0f0f0f0f), folded, folded)
	VPSHUFB(folded, odd, odd)
	VPOR(odd, signs, signs)
}

func (c *coder) unpackIQ2XS(block, scratch Mem) gridBlock {
	signs := c.ymm()
	c.scope(func() {
		rest, t := c.ymm(), c.ymm()
		for i, r := range []VecPhysical{signs, rest} {
			VPAND(c.splat(0x01ff01ff), load(block.Offset(2+32*i), r), t)
			VMOVDQU(t, scratch.Offset(32*i))
			VPSRLW(Imm(9), r, r)
		}
		VPACKUSWB(rest, signs, signs)
		VPERMQ(Imm(0xd8), signs, signs)
		c.addParity(signs)
	})
	return gridBlock{wordIndex(scratch), signs, c.nibbleScales(VPBROADCASTQ, block.Offset(66))}
}

func (c *coder) unpackIQ2S(block, scratch Mem) gridBlock {
	c.widenIndices(block.Offset(2), block.Offset(66), 2, scratch)
	return gridBlock{wordIndex(scratch), load(block.Offset(34), c.ymm()), c.nibbleScales(VPBROADCASTQ, block.Offset(74))}
}

func (c *coder) unpackIQ3S(block, scratch Mem) gridBlock {
	c.widenIndices(block.Offset(2), block.Offset(66), 1, scratch)
	s := c.nibbleScales(VPBROADCASTD, block.Offset(106))
	VPUNPCKLBW(s[1], s[0], s[0])
	return gridBlock{wordIndex(scratch), load(block.Offset(74), s[1]), [2]VecPhysical{s[0], s[0]}}
}

func wordIndex(scratch Mem) func(int, Register) {
	return func(e int, to Register) { MOVWQZX(scratch.Offset(2*e), to) }
}

// widenIndices writes as words the indices whose low bytes are at low, and whose other bits are packed at high.
func (c *coder) widenIndices(low, high Mem, bits int, scratch Mem) {
	c.scope(func() {
		packed, top, index, perByte := c.ymm(), c.ymm(), c.ymm(), 8/bits
		VPBROADCASTQ(high, packed)
		for first := 0; first < 8*perByte; first += 16 {
			VPSHUFB(c.words(func(i int) int { return 0x8000 + (first+i)/perByte }), packed, top)
			VPMULLW(c.words(func(i int) int { return 256 >> (i % perByte * bits) }), top, top)
			VPAND(c.words(func(int) int { return (1<<bits - 1) << 8 }), top, top)
			VPMOVZXBW(low.Offset(first), index)
			VPOR(top, index, index)
			VMOVDQU(index, scratch.Offset(2*first))
		}
	})
}

// nibbleScales returns 2n+1 for the low nibbles, then for the high ones.
func (c *coder) nibbleScales(broadcast func(...Op), at Mem) [2]VecPhysical {
	s := [2]VecPhysical{c.ymm(), c.ymm()}
	broadcast(at, s[0])
	VPSRLW(Imm(3), s[0], s[1])
	VPADDB(s[0], s[0], s[0])
	for _, r := range s {
		VPAND(c.splat(0x1e1e1e1e), r, r)
		VPOR(c.splat(0x01010101), r, r)
	}
	return s
}
