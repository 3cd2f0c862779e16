package main

import (
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A level is an instruction set, by the bytes in its vectors.
type level int

const (
	avx2   level = 32
	avx512 level = 64
)

const (
	quad = 4 // rows at a time

	// A dotFunc's scratch space has this much for each row of a quad, and then the tokens' sums.
	rowScratchBytes = 128

	dotSignature = "func(out [][]float32, from, to int, w []byte, stride int, x [][]byte, " +
		"table, scratch, ahead []byte, pace int)"
)

// A kernel says how to unpack one type of weights. The loops around that are the same for all types.
type kernel struct {
	format string
	level
	stepBytes  int     // of one row
	parts      int     // in a step; each meets one group of activations
	groupBytes int     // of activations, if they are not quantised
	factor     float64 // common to all weights, if it is not 1

	// prepare, if set, writes to the row's scratch space. All four rows do so before any reads it, which gives the
	// stores time to finish.
	prepare func(step, scratch Mem)
	// setup loads the constants that stay in registers.
	setup func() unpackFunc
}

// An unpackFunc does the work that a step's parts share. Its partFunc describes each of them.
type (
	unpackFunc func(step, scratch Mem) partFunc
	partFunc   func(i int) part
)

// A tally keeps the sums of a quad's rows, for one token or for many.
type tally interface {
	// clear starts a quad.
	clear()
	// add multiplies a part of a row with the activations that lie ahead bytes past the step's first.
	add(row int, describe func() part, ahead int)
	// advance moves on by that many bytes of activations.
	advance(bytes int)
	// write stores the quad's results, from that index of each token's output.
	write(index Register)
}

// emit writes a kernel's two functions. They do the same arithmetic in the same order.
func (c *coder) emit(k kernel) {
	if k.groupBytes == 0 {
		k.groupBytes = groupVectors * int(k.level)
	}
	name := strings.ReplaceAll(k.format, "_", "") + map[level]string{avx2: "AVX2", avx512: "AVX512"}[k.level]
	registers := int(k.level) / 2

	c.function("dotOne"+name, dotSignature, "is a dotFunc for "+k.format+" and one token.", registers)
	c.walk(k, c.newOneToken(k), base("scratch"))

	c.function("dotMany"+name, dotSignature, "is a dotFunc for "+k.format+" and several tokens.", registers)
	scratch := base("scratch")
	c.walk(k, c.newManyTokens(k, scratch.Offset(quad*rowScratchBytes)), scratch)
}

// walk takes four rows at a time, in steps along them.
func (c *coder) walk(k kernel, sums tally, scratch Mem) {
	w, fetch := base("w"), base("ahead")
	stride, stride3 := Load(Param("stride"), GP64()), GP64()
	LEAQ(Mem{Base: stride}.Idx(stride, 2), stride3)
	index := Load(Param("from"), GP64())
	unpack := k.setup()

	Label("quad")
	sums.clear()
	end := GP64()
	LEAQ(w.Idx(stride, 1), end)

	Label("step")
	for b := 0; b < quad*k.stepBytes; b += lineBytes {
		PREFETCHT1(fetch.Offset(b))
	}
	c.step(k, unpack, sums, [quad]Mem{w, w.Idx(stride, 1), w.Idx(stride, 2), w.Idx(stride3, 1)}, scratch)
	sums.advance(k.parts * k.groupBytes)
	ADDQ(parameter(Param("pace")), fetch.Base)
	ADDQ(U32(k.stepBytes), w.Base)
	CMPQ(w.Base, end)
	JB(LabelRef("step"))

	sums.write(index)
	LEAQ(Mem{Base: end}.Idx(stride3, 1), w.Base)
	ADDQ(Imm(quad), index)
	CMPQ(index, parameter(Param("to")))
	JL(LabelRef("quad"))
	VZEROUPPER()
	RET()
}

func (c *coder) step(k kernel, unpack unpackFunc, sums tally, rows [quad]Mem, scratch Mem) {
	if k.prepare != nil {
		for r, row := range rows {
			c.scope(func() { k.prepare(row, scratch.Offset(r*rowScratchBytes)) })
		}
	}
	for r, row := range rows {
		c.scope(func() {
			describe := unpack(row, scratch.Offset(r*rowScratchBytes))
			for i := range k.parts {
				c.scope(func() { sums.add(r, func() part { return describe(i) }, i*k.groupBytes) })
			}
		})
	}
}
