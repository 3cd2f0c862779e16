package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A group of quantised activations is six vectors: four of bytes, then a float32 scale for each 16 values, then the
// sum of each 16 as a float32. Package kernel describes the orders of the bytes.
const (
	groupScales  = 4
	groupSums    = 5
	groupVectors = 6
)

// quantizer emits a function that rounds each 32 floats to bytes with one scale, and puts 8 of them in each vector of
// a group. If there is a reorder function, it moves the 32 bytes first.
func (c *coder) quantizer(layout string, l level, reorder func(q VecPhysical)) {
	c.function("quantize"+layout, "func(dst []byte, src []float32)", "rounds src to groups in its layout.", 16)
	dst, src, left := base("dst"), base("src"), Load(Param("src").Len(), GP64())
	block, width := GP64(), int(l)
	at := dst.Idx(block, 8)
	Label("group")
	XORQ(block, block)
	Label("block")
	SUBQ(Imm(32), left)
	JL(LabelRef("done"))
	q, scale := c.round(src)
	VMOVQ(scale.AsX(), at.Offset(groupScales*width))
	VMOVQ(c.halfSums(q), at.Offset(groupSums*width))
	if reorder != nil {
		reorder(q)
	}
	high := c.xmm()
	VEXTRACTI128(Imm(1), q, high)
	VMOVQ(q.AsX(), at)
	VPEXTRQ(Imm(1), q.AsX(), at.Offset(width))
	VMOVQ(high, at.Offset(2*width))
	VPEXTRQ(Imm(1), high, at.Offset(3*width))
	ADDQ(U32(128), src.Base)
	INCQ(block)
	CMPQ(block, Imm(uint64(width/8)))
	JL(LabelRef("block"))
	ADDQ(U32(groupVectors*width), dst.Base)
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

// halfSums returns two floats, one for each half of q.
func (c *coder) halfSums(q VecPhysical) Register {
	sums, high := load(c.splatByte(1), c.ymm()), c.xmm()
	VPMADDUBSW(q, sums, sums)
	VPMADDWD(c.splat(0x00010001), sums, sums)
	VEXTRACTI128(Imm(1), sums, high)
	VPHADDD(high, sums.AsX(), high)
	VPHADDD(high, high, high)
	VCVTDQ2PS(high, high)
	return high
}

// toPlanes moves byte 4j+p to 8p+j.
func (c *coder) toPlanes(q VecPhysical) {
	VPSHUFB(c.lanes(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), q, q)
	c.interleaveLanes(q)
}

func (c *coder) copyFloats() {
	c.function("copyFloats", "func(dst []byte, src []float32)", "copies the bytes of src.", 16)
	dst, src, left := base("dst"), base("src"), Load(Param("src").Len(), GP64())
	Label("vector")
	CMPQ(left, Imm(8))
	JL(LabelRef("single"))
	SUBQ(Imm(8), left)
	store(load(src.Idx(left, 4), c.ymm()), dst.Idx(left, 4))
	JMP(LabelRef("vector"))
	Label("single")
	DECQ(left)
	JL(LabelRef("done"))
	value := GP32()
	MOVL(src.Idx(left, 4), value)
	MOVL(value, dst.Idx(left, 4))
	JMP(LabelRef("single"))
	Label("done")
	VZEROUPPER()
	RET()
}
