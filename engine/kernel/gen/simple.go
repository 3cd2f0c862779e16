package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// simpleKernels writes the types that have one scale for a small block, or none.
func (c *coder) simpleKernels() {
	c.emit(c.q2AVX2())
	c.emit(c.q2AVX512())
	for _, t := range []linearType{
		{format: "Q4_0"},
		{format: "Q4_1", minimum: true},
		{format: "Q5_0", fifthBit: true},
		{format: "Q5_1", minimum: true, fifthBit: true},
	} {
		c.emit(c.linear(t))
	}
	c.emit(c.q8())
	c.emit(c.iq4NL())
	c.emit(c.mxfp4())
	c.emit(c.floats("F16", func(m Mem, to VecPhysical) { VCVTPH2PS(m, to) }))
	c.emit(c.floats("BF16", func(m Mem, to VecPhysical) {
		VPMOVZXWD(m, to)
		VPSLLD(Imm(16), to, to)
	}))
}

// fourBlocks is the kernel of a type with blocks of 32 weights.
func fourBlocks(format string, blockBytes int, setup func() unpackFunc) kernel {
	return kernel{format: format, level: avx2, stepBytes: 4 * blockBytes, parts: 1, setup: setup}
}

// heads fills r with the first quarter of its size from each of four blocks.
func heads(blocks Mem, blockBytes int, r VecPhysical) VecPhysical {
	size := int(r.Size()) / 4
	load(blocks, r)
	for b := 1; b < 4; b++ {
		dwords := 1<<(size/4) - 1
		VPBLENDD(Imm(uint64(dwords<<(b*size/4))), blocks.Offset(b*(blockBytes-size)), r, r)
	}
	return r
}

// headHalves takes four dwords, and returns the half-precision number at that byte of each, twice over.
func (c *coder) headHalves(heads VecPhysical, at int) VecPhysical {
	r := c.ymm()
	VPSHUFB(c.each(func(i int) int { return i/4%4*4 + at + i%2 }), heads, r.AsX())
	VCVTPH2PS(r.AsX(), r)
	return r
}

// leadingScales returns the floats of four blocks that start with a half-precision scale.
func (c *coder) leadingScales(blocks Mem, blockBytes int) func() floats {
	return func() floats { return floats{scale: c.headHalves(heads(blocks, blockBytes, c.xmm()), 0)} }
}

// A linearType's block is a half-precision scale, perhaps a minimum, perhaps 32 fifth bits, and 16 bytes of nibbles.
// Without a minimum, the middle code stands for zero.
type linearType struct {
	format            string
	minimum, fifthBit bool
}

func (c *coder) linear(t linearType) kernel {
	bitsAt, levels := 2, 16
	if t.minimum {
		bitsAt += 2
	}
	nibblesAt := bitsAt
	if t.fifthBit {
		nibblesAt += 4
		levels *= 2
	}
	blockBytes := nibblesAt + 16
	return fourBlocks(t.format, blockBytes, func() unpackFunc {
		mask, ones := load(c.splatByte(15), c.ymm()), c.ones()
		var middle, sixteen VecPhysical
		if !t.minimum {
			middle = load(c.float(float64(levels/2)), c.ymm())
		}
		if t.fifthBit {
			// VPSIGNB negates the eighth, whose bit is a byte's sign.
			sixteen = load(c.each(func(i int) int { return 16 - i%8/7*32 }), c.ymm())
		}
		return onePart(func(step Mem) part {
			packed := c.twoRuns(step.Offset(nibblesAt), blockBytes)
			var bits VecPhysical
			if t.fifthBit {
				bits = heads(step, blockBytes, c.ymm())
			}
			vector := func(r int) codes {
				values := c.nibbles(packed, r, mask)
				if t.fifthBit {
					fifth := c.shuffled(bits, c.each(func(i int) int { return i/8%2*8 + bitsAt + r }))
					VPAND(c.bitOfByte(), fifth, fifth)
					VPSIGNB(fifth, sixteen, fifth)
					VPOR(fifth, values, values)
				}
				return codes{values: values}
			}
			return codePart{vector: vector, largest: levels - 1, blockScales: ones, floats: func() floats {
				halves := heads(step, blockBytes, c.xmm())
				f := floats{scale: c.headHalves(halves, 0), offset: middle}
				if t.minimum {
					f.plus = c.headHalves(halves, 2)
				}
				return f
			}}
		})
	})
}

// bitOfByte has bit i of byte i in each qword.
func (c *coder) bitOfByte() Mem { return c.each(func(i int) int { return 1 << (i % 8) }) }

// q8 is for blocks of a half-precision scale and 32 signed bytes.
func (c *coder) q8() kernel {
	const blockBytes = 34
	return fourBlocks("Q8_0", blockBytes, func() unpackFunc {
		ones := c.ones()
		return onePart(func(step Mem) part {
			halves := [2][2]VecPhysical{c.twoRuns(step.Offset(2), blockBytes), c.twoRuns(step.Offset(18), blockBytes)}
			return codePart{
				vector:      func(r int) codes { return c.signed(halves[r/2][r%2]) },
				largest:     128,
				blockScales: ones,
				floats:      c.leadingScales(step, blockBytes),
			}
		})
	})
}

// iq4NL is for blocks of a half-precision scale and 16 bytes of nibbles, which index a table of signed bytes.
func (c *coder) iq4NL() kernel {
	const blockBytes = 18
	return fourBlocks("IQ4_NL", blockBytes, func() unpackFunc {
		mask, table, ones := load(c.splatByte(15), c.ymm()), c.bothLanes(base("table")), c.ones()
		return onePart(func(step Mem) part {
			packed := c.twoRuns(step.Offset(2), blockBytes)
			return codePart{
				vector:      func(r int) codes { return c.signed(lookUp(table, c.nibbles(packed, r, mask))) },
				largest:     127,
				blockScales: ones,
				floats:      c.leadingScales(step, blockBytes),
			}
		})
	})
}

// mxfp4 is for blocks of a float32's exponent and 16 bytes of nibbles, which index a table of doubled values.
// The least exponent, which stands for 2^-127, is read as zero.
func (c *coder) mxfp4() kernel {
	const blockBytes, largest = 17, 12
	k := fourBlocks("MXFP4", blockBytes, func() unpackFunc {
		mask, table, ones := load(c.splatByte(15), c.ymm()), c.bothLanes(base("table")), c.ones()
		VPADDB(c.splatByte(largest), table, table)
		offset := load(c.float(largest), c.ymm())
		return onePart(func(step Mem) part {
			packed := c.twoRuns(step.Offset(1), blockBytes)
			return codePart{
				vector:      func(r int) codes { return codes{values: lookUp(table, c.nibbles(packed, r, mask))} },
				largest:     2 * largest,
				blockScales: ones,
				floats: func() floats {
					scale := heads(step, blockBytes, c.ymm())
					VPSHUFB(c.eachDword(func(i int) int { return byteToDword(i / 2 % 2 * 8) }), scale, scale)
					VPSLLD(Imm(23), scale, scale)
					return floats{scale: scale, offset: offset}
				},
			}
		})
	})
	k.factor = 0.5
	return k
}

// floats is for weights of 16 bits, which meet activations that are not quantised. widen converts eight.
func (c *coder) floats(format string, widen func(m Mem, to VecPhysical)) kernel {
	unpack := onePart(func(step Mem) part {
		return floatPart(func(i int) VecPhysical {
			r := c.ymm()
			widen(step.Offset(16*i), r)
			return r
		})
	})
	return kernel{
		format: format, level: avx2, stepBytes: 16 * floatVectors, parts: 1, groupBytes: 32 * floatVectors,
		setup: func() unpackFunc { return unpack },
	}
}
