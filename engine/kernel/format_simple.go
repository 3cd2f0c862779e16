package kernel

import (
	"math"

	"shale/engine/gguf"
)

// These formats have one scale for a small block, or none.

func q2Format() format {
	return format{typ: gguf.Q2_0, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		return half(b) * float64(field(b[2:], 2, i)-1)
	}}
}

// nibble returns code i of 32 that share 16 bytes: the low nibbles come first, and then the high ones.
func nibble(b []byte, i int) int { return field(b[i%16:], 4, i/16) }

// fiveBits returns code i of 32 whose fifth bits come first, and then their nibbles.
func fiveBits(b []byte, i int) int { return field(b, 1, i)<<4 | nibble(b[4:], i) }

func q4Format() format {
	return format{typ: gguf.Q4_0, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		return half(b) * float64(nibble(b[2:], i)-8)
	}}
}

func q41Format() format {
	return format{typ: gguf.Q4_1, tame: halvesAt(0, 2), weight: func(b []byte, i int) float64 {
		return half(b)*float64(nibble(b[4:], i)) + half(b[2:])
	}}
}

func q5Format() format {
	return format{typ: gguf.Q5_0, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		return half(b) * float64(fiveBits(b[2:], i)-16)
	}}
}

func q51Format() format {
	return format{typ: gguf.Q5_1, tame: halvesAt(0, 2), weight: func(b []byte, i int) float64 {
		return half(b)*float64(fiveBits(b[4:], i)) + half(b[2:])
	}}
}

func q8Format() format {
	return format{typ: gguf.Q8_0, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		return half(b) * float64(int8(b[2+i]))
	}}
}

func signedTable(values ...int8) []byte {
	var table []byte
	for _, v := range values {
		table = append(table, byte(v))
	}
	return table
}

func iq4Table() []byte {
	return signedTable(-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
}

func iq4NLFormat() format {
	table := iq4Table()
	return format{typ: gguf.IQ4_NL, table: table, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		return half(b) * float64(int8(table[nibble(b[2:], i)]))
	}}
}

// mxfp4Format's table holds twice the value of each 4-bit float.
func mxfp4Format() format {
	table := signedTable(0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)
	tame := func(b []byte) { b[0] = 119 + b[0]%3 }
	return format{typ: gguf.MXFP4, table: table, tame: tame, weight: func(b []byte, i int) float64 {
		return math.Ldexp(float64(int8(table[nibble(b[1:], i)])), int(b[0])-128)
	}}
}

func f16Format() format {
	return format{typ: gguf.F16, tame: halvesAt(0), weight: func(b []byte, _ int) float64 { return half(b) }}
}

func bf16Format() format {
	tame := func(b []byte) { b[1] = b[1]&0x80 | 0x3b }
	return format{typ: gguf.BF16, tame: tame, weight: func(b []byte, _ int) float64 {
		return float64(math.Float32frombits(uint32(b[1])<<24 | uint32(b[0])<<16))
	}}
}
