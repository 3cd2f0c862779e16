package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/gotypes"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// A coder keeps what avo does not: constants by content, and vector registers by scope. Avo's own allocator would
// give AVX2 code registers that only AVX-512 has.
type coder struct {
	constants map[string]Mem
	taken     uint32 // a bit for each vector register
	limit     int
}

// function starts a function that may use that many vector registers.
func (c *coder) function(name, signature, doc string, registers int) {
	TEXT(name, NOSPLIT, signature)
	Doc(strings.Split(name+" "+doc, "\n")...)
	Pragma("noescape")
	c.taken = 0
	c.limit = registers
}

// vector takes the lowest free register.
func (c *coder) vector(bytes int) VecPhysical {
	index := bits.TrailingZeros32(^c.taken)
	if index >= c.limit {
		panic("out of vector registers")
	}
	c.taken |= 1 << index
	return LookupPhysical(KindVector, Index(index), map[int]Spec{16: S128, 32: S256, 64: S512}[bytes]).(VecPhysical)
}

func (c *coder) xmm() VecPhysical { return c.vector(16) }
func (c *coder) ymm() VecPhysical { return c.vector(32) }
func (c *coder) zmm() VecPhysical { return c.vector(64) }

// scope frees the registers that f takes.
func (c *coder) scope(f func()) {
	taken := c.taken
	f()
	c.taken = taken
}

// retain takes the registers among ops again, after the scope that filled them.
func (c *coder) retain(ops ...Op) {
	for _, op := range ops {
		if r, ok := op.(VecPhysical); ok {
			c.taken |= 1 << r.PhysicalIndex()
		}
	}
}

// bytes returns the address of data, whose length is a multiple of 8.
func (c *coder) bytes(data ...byte) Mem {
	if m, ok := c.constants[string(data)]; ok {
		return m
	}
	m := GLOBL(fmt.Sprintf("const%d", len(c.constants)), RODATA|NOPTR)
	for i := 0; i < len(data); i += 8 {
		DATA(i, U64(binary.LittleEndian.Uint64(data[i:])))
	}
	c.constants[string(data)] = m
	return m
}

func (c *coder) dwords(values ...uint32) Mem {
	var data []byte
	for _, v := range values {
		data = binary.LittleEndian.AppendUint32(data, v)
	}
	return c.bytes(data...)
}

// splat returns 32 bytes that repeat v.
func (c *coder) splat(v uint32) Mem { return c.dwords(slices.Repeat([]uint32{v}, 8)...) }

// splatByte returns 32 bytes that repeat v.
func (c *coder) splatByte(v byte) Mem { return c.splat(uint32(v) * 0x01010101) }

func (c *coder) float(v float64) Mem { return c.splat(math.Float32bits(float32(v))) }

// each returns the 32 bytes that f gives.
func (c *coder) each(f func(i int) int) Mem {
	var data [32]byte
	for i := range data {
		data[i] = byte(f(i))
	}
	return c.bytes(data[:]...)
}

// eachDword returns the 8 dwords that f gives.
func (c *coder) eachDword(f func(i int) int) Mem {
	return c.each(func(i int) int { return f(i/4) >> (i % 4 * 8) })
}

// words returns the 16 words that f gives.
func (c *coder) words(f func(i int) int) Mem {
	return c.each(func(i int) int { return f(i/2) >> (i % 2 * 8) })
}

// lanes returns 32 bytes that repeat the given 16.
func (c *coder) lanes(data ...byte) Mem { return c.bytes(slices.Repeat(data, 2)...) }

// zeroByte is the index for which VPSHUFB gives zero.
const zeroByte = 0x80

// byteToWord and byteToDword are the indices with which VPSHUFB widens byte i.
func byteToWord(i int) int  { return zeroByte<<8 | i }
func byteToDword(i int) int { return zeroByte*0x01010100 | i }

// store writes r, of any width, to m.
func store(r VecPhysical, m Mem) { VMOVUPS(r, m) }

// load fills r, of any width, from m.
func load(m Mem, r VecPhysical) VecPhysical {
	if r.Size() == 64 {
		VMOVDQU64(m, r)
	} else {
		VMOVDQU(m, r)
	}
	return r
}

// broadcast fills r with the first dword at m.
func broadcast(m Mem, r VecPhysical) VecPhysical {
	VPBROADCASTD(m, r)
	return r
}

// base returns the address of a slice parameter's first element.
func base(name string) Mem { return Mem{Base: Load(Param(name).Base(), GP64())} }

// parameter returns the address of a parameter that is not worth a register.
func parameter(p gotypes.Component) Mem {
	resolved, err := p.Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}
