package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// half returns a vector that repeats the half-precision number at m.
func (c *coder) half(m Mem) VecPhysical {
	r := c.ymm()
	VPBROADCASTW(m, r.AsX())
	VCVTPH2PS(r.AsX(), r)
	return r
}

// twoLanes returns the 16 bytes at m and those that start gap bytes later.
func (c *coder) twoLanes(m Mem, gap int) VecPhysical {
	r := c.ymm()
	VMOVDQU(m, r.AsX())
	VINSERTI128(Imm(1), m.Offset(gap), r, r)
	return r
}

// twoScales returns the half-precision scales of two 18-byte blocks, four times each.
func (c *coder) twoScales(blocks Mem) VecPhysical {
	r := load(blocks, c.xmm())
	VPBLENDW(Imm(2), blocks.Offset(16), r, r)
	VPSHUFB(c.bytes(0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3), r, r)
	return r
}

// addPairs turns words into dwords.
func (c *coder) addPairs(r VecPhysical) { VPMADDWD(c.splat(0x00010001), r, r) }

// addScaled adds to sum the integers in dot, times the weights' half-precision scales, times the activations'.
func addScaled(dot VecPhysical, halves, scales Op, sum, temp VecPhysical) {
	VCVTPH2PS(halves, temp)
	VMULPS(scales, temp, temp)
	VCVTDQ2PS(dot, dot)
	VFMADD231PS(temp, dot, sum)
}
