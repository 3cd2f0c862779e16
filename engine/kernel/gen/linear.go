package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// The kernels here take activations in their natural order.

const iq4Bytes = 18

// q8 multiplies blocks of a half-precision scale and 32 signed bytes.
func (c *coder) q8() {
	walk{"Q8_0", avx2, 34, 8}.emit(c, func() stepFunc {
		return func(i int, x Mem) rowFunc {
			a, scale := load(x.Offset(32*i), c.ymm()), broadcast(x.Offset(groupScales+8*i), c.ymm())
			return func(row Mem, sum VecPhysical) {
				// A weight may be -128, which has no negative; an activation cannot.
				w, signed := load(row.Offset(2), c.ymm()), c.ymm()
				VPSIGNB(w, a, signed)
				VPABSB(w, w)
				VPMADDUBSW(signed, w, w)
				c.addPairs(w)
				VPBROADCASTW(row, signed.AsX())
				addScaled(w, signed.AsX(), scale, sum, signed)
			}
		}
	})
}

// iq4 multiplies blocks of a half-precision scale and 16 bytes, whose low nibbles and then high ones index the table.
// Each 128-bit lane takes one block.
func (c *coder) iq4() {
	walk{"IQ4_NL", avx2, 2 * iq4Bytes, 4}.emit(c, func() stepFunc {
		values := c.ymm()
		VBROADCASTI128(base("table"), values)
		return func(i int, x Mem) rowFunc {
			var a, size [2]VecPhysical
			for h := range a {
				a[h], size[h] = c.twoLanes(x.Offset(64*i+16*h), 32), c.ymm()
				VPABSB(a[h], size[h])
			}
			scales := load(c.dwords(0, 0, 0, 0, 2, 2, 2, 2), c.ymm())
			VPERMPS(x.Offset(groupScales+16*i), scales, scales)
			return func(row Mem, sum VecPhysical) {
				w := [2]VecPhysical{c.twoLanes(row.Offset(2), iq4Bytes), c.ymm()}
				VPSRLW(Imm(4), w[0], w[1])
				for h, r := range w {
					VPAND(c.splat(0x0f0f0f0f), r, r)
					VPSHUFB(r, values, r)
					VPSIGNB(a[h], r, r)
					VPMADDUBSW(r, size[h], r)
					c.addPairs(r)
				}
				VPADDD(w[1], w[0], w[0])
				addScaled(w[0], c.twoScales(row), scales, sum, w[1])
			}
		}
	})
}

// q4K multiplies blocks of 8 parts, each with a 6-bit scale and a 6-bit minimum. Two parts share 32 bytes of nibbles.
func (c *coder) q4K() {
	walk{"Q4_K", avx2, 144, 1}.emit(c, func() stepFunc {
		nibble, ones := load(c.splat(0x0f0f0f0f), c.ymm()), load(c.splat(0x00010001), c.ymm())
		return func(_ int, x Mem) rowFunc {
			scales, sums := load(x.Offset(groupScales), c.ymm()), load(x.Offset(groupSums), c.ymm())
			VSHUFPS(Imm(0x88), x.Offset(groupScales+32), scales, scales)
			VPHADDD(x.Offset(groupSums+32), sums, sums)
			VPERMQ(Imm(0xd8), scales, scales)
			VPERMQ(Imm(0xd8), sums, sums)
			VCVTDQ2PS(sums, sums)
			VMULPS(scales, sums, sums)
			return func(row Mem, sum VecPhysical) {
				total := c.sixBits(row, 1)
				VMULPS(sums, total, total)
				parts, w, t := c.sixBits(row, 0), c.ymm(), c.ymm()
				VMULPS(scales, parts, parts)
				for p := range 8 {
					if load(row.Offset(16+p/2*32), w); p%2 == 1 {
						VPSRLW(Imm(4), w, w)
					}
					VPAND(nibble, w, w)
					VPMADDUBSW(x.Offset(32*p), w, w)
					VPMADDWD(ones, w, w)
					VCVTDQ2PS(w, w)
					VPERMPS(parts, load(c.splat(uint32(p)), t), t)
					VFMADD231PS(t, w, total)
				}
				VADDPS(total, sum, sum)
			}
		}
	})
}

// sixBits returns a Q4_K block's eight scales (field 0) or minimums (field 1) as floats.
func (c *coder) sixBits(block Mem, field uint32) VecPhysical {
	const pick, none = 0x80808000, 0x80808080
	low := c.ymm()
	c.scope(func() {
		high, own, shift := c.ymm(), pick+4+4*field, 4*field
		VBROADCASTI128(block, high)
		VPSHUFB(c.dwords(own, own+1, own+2, own+3, pick+12, pick+13, pick+14, pick+15), high, low)
		VPSHUFB(c.dwords(none, none, none, none, own, own+1, own+2, own+3), high, high)
		if shift > 0 {
			VPSRLVD(c.dwords(0, 0, 0, 0, shift, shift, shift, shift), low, low)
		}
		VPAND(c.dwords(63, 63, 63, 63, 15, 15, 15, 15), low, low)
		VPSRLD(Imm(2), high, high)
		VPAND(c.splat(0x30), high, high)
		VPOR(high, low, low)
		VCVTDQ2PS(low, low)
		VMULPS(c.half(block.Offset(2*int(field))), low, low)
	})
	return low
}
