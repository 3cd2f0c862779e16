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

// bothLanes returns the 16 bytes at m twice.
func (c *coder) bothLanes(m Mem) VecPhysical {
	r := c.ymm()
	VBROADCASTI128(m, r)
	return r
}

// shuffled returns a copy of r in the order that VPSHUFB gives.
func (c *coder) shuffled(r VecPhysical, order Mem) VecPhysical {
	to := c.vector(int(r.Size()))
	VPSHUFB(order, r, to)
	return to
}

// twoRuns returns the first and the second 8 bytes at four addresses: m, and then one every gap bytes.
func (c *coder) twoRuns(m Mem, gap int) [2]VecPhysical {
	runs := [2]VecPhysical{c.ymm(), c.twoLanes(m, 2*gap)}
	c.scope(func() {
		odd := c.twoLanes(m.Offset(gap), 2*gap)
		VPUNPCKLQDQ(odd, runs[1], runs[0])
		VPUNPCKHQDQ(odd, runs[1], runs[1])
	})
	return runs
}

// nibbles returns run r of four blocks whose 16 bytes hold weights 0 to 15 in their low nibbles, and the rest in
// their high ones. packed is from twoRuns.
func (c *coder) nibbles(packed [2]VecPhysical, r int, mask Op) VecPhysical {
	from, values := packed[r%2], c.ymm()
	if r >= 2 {
		VPSRLW(Imm(4), from, values)
		from = values
	}
	VPAND(mask, from, values)
	return values
}

// signed returns the codes of signed bytes.
func (c *coder) signed(values VecPhysical) codes {
	sizes := c.ymm()
	VPABSB(values, sizes)
	return codes{values: sizes, signs: values}
}

// lookUp replaces each byte of indices with that entry of a table of 16.
func lookUp(table, indices VecPhysical) VecPhysical {
	VPSHUFB(indices, table, indices)
	return indices
}

// halfScales takes a dword for each 16 weights, and returns a codePart's halfScales.
func (c *coder) halfScales(dwords VecPhysical) func(h int) Op {
	return func(h int) Op {
		return c.shuffled(dwords, c.each(func(i int) int { return i/8%2*8 + 4*h + i%2 }))
	}
}

// ones is the blockScales of a type that has no integer scales.
func (c *coder) ones() VecPhysical { return load(c.splat(0x00010001), c.ymm()) }

// scaled returns the integers in dwords times a vector of floats.
func (c *coder) scaled(dwords VecPhysical, by Op) VecPhysical {
	r := c.ymm()
	VCVTDQ2PS(dwords, r)
	VMULPS(by, r, r)
	return r
}

// onePart is the unpackFunc of a type whose step is a single part.
func onePart(describe func(step Mem) part) unpackFunc {
	return func(step, _ Mem) partFunc {
		return func(int) part { return describe(step) }
	}
}
