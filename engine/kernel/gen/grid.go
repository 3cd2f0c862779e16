package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A gridType is a format whose block has 32 runs of 8 weights. A run is one or two entries of a table, and has a byte
// that gives its signs, or in IQ1 its shift. Each 16 or 32 weights have an odd integer scale.
type gridType struct {
	format     string
	blockBytes int
	entryBytes int
	largest    int // of the codes
	factor     float64
	perHalf    bool // each 16 weights have a scale
	shifted    bool // IQ1

	prepare func(block, scratch Mem)
	locate  func(block, scratch Mem) gridBlock
	scales  func(block Mem, p int) VecPhysical // of part p, a dword for each 16 weights
}

// A gridBlock says where the fields are that all grid types share, once the block is prepared.
type gridBlock struct {
	index    func(entry int, to Register)
	runBytes Mem
	scale    Mem
}

// What prepare may write to a row's scratch space: indices as words from the start, and these.
const (
	scratchRunBytes = 64
	scratchScale    = 96
)

// An IQ1 weight is -1, 0 or 1, shifted up or down by 1/8. The table holds 0, 4 or 8, and a shift up adds 1.
const iq1Offset = 4.5

func (c *coder) gridKernels() {
	for _, g := range []gridType{c.iq1S(), c.iq1M(), c.iq2XXS(), c.iq2XS(), c.iq2S(), c.iq3XXS(), c.iq3S()} {
		k := superBlock(g.format, g.blockBytes, func() unpackFunc { return c.unpackGrid(g) })
		k.factor = g.factor
		k.prepare = g.prepare
		c.emit(k)
	}
}

func (c *coder) unpackGrid(g gridType) unpackFunc {
	table := base("table")
	bit := load(c.bitOfByte(), c.ymm())
	carry := load(c.each(func(i int) int { return max(0x80-1<<(i%8), 1) }), c.ymm())
	return func(raw, scratch Mem) partFunc {
		block := g.locate(raw, scratch)
		scale := c.half(block.scale)
		return func(p int) part {
			runBytes := c.bothLanes(block.runBytes.Offset(16 * p))
			vector := func(r int) codes {
				values := c.gather(g, block, 16*p+r, table)
				spread := c.shuffled(runBytes, c.each(func(i int) int { return i/8*4 + r }))
				if g.shifted {
					VPSUBB(spread, values, values)
					return codes{values: values}
				}
				// Byte i becomes negative if bit i is set, and else positive.
				VPAND(bit, spread, spread)
				VPADDB(carry, spread, spread)
				return codes{values: values, signs: spread}
			}
			scales := g.scales(raw, p)
			described := codePart{vector: vector, largest: g.largest, floats: func() floats {
				if g.shifted {
					return floats{scale: scale, offset: c.scaled(scales, c.float(iq1Offset))}
				}
				return floats{scale: scale}
			}}
			if g.perHalf {
				described.halfScales = c.halfScales(scales)
			} else {
				described.blockScales = c.halfScales(scales)(0)
			}
			return described
		}
	}
}

// gather returns the table's entries for that run and the three that follow it four apart. The CPU's own gathers are
// slow on AMD's cores.
func (c *coder) gather(g gridType, block gridBlock, run int, table Mem) VecPhysical {
	values := c.ymm()
	perRun, dwords := 8/g.entryBytes, g.entryBytes/4
	spread := map[int]func(...Op){4: VPBROADCASTD, 8: VPBROADCASTQ}[g.entryBytes]
	c.scope(func() {
		next := c.ymm()
		for i := range 4 * perRun {
			index := GP64()
			block.index((run+i/perRun*4)*perRun+i%perRun, index)
			entry := table.Idx(index, uint8(g.entryBytes))
			if i == 0 {
				spread(entry, values)
			} else {
				spread(entry, next)
				VPBLENDD(Imm((1<<dwords-1)<<(i*dwords)), next, values, values)
			}
		}
	})
	return values
}

func wordIndex(scratch Mem) func(int, Register) {
	return func(e int, to Register) { MOVWQZX(scratch.Offset(2*e), to) }
}

// widenIndices writes as words the indices whose low bytes are at low. Index e has that many more bits, from bit
// position(e) of the 16 bytes at high.
func (c *coder) widenIndices(count int, low, high Mem, bits int, position func(e int) int, scratch Mem) {
	packed := c.bothLanes(high)
	for first := 0; first < count; first += 16 {
		c.scope(func() {
			top := c.shuffled(packed, c.each(func(i int) int { return position(first+i/2)/8 + i%2 }))
			VPMULLW(c.words(func(i int) int { return 256 >> (position(first+i) % 8) }), top, top)
			VPAND(c.words(func(int) int { return (1<<bits - 1) << 8 }), top, top)
			index := c.ymm()
			VPMOVZXBW(low.Offset(first), index)
			VPOR(top, index, index)
			store(index, scratch.Offset(2*first))
		})
	}
}

// oddScales turns each dword i of packed into 2n+1, where n has that many bits from position(i).
func (c *coder) oddScales(packed VecPhysical, bits int, position func(i int) int) VecPhysical {
	if position != nil {
		VPSLLVD(c.eachDword(func(i int) int { return 32 - bits - position(i) }), packed, packed)
	}
	VPSRLD(Imm(uint64(31-bits)), packed, packed)
	VPOR(c.splat(1), packed, packed)
	return packed
}

// storeSigns sets the eighth bit of each byte so that an even number are set, and stores the bytes.
func (c *coder) storeSigns(signs VecPhysical, scratch Mem) {
	folded, odd := c.ymm(), load(c.lanes(0, 128, 128, 0, 128, 0, 0, 128, 128, 0, 0, 128, 0, 128, 128, 0), c.ymm())
	VPSRLW(Imm(4), signs, folded)
	VPXOR(signs, folded, folded)
	VPAND(c.splatByte(15), folded, folded)
	VPOR(lookUp(odd, folded), signs, signs)
	store(signs, scratch.Offset(scratchRunBytes))
}

// storePackedSigns takes a dword for each four runs, which starts with 7 sign bits for each.
func (c *coder) storePackedSigns(packed VecPhysical, scratch Mem) {
	moved := c.ymm()
	VPSLLD(Imm(2), packed, moved)
	VPBLENDW(Imm(0xaa), moved, packed, packed)
	VPAND(c.splat(0x3fff3fff), packed, packed)
	VPAND(c.splat(0x3f803f80), packed, moved)
	VPADDW(moved, packed, packed)
	c.storeSigns(packed, scratch)
}

// storeShifts writes a byte for each run: 0 if bit position(r) of the 16 bytes at high is set, and else -1.
func (c *coder) storeShifts(high Mem, position func(r int) int, scratch Mem) {
	down := c.shuffled(c.bothLanes(high), c.each(func(r int) int { return position(r) / 8 }))
	VPAND(c.each(func(r int) int { return 1 << (position(r) % 8) }), down, down)
	VPCMPEQB(zero(c.ymm()), down, down)
	store(down, scratch.Offset(scratchRunBytes))
}
