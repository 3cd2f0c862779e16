package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// kQuantKernels writes the types whose 256 weights have a half-precision scale, and an integer one for each 16 or 32.
func (c *coder) kQuantKernels() {
	c.emit(superBlock("Q2_K", 84, c.q2K))
	c.emit(superBlock("Q3_K", 110, c.q3K))
	c.emit(superBlock("Q4_K", 144, func() unpackFunc { return c.q45K(false) }))
	c.emit(superBlock("Q5_K", 176, func() unpackFunc { return c.q45K(true) }))
	c.emit(superBlock("Q6_K", 210, c.q6K))
	c.emit(superBlock("IQ4_XS", 136, c.iq4XS))
}

// superBlock is the kernel of a type with blocks of 256 weights.
func superBlock(format string, blockBytes int, setup func() unpackFunc) kernel {
	return kernel{format: format, level: avx2, stepBytes: blockBytes, parts: 2, setup: setup}
}

// bitField returns the 8 bytes at m four times, masked after a shift of copy b by right(b) bits.
func (c *coder) bitField(m Mem, right func(b int) int, mask Op) VecPhysical {
	r := c.ymm()
	VPBROADCASTQ(m, r)
	shifts := []int{right(0), right(1), right(2), right(3)}
	// Bits that cross from byte to byte do not pass the mask. One instruction shifts only one way.
	left := max(-slices.Min(shifts), 0)
	if slices.Max(shifts) <= 0 {
		VPSLLVD(c.eachDword(func(i int) int { return -shifts[i/2] }), r, r)
	} else {
		VPSRLVD(c.eachDword(func(i int) int { return shifts[i/2] + left }), r, r)
		if left > 0 {
			VPSLLD(Imm(uint64(left)), r, r)
		}
	}
	VPAND(mask, r, r)
	return r
}

func bitPair(b int) int { return 2 * b }

// q2K is for 16 bytes of a 4-bit scale and minimum each, 32 bytes of bit pairs for each part, and two halves.
func (c *coder) q2K() unpackFunc {
	mask := load(c.splatByte(3), c.ymm())
	return func(block, _ Mem) partFunc {
		scale, least := c.half(block.Offset(80)), c.half(block.Offset(82))
		return func(p int) part {
			both, scales := c.ymm(), c.ymm()
			VPMOVZXBD(block.Offset(8*p), both)
			VPAND(c.splat(15), both, scales)
			VPSRLD(Imm(4), both, both)
			return codePart{
				vector:     func(r int) codes { return codes{values: c.bitField(block.Offset(16+32*p+8*r), bitPair, mask)} },
				largest:    3,
				halfScales: c.halfScales(scales),
				floats:     func() floats { return floats{scale: scale, minus: c.scaled(both, least)} },
			}
		}
	}
}

// q3K is for 32 bytes of third bits, 32 bytes of bit pairs for each part, 16 scales of 6 bits, and a half.
func (c *coder) q3K() unpackFunc {
	low, third := load(c.splatByte(3), c.ymm()), load(c.splatByte(4), c.ymm())
	return func(block, _ Mem) partFunc {
		scale := c.half(block.Offset(108))
		return func(p int) part {
			scales := c.q3KScales(block.Offset(96), p)
			vector := func(r int) codes {
				values := c.bitField(block.Offset(32+32*p+8*r), bitPair, low)
				VPOR(c.bitField(block.Offset(8*r), func(b int) int { return 4*p + b - 2 }, third), values, values)
				return codes{values: values}
			}
			return codePart{vector: vector, largest: 7, halfScales: c.halfScales(scales), floats: func() floats {
				return floats{scale: scale, offset: c.scaled(scales, c.float(4))}
			}}
		}
	}
}

// q3KScales returns part p's scales as dwords. Their low bits are nibble p of 8 bytes, and 4 more hold the rest.
func (c *coder) q3KScales(packed Mem, p int) VecPhysical {
	scales := c.ymm()
	VPMOVZXBD(packed, scales)
	if p == 0 {
		VPAND(c.splat(15), scales, scales)
	} else {
		VPSRLD(Imm(4), scales, scales)
	}
	c.scope(func() {
		high := broadcast(packed.Offset(8), c.ymm())
		VPSLLVD(c.eachDword(func(i int) int { return 30 - i%4*8 - i/4*2 - 4*p }), high, high)
		VPSRLD(Imm(26), high, high)
		VPAND(c.splat(0x30), high, high)
		VPOR(high, scales, scales)
	})
	VPSUBD(c.splat(32), scales, scales)
	return scales
}

// q45K is for two halves, 8 scales and 8 minimums of 6 bits, perhaps 32 bytes of fifth bits, and then nibbles: each
// 32 bytes hold two blocks of 32 weights.
func (c *coder) q45K(fifthBit bool) unpackFunc {
	mask := load(c.splatByte(15), c.ymm())
	nibblesAt, largest := 16, 15
	if fifthBit {
		nibblesAt += 32
		largest += 16
	}
	return func(block, _ Mem) partFunc {
		fields, scale, least := c.sixBitFields(block), c.half(block), c.half(block.Offset(2))
		return func(p int) part {
			// Two runs share each load, so these outlive the scope of a vector.
			low, high := c.ymm(), c.ymm()
			vector := func(r int) codes {
				values := c.ymm()
				if r%2 == 0 {
					at := block.Offset(nibblesAt + 64*p + 8*r)
					VMOVDQU(at, low.AsX())
					VINSERTI128(Imm(1), at.Offset(32), low, low)
					VPSRLW(Imm(4), low, high)
					VPUNPCKLQDQ(high, low, values)
				} else {
					VPUNPCKHQDQ(high, low, values)
				}
				VPAND(mask, values, values)
				if fifthBit {
					fifth := c.bitField(block.Offset(16+8*r), func(b int) int { return 4*p + b - 4 }, c.splatByte(16))
					VPOR(fifth, values, values)
				}
				return codes{values: values}
			}
			scales := c.shuffled(fields, c.words(func(i int) int { return byteToWord(4*p + i/4) }))
			return codePart{vector: vector, largest: largest, blockScales: scales, floats: func() floats {
				minimums := c.shuffled(fields, c.eachDword(func(i int) int { return byteToDword(8 + 4*p + i/2) }))
				return floats{scale: scale, minus: c.scaled(minimums, least)}
			}}
		}
	}
}

// sixBitFields returns a Q4_K block's 8 scales and then its 8 minimums, as bytes in both lanes.
func (c *coder) sixBitFields(block Mem) VecPhysical {
	low := c.ymm()
	c.scope(func() {
		high := c.bothLanes(block)
		VPSHUFD(Imm(0b11_10_11_01), high, low)
		VPSRLVD(c.dwords(0, 0, 0, 4, 0, 0, 0, 4), low, low)
		VPAND(c.each(func(i int) int { return []int{63, 15}[i/4%2] }), low, low)
		VPSHUFD(Imm(0b10_10_01_01), high, high)
		VPSRLD(Imm(2), high, high)
		VPAND(c.each(func(i int) int { return []int{0, 0x30}[i/4%2] }), high, high)
		VPOR(high, low, low)
	})
	return low
}

// q6K is for 64 bytes of nibbles for each part, then 32 bytes of bit pairs for each, 16 signed scales, and a half.
func (c *coder) q6K() unpackFunc {
	low, high := load(c.splatByte(15), c.ymm()), load(c.splatByte(0x30), c.ymm())
	return func(block, _ Mem) partFunc {
		scale := c.half(block.Offset(208))
		return func(p int) part {
			scales := c.ymm()
			VPMOVSXBD(block.Offset(192+8*p), scales)
			vector := func(r int) codes {
				values := c.ymm()
				c.scope(func() {
					odd := c.ymm()
					VPBROADCASTQ(block.Offset(64*p+8*r), values)
					VPBROADCASTQ(block.Offset(64*p+8*r+32), odd)
					VPBLENDD(Imm(0b11001100), odd, values, values)
				})
				VPSRLVD(c.eachDword(func(i int) int { return i / 4 * 4 }), values, values)
				VPAND(low, values, values)
				VPOR(c.bitField(block.Offset(128+32*p+8*r), func(b int) int { return 2*b - 4 }, high), values, values)
				return codes{values: values}
			}
			return codePart{vector: vector, largest: 63, halfScales: c.halfScales(scales), floats: func() floats {
				return floats{scale: scale, offset: c.scaled(scales, c.float(32))}
			}}
		}
	}
}

// iq4XS is for a half, the high bit pairs of 8 scales, their low nibbles, and then nibbles as in IQ4_NL.
func (c *coder) iq4XS() unpackFunc {
	mask, table, ones := load(c.splatByte(15), c.ymm()), c.bothLanes(base("table")), c.ones()
	return func(block, _ Mem) partFunc {
		scales := broadcast(block.Offset(4), c.ymm())
		VPSRLVD(c.eachDword(func(i int) int { return 4 * i }), scales, scales)
		VPAND(c.splat(15), scales, scales)
		c.scope(func() {
			high := broadcast(block, c.ymm())
			VPSRLVD(c.eachDword(func(i int) int { return 12 + 2*i }), high, high)
			VPAND(c.splat(0x30), high, high)
			VPOR(high, scales, scales)
			VPSUBD(c.splat(32), scales, scales)
			VCVTDQ2PS(scales, scales)
			VMULPS(c.half(block), scales, scales)
		})
		return func(p int) part {
			packed := c.twoRuns(block.Offset(8+64*p), 16)
			return codePart{
				vector:      func(r int) codes { return c.signed(lookUp(table, c.nibbles(packed, r, mask))) },
				largest:     127,
				blockScales: ones,
				floats: func() floats {
					scale := load(c.eachDword(func(i int) int { return 4*p + i/2 }), c.ymm())
					VPERMPS(scales, scale, scale)
					return floats{scale: scale}
				},
			}
		}
	}
}
