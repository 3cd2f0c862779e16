package main

import (
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const lineBytes = 64

// A level is an instruction set, by the bytes in its vectors.
type level int

const (
	avx2   level = 32
	avx512 level = 64
)

// A walk is the loop that all dot kernels share: four rows at a time, in steps along them.
type walk struct {
	format string
	level
	stepBytes int // of one row
	steps     int // to a group of activations
}

// A stepFunc loads step i of the activation group at x. Its rowFunc adds that step's products with one row to sum.
type (
	stepFunc func(i int, x Mem) rowFunc
	rowFunc  func(row Mem, sum VecPhysical)
)

// emit writes the kernel. setup loads the constants that stay in registers.
func (k walk) emit(c *coder, setup func() stepFunc) {
	width := int(k.level)
	name := "dot" + strings.ReplaceAll(k.format, "_", "") + map[level]string{avx2: "AVX2", avx512: "AVX512"}[k.level]
	c.function(name, "func(out []float32, w []byte, stride int, x, table, ahead []byte, pace int)",
		"is a dotFunc for "+k.format+".", width/2)
	sums := [4]VecPhysical{c.vector(width), c.vector(width), c.vector(width), c.vector(width)}
	out, quads := base("out"), Load(Param("out").Len(), GP64())
	w, fetch, pace := base("w"), base("ahead"), Load(Param("pace"), GP64())
	stride, stride3 := Load(Param("stride"), GP64()), GP64()
	LEAQ(Mem{Base: stride}.Idx(stride, 2), stride3)
	step := setup()

	Label("quad")
	SUBQ(Imm(4), quads)
	JL(LabelRef("done"))
	for _, s := range sums {
		VPXOR(s.AsX(), s.AsX(), s.AsX())
	}
	x, at, end := base("x"), Mem{Base: GP64()}, GP64()
	MOVQ(w.Base, at.Base)
	LEAQ(w.Idx(stride, 1), end)

	Label("group")
	for i := range k.steps {
		for b := 0; b < 4*k.stepBytes; b += lineBytes {
			PREFETCHT1(fetch.Offset(b))
		}
		c.scope(func() {
			addRow := step(i, x)
			for r, row := range []Mem{at, at.Idx(stride, 1), at.Idx(stride, 2), at.Idx(stride3, 1)} {
				c.scope(func() { addRow(row, sums[r]) })
			}
		})
		ADDQ(pace, fetch.Base)
		ADDQ(U32(k.stepBytes), at.Base)
		CMPQ(at.Base, end)
		JAE(LabelRef("reduce"))
	}
	ADDQ(U32(groupBytes), x.Base)
	JMP(LabelRef("group"))

	Label("reduce")
	VMOVUPS(c.reduce(sums), out)
	ADDQ(Imm(16), out.Base)
	LEAQ(w.Idx(stride, 4), w.Base)
	JMP(LabelRef("quad"))
	Label("done")
	VZEROUPPER()
	RET()
}

// reduce returns the totals of four vectors, which are among the 16 registers that VHADDPS can reach.
func (c *coder) reduce(sums [4]VecPhysical) Register {
	high := c.ymm()
	for _, s := range sums {
		if s.Size() == 64 {
			VEXTRACTF64X4(Imm(1), s, high)
			VADDPS(high, s.AsY(), s.AsY())
		}
	}
	VHADDPS(sums[1].AsY(), sums[0].AsY(), sums[0].AsY())
	VHADDPS(sums[3].AsY(), sums[2].AsY(), sums[2].AsY())
	VHADDPS(sums[2].AsY(), sums[0].AsY(), sums[0].AsY())
	VEXTRACTF128(Imm(1), sums[0].AsY(), sums[1].AsX())
	VADDPS(sums[1].AsX(), sums[0].AsX(), sums[0].AsX())
	return sums[0].AsX()
}

func (c *coder) prefetch() {
	c.function("prefetch", "func(data []byte)", "starts to bring data into the core's cache.", 0)
	at, left := base("data"), Load(Param("data").Len(), GP64())
	Label("line")
	PREFETCHT1(at)
	ADDQ(Imm(lineBytes), at.Base)
	SUBQ(Imm(lineBytes), left)
	JG(LabelRef("line"))
	RET()
}

func pause() {
	TEXT("pause", NOSPLIT, "func()")
	Doc("pause tells the core that the thread is spinning.")
	PAUSE()
	RET()
}
