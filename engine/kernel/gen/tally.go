package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const sliceBytes = 24 // of a Go slice's header

// oneToken keeps its sums in registers, and multiplies each vector of weights as soon as it is unpacked.
type oneToken struct {
	*coder
	kernel
	sums [quad]VecPhysical
	x    Mem
}

func (c *coder) newOneToken(k kernel) *oneToken {
	t := &oneToken{coder: c, kernel: k, x: Mem{Base: GP64()}}
	for r := range t.sums {
		t.sums[r] = c.vector(int(k.level))
	}
	return t
}

func (t *oneToken) clear() {
	for _, sum := range t.sums {
		zero(sum)
	}
	MOVQ(base("x"), t.x.Base)
}

func (t *oneToken) add(row int, describe func() part, ahead int) {
	describe().addProduct(t.coder, t.x.Offset(ahead), t.sums[row])
}

func (t *oneToken) advance(bytes int) { ADDQ(U32(bytes), t.x.Base) }

func (t *oneToken) write(index Register) { t.writeTotals(t.sums, t.factor, base("out"), index) }

// manyTokens unpacks a part into registers, and then loops over the tokens, whose sums are in memory.
type manyTokens struct {
	*coder
	kernel
	sums   Mem      // four vectors for each token
	end    Register // of the sums
	offset Register // of the step in each token's activations
	loops  int
}

func (c *coder) newManyTokens(k kernel, sums Mem) *manyTokens {
	t := &manyTokens{coder: c, kernel: k, sums: sums, end: Load(Param("x").Len(), GP64()), offset: GP64()}
	IMUL3Q(U32(quad*int(k.level)), t.end, t.end)
	LEAQ(sums.Idx(t.end, 1), t.end)
	return t
}

// eachToken gives body the token's element of a parameter, and the address of its sums.
func (t *manyTokens) eachToken(param string, body func(slice Mem, sums [quad]Mem)) {
	t.loops++
	label := fmt.Sprint("token", t.loops)
	slice, first := base(param), Mem{Base: GP64()}
	LEAQ(t.sums, first.Base)
	var sums [quad]Mem
	for r := range sums {
		sums[r] = first.Offset(r * int(t.level))
	}
	Label(label)
	t.scope(func() { body(slice, sums) })
	ADDQ(Imm(sliceBytes), slice.Base)
	ADDQ(U32(quad*int(t.level)), first.Base)
	CMPQ(first.Base, t.end)
	JB(LabelRef(label))
}

func (t *manyTokens) clear() {
	XORQ(t.offset, t.offset)
	t.eachToken("x", func(_ Mem, sums [quad]Mem) {
		nothing := zero(t.vector(int(t.level)))
		for _, sum := range sums {
			store(nothing, sum)
		}
	})
}

func (t *manyTokens) add(row int, describe func() part, ahead int) {
	var held part
	var registers []Op
	t.scope(func() { held, registers = describe().hold(t.coder) })
	t.retain(registers...)
	t.eachToken("x", func(slice Mem, sums [quad]Mem) {
		x := Mem{Base: GP64()}
		MOVQ(slice, x.Base)
		ADDQ(t.offset, x.Base)
		held.addProduct(t.coder, x.Offset(ahead), sums[row])
	})
}

func (t *manyTokens) advance(bytes int) { ADDQ(U32(bytes), t.offset) }

func (t *manyTokens) write(index Register) {
	t.eachToken("out", func(slice Mem, sums [quad]Mem) {
		var loaded [quad]VecPhysical
		for r, sum := range sums {
			loaded[r] = load(sum, t.vector(int(t.level)))
		}
		t.writeTotals(loaded, t.factor, slice, index)
	})
}

// writeTotals stores the totals of four vectors at an index of the slice whose header is at out. The vectors are
// among the 16 registers that VHADDPS can reach.
func (c *coder) writeTotals(sums [quad]VecPhysical, factor float64, out Mem, index Register) {
	for _, sum := range sums {
		if sum.Size() == 64 {
			c.scope(func() {
				high := c.ymm()
				VEXTRACTF64X4(Imm(1), sum, high)
				VADDPS(high, sum.AsY(), sum.AsY())
			})
		}
	}
	VHADDPS(sums[1].AsY(), sums[0].AsY(), sums[0].AsY())
	VHADDPS(sums[3].AsY(), sums[2].AsY(), sums[2].AsY())
	VHADDPS(sums[2].AsY(), sums[0].AsY(), sums[0].AsY())
	totals := sums[0].AsX()
	VEXTRACTF128(Imm(1), sums[0].AsY(), sums[1].AsX())
	VADDPS(sums[1].AsX(), totals, totals)
	if factor != 0 {
		VMULPS(c.float(factor), totals, totals)
	}
	first := Mem{Base: GP64()}
	MOVQ(out, first.Base)
	VMOVUPS(totals, first.Idx(index, 4))
}

// zero clears r, which is among the first 16 registers.
func zero(r VecPhysical) VecPhysical {
	VPXOR(r.AsX(), r.AsX(), r.AsX())
	return r
}
