package gemm

import (
	"golang.org/x/sys/cpu"

	"shale/engine/gguf"
)

// Every CPU with these two also has F16C.
func supported() bool { return cpu.X86.HasAVX2 && cpu.X86.HasFMA }

// accumulate adds to sums[row][lane] the products weights[row][k] * panel[k][lane], for a multiple of 4 of k.
//
//go:noescape
func accumulate(sums *[group * lanes]float32, weights *[group * depth]float32, panel []float32)

// transpose sets to[column][row] to from[row][column]. Both counts are multiples of 8.
func transpose(to []float32, toStride int, from []float32, fromStride, rows, columns int) {
	_, _ = to[(columns-1)*toStride+rows-1], from[(rows-1)*fromStride+columns-1] // the assembly checks no bounds
	for row := 0; row < rows; row += 8 {
		transpose8(&to[row], 4*toStride, &from[row*fromStride], 4*fromStride, columns/8)
	}
}

//go:noescape
func transpose8(to *float32, toBytes int, from *float32, fromBytes, blocks int)

// widen converts a multiple of 8 of weights.
func widen(to []float32, from []byte, t gguf.Type) {
	switch t {
	case gguf.BF16:
		widenBF16(to, &from[0])
	case gguf.F16:
		widenF16(to, &from[0])
	default:
		copyF32(to, &from[0])
	}
}

//go:noescape
func widenBF16(to []float32, from *byte)

//go:noescape
func widenF16(to []float32, from *byte)

//go:noescape
func copyF32(to []float32, from *byte)
