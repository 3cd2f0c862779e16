package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

func (c *coder) gatedUnit() {
	c.function("gatedUnit", "func(dst, gate, up []float32, linear, cubic, limit, shift float32)",
		"sets dst to g * sigmoid(linear*g + cubic*g³) * (u + shift), where g is gate cut off above limit,\n"+
			"and u is up cut off beyond ±limit. It runs on to a multiple of 8 values.", 16)
	dst, gate, up := base("dst"), base("gate"), base("up")
	vector := func(name string) VecPhysical {
		r := c.ymm()
		VBROADCASTSS(parameter(Param(name)), r)
		return r
	}
	linear, cubic, limit, shift := vector("linear"), vector("cubic"), vector("limit"), vector("shift")
	least := c.ymm()
	VMULPS(c.float(-1), limit, least)
	i := Load(Param("dst").Len(), GP64())
	ADDQ(Imm(7), i)
	ANDQ(I8(-8), i)

	Label("next")
	SUBQ(Imm(8), i)
	JL(LabelRef("done"))
	// VMINPS and VMAXPS pass on a NaN in their first operand.
	g, u, z := c.ymm(), c.ymm(), c.ymm()
	VMINPS(gate.Idx(i, 4), limit, g)
	VMINPS(up.Idx(i, 4), limit, u)
	VMAXPS(u, least, u)
	VADDPS(shift, u, u)
	VMULPS(cubic, g, z)
	VFMADD213PS(linear, g, z)
	VMULPS(g, z, z)
	e := c.expNegated(z)
	VADDPS(c.float(1), e, e)
	VDIVPS(e, g, g)
	VMULPS(u, g, g)
	VMOVUPS(g, dst.Idx(i, 4))
	JMP(LabelRef("next"))
	Label("done")
	VZEROUPPER()
	RET()
}

// expNegated returns e^-x as 2^n times a Taylor series of 2^f, |f| <= 1/2. The clamp keeps clear of denormals.
func (c *coder) expNegated(x VecPhysical) VecPhysical {
	f, n, t := c.ymm(), c.ymm(), c.ymm()
	VMULPS(c.float(-math.Log2E), x, f)
	VMINPS(c.float(80), f, f)
	VMAXPS(c.float(-80), f, f)
	VCVTPS2DQ(f, n)
	VCVTDQ2PS(n, t)
	VSUBPS(t, f, f)
	term := func(k float64) Mem { return c.float(math.Pow(math.Ln2, k) / math.Gamma(k+1)) }
	sum := load(term(6), c.ymm())
	for k := 5.0; k >= 0; k-- {
		VFMADD213PS(term(k), f, sum)
	}
	VPSLLD(Imm(23), n, n)
	VPADDD(n, sum, sum)
	return sum
}
