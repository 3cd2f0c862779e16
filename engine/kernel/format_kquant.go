package kernel

import "shale/engine/gguf"

// In these formats 256 weights have a half-precision scale, and each 16 or 32 of them an integer one.

// striped returns code i, of that many bits, where each 32 bytes hold 32 codes in their lowest bits, the next 32 codes
// above those, and so on.
func striped(b []byte, width, i int) int {
	perByte := 8 / width
	return field(b[i/32/perByte*32+i%32:], width, i/32%perByte)
}

func q2KFormat() format {
	return format{typ: gguf.Q2_K, tame: halvesAt(80, 82), weight: func(b []byte, i int) float64 {
		scale, least := int(b[i/16]&15), int(b[i/16]>>4)
		return half(b[80:])*float64(scale*striped(b[16:], 2, i)) - half(b[82:])*float64(least)
	}}
}

func q3KFormat() format {
	return format{typ: gguf.Q3_K, tame: halvesAt(108), weight: func(b []byte, i int) float64 {
		n := i / 16
		scale := field(b[96+n%8:], 4, n/8) | field(b[104+n%4:], 2, n/4)<<4
		code := striped(b[32:], 2, i) | striped(b, 1, i)<<2
		return half(b[108:]) * float64((scale-32)*(code-4))
	}}
}

// sixBitWeight returns the weight that a code stands for at place i of a Q4_K or Q5_K block.
func sixBitWeight(b []byte, i, code int) float64 {
	n := i / 32
	scale, least := b[4+n%4], b[8+n%4]
	if n >= 4 {
		scale = scale>>6<<4 | b[8+n]&15
		least = least>>6<<4 | b[8+n]>>4
	}
	return half(b)*float64(int(scale&63)*code) - half(b[2:])*float64(least&63)
}

func q4KFormat() format {
	return format{typ: gguf.Q4_K, tame: halvesAt(0, 2), weight: func(b []byte, i int) float64 {
		return sixBitWeight(b, i, striped(b[16:], 4, i))
	}}
}

func q5KFormat() format {
	return format{typ: gguf.Q5_K, tame: halvesAt(0, 2), weight: func(b []byte, i int) float64 {
		return sixBitWeight(b, i, striped(b[48:], 4, i)|striped(b[16:], 1, i)<<4)
	}}
}

func q6KFormat() format {
	return format{typ: gguf.Q6_K, tame: halvesAt(208), weight: func(b []byte, i int) float64 {
		code := field(b[i/128*64+i%64:], 4, i/64%2) | striped(b[128:], 2, i)<<4
		return half(b[208:]) * float64(int(int8(b[192+i/16]))*(code-32))
	}}
}

func iq4XSFormat() format {
	table := iq4Table()
	return format{typ: gguf.IQ4_XS, table: table, tame: halvesAt(0), weight: func(b []byte, i int) float64 {
		n := i / 32
		scale := field(b[4:], 4, n) | field(b[2:], 2, n)<<4
		return half(b) * float64((scale-32)*int(int8(table[nibble(b[8+16*n:], i%32)])))
	}}
}
