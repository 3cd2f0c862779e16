package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// iq1S is for a half, 32 low bytes of indices, and a word for each four runs: their high bits, a scale and a shift.
func (c *coder) iq1S() gridType {
	return gridType{
		format: "IQ1_S", blockBytes: 50, entryBytes: 8, largest: 9, factor: 0.25, shifted: true,
		prepare: func(block, scratch Mem) {
			high := block.Offset(34)
			c.widenIndices(32, block.Offset(2), high, 3, func(e int) int { return e/4*16 + e%4*3 }, scratch)
			c.storeShifts(high, func(r int) int { return r/4*16 + 15 }, scratch)
		},
		locate: func(block, scratch Mem) gridBlock {
			return gridBlock{wordIndex(scratch), scratch.Offset(scratchRunBytes), block}
		},
		scales: func(block Mem, p int) VecPhysical {
			words := c.bothLanes(block.Offset(34))
			VPSHUFB(c.each(func(i int) int { return 8*p + i/8*2 + 1 }), words, words)
			return c.oddScales(words, 3, func(int) int { return 4 })
		},
	}
}

// iq1M is for 32 low bytes of indices, a nibble for each run with its high bits and shift, and four words. Each word
// has four scales, and a quarter of the block's half.
func (c *coder) iq1M() gridType {
	return gridType{
		format: "IQ1_M", blockBytes: 56, entryBytes: 8, largest: 9, factor: 0.25, perHalf: true, shifted: true,
		prepare: func(block, scratch Mem) {
			high := block.Offset(32)
			c.widenIndices(32, block, high, 3, func(e int) int { return 4 * e }, scratch)
			c.storeShifts(high, func(r int) int { return 4*r + 3 }, scratch)

			// The product brings the four top nibbles together in its last word.
			half := GP64()
			MOVQ(block.Offset(48), half)
			SHRQ(Imm(12), half)
			ANDQ(c.splat(0x000f000f), half)
			IMULQ(c.dwords(1<<24|1<<12, 1<<16|1<<4), half)
			MOVQ(half, scratch.Offset(scratchScale))
		},
		locate: func(_, scratch Mem) gridBlock {
			return gridBlock{wordIndex(scratch), scratch.Offset(scratchRunBytes), scratch.Offset(scratchScale + 6)}
		},
		scales: func(block Mem, p int) VecPhysical {
			return c.oddScales(broadcast(block.Offset(48+4*p), c.ymm()), 3, func(i int) int { return i/4*16 + i%4*3 })
		},
	}
}

// iq2XXS is for a half, and for each four runs their indices and a dword of signs and a scale.
func (c *coder) iq2XXS() gridType {
	return gridType{
		format: "IQ2_XXS", blockBytes: 66, entryBytes: 8, largest: 43, factor: 0.125,
		prepare: func(block, scratch Mem) {
			packed := load(block.Offset(2), c.ymm())
			VSHUFPS(Imm(0xdd), block.Offset(34), packed, packed)
			VPERMQ(Imm(0xd8), packed, packed)
			c.storePackedSigns(packed, scratch)
		},
		locate: func(block, scratch Mem) gridBlock {
			index := func(e int, to Register) { MOVBQZX(block.Offset(2+e/4*8+e%4), to) }
			return gridBlock{index, scratch.Offset(scratchRunBytes), block}
		},
		scales: func(block Mem, p int) VecPhysical {
			packed := c.ymm()
			VMOVSHDUP(block.Offset(2+32*p), packed)
			return c.oddScales(packed, 4, nil)
		},
	}
}

// iq2XS is for a half, a word of index and signs for each run, and 16 scales.
func (c *coder) iq2XS() gridType {
	return gridType{
		format: "IQ2_XS", blockBytes: 74, entryBytes: 8, largest: 43, factor: 0.125, perHalf: true,
		prepare: func(block, scratch Mem) {
			signs, rest, index := c.ymm(), c.ymm(), c.ymm()
			for i, r := range []VecPhysical{signs, rest} {
				VPAND(c.splat(0x01ff01ff), load(block.Offset(2+32*i), r), index)
				store(index, scratch.Offset(32*i))
				VPSRLW(Imm(9), r, r)
			}
			VPACKUSWB(rest, signs, signs)
			VPERMQ(Imm(0xd8), signs, signs)
			c.storeSigns(signs, scratch)
		},
		locate: func(block, scratch Mem) gridBlock {
			return gridBlock{wordIndex(scratch), scratch.Offset(scratchRunBytes), block}
		},
		scales: c.nibbleScales(66),
	}
}

// iq2S is for a half, 32 low bytes of indices, 32 bytes of signs, the indices' high bit pairs, and 16 scales.
func (c *coder) iq2S() gridType {
	return gridType{
		format: "IQ2_S", blockBytes: 82, entryBytes: 8, largest: 43, factor: 0.125, perHalf: true,
		prepare: func(block, scratch Mem) {
			c.widenIndices(32, block.Offset(2), block.Offset(66), 2, bitPair, scratch)
		},
		locate: func(block, scratch Mem) gridBlock { return gridBlock{wordIndex(scratch), block.Offset(34), block} },
		scales: c.nibbleScales(74),
	}
}

// nibbleScales reads 16 scales from that byte of a block.
func (c *coder) nibbleScales(at int) func(Mem, int) VecPhysical {
	return func(block Mem, p int) VecPhysical {
		return c.oddScales(broadcast(block.Offset(at+4*p), c.ymm()), 4, func(i int) int { return 4 * i })
	}
}

// iq3XXS is for a half, 64 indices, and for each four runs a dword of signs and a scale.
func (c *coder) iq3XXS() gridType {
	return gridType{
		format: "IQ3_XXS", blockBytes: 98, entryBytes: 4, largest: 62, factor: 0.25,
		prepare: func(block, scratch Mem) { c.storePackedSigns(load(block.Offset(66), c.ymm()), scratch) },
		locate: func(block, scratch Mem) gridBlock {
			index := func(e int, to Register) { MOVBQZX(block.Offset(2+e), to) }
			return gridBlock{index, scratch.Offset(scratchRunBytes), block}
		},
		scales: func(block Mem, p int) VecPhysical {
			// A block's scale is read from the first of its two dwords alone.
			packed := c.ymm()
			VPMOVZXDQ(block.Offset(66+16*p), packed)
			return c.oddScales(packed, 4, nil)
		},
	}
}

// iq3S is for a half, 64 low bytes of indices, their high bits, 32 bytes of signs, and 8 scales.
func (c *coder) iq3S() gridType {
	return gridType{
		format: "IQ3_S", blockBytes: 110, entryBytes: 4, largest: 15,
		prepare: func(block, scratch Mem) {
			c.widenIndices(64, block.Offset(2), block.Offset(66), 1, func(e int) int { return e }, scratch)
		},
		locate: func(block, scratch Mem) gridBlock { return gridBlock{wordIndex(scratch), block.Offset(74), block} },
		scales: func(block Mem, p int) VecPhysical {
			return c.oddScales(broadcast(block.Offset(106), c.ymm()), 4, func(i int) int { return 16*p + i/2*4 })
		},
	}
}
