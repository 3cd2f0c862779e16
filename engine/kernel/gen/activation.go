package main

import (
	"math"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A group of 256 quantised activations, as in package kernel: the bytes, then for each 16 a scale, then for each 16
// their negated sum.
const (
	groupScales = 256
	groupSums   = 320
	groupBytes  = 384
)

// quantizer emits a function that rounds each 32 floats to bytes with one scale. The store callback gets the bytes
// in their natural order, the group, and the block's index in the group.
func (c *coder) quantizer(layout string, store func(q VecPhysical, group, block Register)) {
	c.function("quantize"+layout, "func(dst []byte, src []float32)",
		"rounds src to groups in the layout "+strings.ToLower(layout)+".", 16)
	dst, src, left := base("dst"), base("src"), Load(Param("src").Len(), GP64())
	block := GP64()
	Label("group")
	XORQ(block, block)
	Label("block")
	SUBQ(Imm(32), left)
	JL(LabelRef("done"))
	q, scale := c.round(src)
	VMOVQ(scale.AsX(), dst.Offset(groupScales).Idx(block, 8))
	VMOVQ(c.negatedSums(q), dst.Offset(groupSums).Idx(block, 8))
	store(q, dst.Base, block)
	ADDQ(U32(128), src.Base)
	INCQ(block)
	CMPQ(block, Imm(8))
	JL(LabelRef("block"))
	ADDQ(U32(groupBytes), dst.Base)
	JMP(LabelRef("group"))
	Label("done")
	VZEROUPPER()
	RET()
}

// round quantises the 32 floats at src. Magnitudes are compared as integers, so that a NaN reaches the scale.
func (c *coder) round(src Mem) (q, scale VecPhysical) {
	var v [4]VecPhysical
	top, t := load(c.float(1e-30), c.ymm()), c.ymm()
	for i := range v {
		v[i] = load(src.Offset(32*i), c.ymm())
		VPAND(c.splat(math.MaxInt32), v[i], t)
		VPMAXSD(t, top, top)
	}
	VPERM2I128(Imm(1), top, top, t)
	VPMAXSD(t, top, top)
	for _, order := range []uint64{0x4e, 0xb1} {
		VPSHUFD(Imm(order), top, t)
		VPMAXSD(t, top, top)
	}
	inverse := load(c.float(127), c.ymm())
	VDIVPS(top, inverse, inverse)
	VMULPS(c.float(1.0/127), top, top)
	for _, r := range v {
		VMULPS(inverse, r, r)
		VCVTPS2DQ(r, r)
	}
	VPACKSSDW(v[1], v[0], v[0])
	VPACKSSDW(v[3], v[2], v[2])
	VPACKSSWB(v[2], v[0], v[0])
	c.interleaveLanes(v[0])
	return v[0], top
}

func (c *coder) interleaveLanes(r VecPhysical) {
	VPERMD(r, load(c.dwords(0, 4, 1, 5, 2, 6, 3, 7), c.ymm()), r)
}

// negatedSums returns two dwords, one for each half of q.
func (c *coder) negatedSums(q VecPhysical) Register {
	sums, high := load(c.splat(0x01010101), c.ymm()), c.xmm()
	VPMADDUBSW(q, sums, sums)
	VPMADDWD(c.splat(math.MaxUint32), sums, sums)
	VEXTRACTI128(Imm(1), sums, high)
	VPHADDD(high, sums.AsX(), high)
	VPHADDD(high, high, high)
	return high
}

// storePlanes puts value 4j+p of the group at byte j of plane p.
func (c *coder) storePlanes(q VecPhysical, group, block Register) {
	VPSHUFB(c.lanes(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), q, q)
	c.interleaveLanes(q)
	c.storeRuns(q, group, block)
}

func storeNatural(q VecPhysical, group, block Register) {
	at := GP64()
	IMUL3Q(Imm(32), block, at)
	VMOVDQU(q, Mem{Base: group}.Idx(at, 1))
}

// storeRuns puts each 8 bytes of the block in another plane.
func (c *coder) storeRuns(q VecPhysical, group, block Register) {
	at, high := Mem{Base: group}.Idx(block, 8), c.xmm()
	VEXTRACTI128(Imm(1), q, high)
	VMOVQ(q.AsX(), at)
	VPEXTRQ(Imm(1), q.AsX(), at.Offset(64))
	VMOVQ(high, at.Offset(128))
	VPEXTRQ(Imm(1), high, at.Offset(192))
}

func (c *coder) swiglu() {
	c.function("swiglu", "func(dst, gate, up []float32)",
		"sets dst, whose length is a multiple of 8, to silu(gate) * up.", 16)
	dst, gate, up := base("dst"), base("gate"), base("up")
	i := Load(Param("dst").Len(), GP64())
	Label("next")
	SUBQ(Imm(8), i)
	JL(LabelRef("done"))
	g := load(gate.Idx(i, 4), c.ymm())
	e := c.expNegated(g)
	VADDPS(c.float(1), e, e)
	VDIVPS(e, g, g)
	VMULPS(up.Idx(i, 4), g, g)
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
