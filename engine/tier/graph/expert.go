package graph

import "shale/engine/ggml"

// Matrix is some rows of each expert of a tensor: all of them, or one half of a fused tensor.
type Matrix struct {
	Weights        *ggml.Tensor
	FirstRow, Rows int64
}

// Expert is the arithmetic of a chain, in a form that the CPU can compute: down(GLU(gate(x), up(x))).
type Expert struct {
	Gate, Up, Down Matrix
	GLU            [16]int32 // the activation's parameters
}

// Expert describes a chain for the CPU, or returns nil if it has another form. Only the card can then compute it.
func (r Reader) Expert(c Chain) *Expert {
	down := c.Down()
	glu := down.Src[1]
	if !c.SharesInput() || glu.Op != r.Ops.GLU || glu.Src[1] == nil {
		return nil
	}
	gate, gateFound := r.matrix(glu.Src[0], c)
	up, upFound := r.matrix(glu.Src[1], c)
	if !gateFound || !upFound {
		return nil
	}
	return &Expert{Gate: gate, Up: up, Down: Matrix{Weights: down.Src[0], Rows: down.Shape[0]}, GLU: glu.Params}
}

// matrix finds the weights of which a node is the product with the chain's input.
func (r Reader) matrix(n *ggml.Tensor, c Chain) (Matrix, bool) {
	m := Matrix{Rows: n.Shape[0]}
	if n.Op == r.Ops.View {
		m.FirstRow = n.ViewOffset() / 4
		n = n.Src[0]
	}
	m.Weights = n.Src[0]
	return m, n.Op == r.Ops.MulMatID && n.Src[1] == c.Input && r.Hosted(m.Weights)
}
