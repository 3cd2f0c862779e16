//go:build !amd64

package gemm

import "shale/engine/gguf"

// Other CPUs leave all products to ggml, so nothing calls the functions after this one.
func supported() bool { return false }

func accumulate(*[group * lanes]float32, *[group * depth]float32, []float32) {
	panic("gemm: no kernel")
}

func transpose([]float32, int, []float32, int, int, int) { panic("gemm: no kernel") }

func widen([]float32, []byte, gguf.Type) { panic("gemm: no kernel") }
