package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A Q2_0 block is a half-precision scale and 16 bytes of four 2-bit codes each; a weight is its code less one.
//
// Each 128-bit lane takes one block. Masks cut out the four bit pairs, and each meets its own plane of activations,
// so weights are never shuffled. Pairs 1 and 3 are left at four times their value until they have been summed. The
// activations' negated sums supply the "less one".
const q2Bytes = 18

func (c *coder) q2AVX2() {
	walk{"Q2_0", avx2, 2 * q2Bytes, 2}.emit(c, func() stepFunc {
		low, high := load(c.splat(0x03030303), c.ymm()), load(c.splat(0x0c0c0c0c), c.ymm())
		return func(i int, x Mem) rowFunc {
			x = x.Offset(32 * i)
			var planes [4]VecPhysical
			for p := range planes {
				planes[p] = load(x.Offset(64*p), c.ymm())
			}
			return func(row Mem, sum VecPhysical) {
				w, shifted, dot, a, b := c.twoLanes(row.Offset(2), q2Bytes), c.ymm(), c.ymm(), c.ymm(), c.ymm()
				VPSRLW(Imm(4), w, shifted)
				pairs := func(mask, x0, x1, a VecPhysical) {
					VPAND(mask, w, a)
					VPAND(mask, shifted, b)
					VPMADDUBSW(x0, a, a)
					VPMADDUBSW(x1, b, b)
					VPADDW(b, a, a)
				}
				pairs(high, planes[1], planes[3], dot)
				VPSRAW(Imm(2), dot, dot)
				pairs(low, planes[0], planes[2], a)
				VPADDW(a, dot, dot)
				c.addPairs(dot)
				VPADDD(x.Offset(groupSums), dot, dot)

				addScaled(dot, c.twoScales(row), x.Offset(groupScales), sum, a)
			}
		}
	})
}

func (c *coder) q2AVX512() {
	walk{"Q2_0", avx512, 4 * q2Bytes, 1}.emit(c, func() stepFunc {
		low, high := broadcast(c.splat(0x03030303), c.zmm()), broadcast(c.splat(0x0c0c0c0c), c.zmm())
		// Blocks 0 and 2 lie on dwords counted from byte 2, blocks 1 and 3 on dwords counted from byte 8.
		codesAt := load(c.dwords(0, 1, 2, 3, 19, 20, 21, 22, 9, 10, 11, 12, 28, 29, 30, 31), c.zmm())
		const next = q2Bytes / 2 * 0x00010001
		scalesAt := load(c.dwords(0, 0, next, next, 2*next, 2*next, 3*next, 3*next, 0, 0, 0, 0, 0, 0, 0, 0), c.zmm())
		return func(_ int, x Mem) rowFunc {
			var planes [4]VecPhysical
			for p := range planes {
				planes[p] = load(x.Offset(64*p), c.zmm())
			}
			scales, offsets := load(x.Offset(groupScales), c.zmm()), load(x.Offset(groupSums), c.zmm())
			VPSLLD(Imm(2), offsets, offsets)
			return func(row Mem, sum VecPhysical) {
				w, shifted, dot := load(row.Offset(2), c.zmm()), c.zmm(), c.zmm()
				VPERMT2D(row.Offset(8), codesAt, w)
				VPSRLW(Imm(4), w, shifted)
				pair := func(mask, bits, plane VecPhysical) {
					codes := c.zmm()
					VPANDD(mask, bits, codes)
					VPDPBUSD(plane, codes, dot)
				}
				VMOVDQA64(offsets, dot)
				pair(high, w, planes[1])
				pair(high, shifted, planes[3])
				VPSRAD(Imm(2), dot, dot)
				pair(low, w, planes[0])
				pair(low, shifted, planes[2])

				halves := c.zmm()
				VPERMW(row, scalesAt, halves)
				addScaled(dot, halves.AsY(), scales, sum, c.zmm())
			}
		}
	})
}
