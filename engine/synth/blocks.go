package synth

import (
	"encoding/binary"
	"math"

	"shale/engine/gguf"
)

// spread returns the root mean square of a type's weights when its bits are random and its scale is 1.
func spread(typ gguf.Type) float64 {
	switch typ {
	case gguf.Q2_0:
		return 1.22
	case gguf.Q4_0:
		return 4.64
	case gguf.Q5_0:
		return 9.25
	case gguf.Q8_0:
		return 73.5
	case gguf.Q3_K:
		return 43.3
	case gguf.Q4_K:
		return 258
	case gguf.Q5_K:
		return 525
	case gguf.Q6_K:
		return 1362
	case gguf.IQ2_XXS, gguf.IQ2_XS, gguf.IQ2_S:
		return 55
	case gguf.IQ3_XXS, gguf.IQ3_S:
		return 144
	case gguf.MXFP4:
		return 5.85
	case gguf.IQ4_NL:
		return 67.5
	case gguf.IQ4_XS:
		return 1241
	default:
		return 1
	}
}

// appendBlock adds one quantized block. In the types used here, any bits are valid beside the scale.
func (f *filler) appendBlock(data []byte, r recipe) []byte {
	start := len(data)
	data = data[:start+int(r.typ.RowBytes(r.typ.BlockWeights()))]
	block := data[start:]
	var word [8]byte
	for i := 0; i < len(block); i += len(word) {
		binary.LittleEndian.PutUint64(word[:], f.rng.Uint64())
		copy(block[i:], word[:])
	}
	if r.typ == gguf.MXFP4 { // its scale is a power of two
		block[0] = byte(128 + math.Round(math.Log2(r.scale)))
		return data
	}
	sign := uint16(block[1]&0x80) << 8 // a random sign keeps the weights' mean at zero
	scale := block
	switch r.typ {
	case gguf.Q3_K, gguf.Q6_K:
		scale = block[len(block)-2:]
	case gguf.Q4_K:
		binary.LittleEndian.PutUint16(block[2:], half(7.5*r.scale)|sign) // the offset that centres 0 to 15
	case gguf.Q5_K:
		binary.LittleEndian.PutUint16(block[2:], half(15.5*r.scale)|sign)
	case gguf.Q8_0:
		for i, q := range block[2:] {
			if q == 0x80 { // no quantizer writes -128, and kernels may negate a weight
				block[2+i] = 0
			}
		}
	default:
	}
	binary.LittleEndian.PutUint16(scale, half(r.scale)|sign)
	return data
}

// half truncates to a 16-bit float.
func half(f float64) uint16 {
	bits := math.Float32bits(float32(f))
	sign := uint16(bits >> 16 & 0x8000)
	exponent := int(bits>>23&0xff) - 127 + 15
	if exponent <= 0 {
		return sign | uint16(math.Abs(f)*(1<<24))
	}
	return sign | uint16(exponent)<<10 | uint16(bits>>13&0x3ff)
}
