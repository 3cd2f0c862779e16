package gemm

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Outruns reports whether this package is faster than a CPU's own backend. With both of these features, ggml's products
// use registers twice as wide.
func Outruns(cpu ggml.Device) bool { return !cpu.Has("LLAMAFILE") || !cpu.Has("AVX512") }

// Products is a ggml.Substitute for the products of weights with many rows.
type Products struct {
	Team      *Team
	MulMat    ggml.Op
	LeastRows int64 // with fewer, widening the weights costs more than it gains
}

// Takes reports whether a node in RAM is such a product.
func (p *Products) Takes(node *ggml.Tensor) bool {
	if node.Op != p.MulMat || !node.Computes() {
		return false
	}
	w, x := node.Src[0], node.Src[1]
	isMatrix := w.Op == 0 && w.Gapless() && w.Shape[2]*w.Shape[3] == 1
	hasRows := x.Type == gguf.F32 && x.Gapless() && x.Shape[1] >= p.LeastRows
	return isMatrix && hasRows && Takes(w.Type, int(w.Shape[0]), int(w.Shape[1]))
}

// Compute writes the product.
func (p *Products) Compute(node *ggml.Tensor) {
	w, x := node.Src[0], node.Src[1]
	p.Team.Multiply(ggml.View[float32](node.Host()), ggml.View[float32](x.Host()), Matrix{Type: w.Type, Columns: int(w.Shape[0]), Data: w.Host()})
}
