package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A part is as many weights of a row as meet one group of activations. It is a description: the instructions that
// unpack it are written when one of its methods is called.
type part interface {
	// addProduct adds the products with the group at x to sum, a register or an address.
	addProduct(c *coder, x Mem, sum Op)
	// hold unpacks the part. It returns one that only multiplies, and the operands which that needs kept.
	hold(c *coder) (part, []Op)
}

// A codePart is four vectors of byte codes. A dword has the same scale in all four, so their products are summed as
// integers, and converted once. In the layout runs, qword b of vector r is run r, 8 weights, of block b, 32 weights.
type codePart struct {
	vector  func(r int) codes
	largest int // of the codes

	// One of these gives the integer scales, as words. halfScales are for vectors 2h and 2h+1.
	blockScales Op
	halfScales  func(h int) Op

	floats func() floats
}

// codes are unsigned. If there are signs, a weight is negative where its byte there is.
type codes struct{ values, signs VecPhysical }

// floats have a number for each 16 weights: weight = scale * (integer scale * code - offset) + plus - minus.
// All but scale may be nil, and one of plus and minus is.
type floats struct{ scale, offset, plus, minus VecPhysical }

// fitsWords reports whether the products of that many vectors can be summed as words.
func (p codePart) fitsWords(vectors int) bool { return vectors*2*127*p.largest <= math.MaxInt16 }

func (p codePart) addProduct(c *coder, x Mem, sum Op) {
	dot := c.ymm()
	c.scope(func() { p.integerProduct(c, x, dot) })
	p.floats().addScaled(c, dot, x, sum)
}

func (p codePart) integerProduct(c *coder, x Mem, dot VecPhysical) {
	second := c.ymm()
	if p.halfScales == nil && p.fitsWords(4) {
		p.multiply(c, 0, x, dot)
		for r := 1; r < 4; r++ {
			p.multiply(c, r, x, second)
			VPADDW(second, dot, dot)
		}
		p.widen(c, 0, dot)
		return
	}
	other := c.ymm()
	for h, half := range []VecPhysical{dot, second} {
		p.multiply(c, 2*h, x, half)
		p.multiply(c, 2*h+1, x, other)
		if p.fitsWords(2) {
			VPADDW(other, half, half)
			p.widen(c, h, half)
		} else {
			p.widen(c, h, half)
			p.widen(c, h, other)
			VPADDD(other, half, half)
		}
	}
	VPADDD(second, dot, dot)
}

// multiply sets words to the products of vector r. Signs go to the activations, which are never -128.
func (p codePart) multiply(c *coder, r int, x Mem, words VecPhysical) {
	c.scope(func() {
		w := p.vector(r)
		if w.signs == nil {
			VPMADDUBSW(x.Offset(32*r), w.values, words)
			return
		}
		VPSIGNB(w.signs, load(x.Offset(32*r), words), words)
		VPMADDUBSW(words, w.values, words)
	})
}

// widen turns the words of half h into dwords, and applies the integer scales on the way.
func (p codePart) widen(c *coder, h int, words VecPhysical) {
	c.scope(func() {
		scales := p.blockScales
		if p.halfScales != nil {
			scales = p.halfScales(h)
		}
		VPMADDWD(scales, words, words)
	})
}

// addScaled adds the integers in dot to sum, as the floats and the activations' scales say.
func (f floats) addScaled(c *coder, dot VecPhysical, x Mem, sum Op) {
	width := int(dot.Size())
	var scales Op = x.Offset(groupScales * width)
	sums := x.Offset(groupSums * width)
	VCVTDQ2PS(dot, dot)
	if f.offset != nil {
		VFNMADD231PS(sums, f.offset, dot)
	}
	switch {
	case f.plus != nil:
		VMULPS(f.scale, dot, dot)
		VFMADD231PS(sums, f.plus, dot)
	case f.minus != nil:
		VMULPS(f.scale, dot, dot)
		VFNMADD231PS(sums, f.minus, dot)
	default:
		// This product need not wait for dot.
		both := c.vector(width)
		VMULPS(scales, f.scale, both)
		scales = both
	}
	c.update(sum, width, func(total VecPhysical) { VFMADD231PS(scales, dot, total) })
}

// update lets f change sum in a register.
func (c *coder) update(sum Op, width int, f func(total VecPhysical)) {
	at, inMemory := sum.(Mem)
	if !inMemory {
		f(sum.(VecPhysical))
		return
	}
	total := load(at, c.vector(width))
	f(total)
	store(total, at)
}

func (p codePart) hold(c *coder) (part, []Op) { return p.unpacked(c) }

func (p codePart) unpacked(c *coder) (codePart, []Op) {
	kept := []Op{p.blockScales}
	keep := func(unpack func() []Op) {
		c.scope(func() { kept = append(kept, unpack()...) })
		c.retain(kept...)
	}
	held := p
	var vectors [4]codes
	for r := range vectors {
		keep(func() []Op {
			vectors[r] = p.vector(r)
			return []Op{vectors[r].values, vectors[r].signs}
		})
	}
	held.vector = func(r int) codes { return vectors[r] }
	if p.halfScales != nil {
		var halves []Op
		keep(func() []Op {
			halves = []Op{p.halfScales(0), p.halfScales(1)}
			return halves
		})
		held.halfScales = func(h int) Op { return halves[h] }
	}
	f := p.floats()
	held.floats = func() floats { return f }
	return held, append(kept, f.scale, f.offset, f.plus, f.minus)
}

// A vnniPart is a codePart of 64-byte vectors, whose signs and integer scales are not used.
type vnniPart struct{ codePart }

func (p vnniPart) addProduct(c *coder, x Mem, sum Op) {
	dot := zero(c.zmm())
	for r := range 4 {
		c.scope(func() { VPDPBUSD(x.Offset(64*r), p.vector(r).values, dot) })
	}
	p.floats().addScaled(c, dot, x, sum)
}

func (p vnniPart) hold(c *coder) (part, []Op) {
	held, kept := p.unpacked(c)
	return vnniPart{held}, kept
}

// A floatPart returns each of its vectors of float32 weights.
type floatPart func(i int) VecPhysical

const floatVectors = 8

func (p floatPart) addProduct(c *coder, x Mem, sum Op) {
	c.update(sum, 32, func(total VecPhysical) {
		for i := range floatVectors {
			c.scope(func() { VFMADD231PS(x.Offset(32*i), p(i), total) })
		}
	})
}

func (p floatPart) hold(*coder) (part, []Op) {
	var kept []Op
	for i := range floatVectors {
		kept = append(kept, p(i))
	}
	return floatPart(func(i int) VecPhysical { return kept[i].(VecPhysical) }), kept
}
