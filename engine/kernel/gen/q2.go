package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A Q2_0 block is a half-precision scale and 16 bytes of four 2-bit codes each; a weight is its code less one.
//
// Each 128-bit lane takes one block. Each of a byte's four codes meets its own plane of activations, so weights are
// never shuffled.
const q2Bytes = 18

func (c *coder) q2AVX2() kernel {
	return kernel{format: "Q2_0", level: avx2, stepBytes: 2 * q2Bytes, parts: 1, setup: func() unpackFunc {
		mask, one := load(c.splatByte(3), c.ymm()), load(c.float(1), c.ymm())
		high, ones := load(c.splatByte(3<<2), c.ymm()), c.ones()
		order := load(c.bytes(0, 1, 0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3, 2, 3), c.xmm())
		return onePart(func(step Mem) part {
			packed := c.twoLanes(step.Offset(2), q2Bytes)
			plain := codePart{vector: c.planes(packed, mask), largest: 3, blockScales: ones, floats: func() floats {
				scale := c.ymm()
				VMOVDQU(step, scale.AsX())
				VPBLENDW(Imm(2), step.Offset(16), scale.AsX(), scale.AsX())
				VPSHUFB(order, scale.AsX(), scale.AsX())
				VCVTPH2PS(scale.AsX(), scale)
				return floats{scale: scale, offset: one}
			}}
			return q2Part{plain, packed, mask, high}
		})
	}}
}

// A q2Part saves a shift where it meets only one token: it leaves pairs 1 and 3 at four times their value until they
// have been summed. The integers come out the same.
type q2Part struct {
	codePart
	packed, low, high VecPhysical
}

func (p q2Part) addProduct(c *coder, x Mem, sum Op) {
	dot := c.ymm()
	c.scope(func() {
		shifted, even, other := c.ymm(), c.ymm(), c.ymm()
		VPSRLW(Imm(4), p.packed, shifted)
		twoPlanes := func(first int, mask, words VecPhysical) {
			VPAND(mask, p.packed, words)
			VPAND(mask, shifted, other)
			VPMADDUBSW(x.Offset(32*first), words, words)
			VPMADDUBSW(x.Offset(32*first+64), other, other)
			VPADDW(other, words, words)
		}
		twoPlanes(1, p.high, dot)
		VPSRAW(Imm(2), dot, dot)
		twoPlanes(0, p.low, even)
		VPADDW(even, dot, dot)
		p.widen(c, 0, dot)
	})
	p.floats().addScaled(c, dot, x, sum)
}

func (c *coder) q2AVX512() kernel {
	return kernel{format: "Q2_0", level: avx512, stepBytes: 4 * q2Bytes, parts: 1, setup: func() unpackFunc {
		mask, one := broadcast(c.splatByte(3), c.zmm()), broadcast(c.float(1), c.zmm())
		// Blocks 0 and 2 lie on dwords counted from byte 2, blocks 1 and 3 on dwords counted from byte 8.
		codesAt := load(c.dwords(0, 1, 2, 3, 19, 20, 21, 22, 9, 10, 11, 12, 28, 29, 30, 31), c.zmm())
		const next = q2Bytes / 2 * 0x00010001
		scalesAt := load(c.dwords(0, 0, next, next, 2*next, 2*next, 3*next, 3*next, 0, 0, 0, 0, 0, 0, 0, 0), c.zmm())
		return onePart(func(step Mem) part {
			packed := load(step.Offset(2), c.zmm())
			VPERMT2D(step.Offset(8), codesAt, packed)
			return vnniPart{codePart{vector: c.planes(packed, mask), floats: func() floats {
				scale := c.zmm()
				VPERMW(step, scalesAt, scale)
				VCVTPH2PS(scale.AsY(), scale)
				return floats{scale: scale, offset: one}
			}}}
		})
	}}
}

// planes returns a function that cuts bit pair p out of each byte.
func (c *coder) planes(packed, mask VecPhysical) func(p int) codes {
	return func(p int) codes {
		from, values := packed, c.vector(int(packed.Size()))
		if p > 0 {
			VPSRLW(Imm(uint64(2*p)), from, values)
			from = values
		}
		if values.Size() == 64 {
			VPANDD(mask, from, values)
		} else {
			VPAND(mask, from, values)
		}
		return codes{values: values}
	}
}
