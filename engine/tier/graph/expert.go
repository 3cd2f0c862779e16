package graph

import (
	"math"
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Matrix is some rows of each expert of a tensor: all of them, or one half of a fused tensor.
type Matrix struct {
	Weights        *ggml.Tensor
	FirstRow, Rows int64
}

// Projection is an expert's gate or up: Scale * (Matrix * x) + Bias.
type Projection struct {
	Matrix
	// Scale has a value for each expert, and Bias one for each row of each expert's Weights. They are copies in host
	// memory, and either may be nil.
	Scale, Bias *ggml.Tensor
}

// Step is an element-wise operation.
type Step struct {
	Op     ggml.Op
	Params [16]int32
	// Operands index the values of an expert: first its projections, and from FirstStep on the results of its steps.
	Operands []int
}

// Float returns a parameter that is a number.
func (s Step) Float(i int) float32 { return math.Float32frombits(uint32(s.Params[i])) }

const (
	// FirstStep is the operand that names the result of an expert's first step.
	FirstStep = MostProducts - 1
	// MostSteps bounds an activation. The longest of llama.cpp's has nine.
	MostSteps = 16
)

// Expert is the arithmetic of a chain, in a form that the CPU can compute: Down * Activation(Projections). A scale or
// a bias after Down is no part of it, since the card applies that to the CPU's rows as to its own.
type Expert struct {
	Projections []Projection // gate and up, or up alone
	Activation  []Step       // the last gives Down's input
	Down        Matrix
}

// Expert describes a chain for the CPU, or returns nil if it has another form. Only the card can then compute it.
// The copies of its scales and biases are in heap.
func (r Reader) Expert(c Chain, heap *ggml.Heap) *Expert {
	down := c.Down()
	reader := expertReader{Reader: r, chain: c, operands: map[*ggml.Tensor]int{}}
	if !c.SharesInput() || !reader.read(down.Src[1]) || len(reader.expert.Activation) == 0 {
		return nil
	}
	e := &reader.expert
	e.Down = Matrix{Weights: down.Src[0], Rows: down.Shape[0]}
	for i := range e.Projections {
		p := &e.Projections[i]
		if p.Scale != nil {
			p.Scale = heap.Download(p.Scale)
		}
		if p.Bias != nil {
			p.Bias = heap.Download(p.Bias)
		}
	}
	return e
}

// expertReader collects the nodes between a chain's products.
type expertReader struct {
	Reader
	chain    Chain
	expert   Expert
	operands map[*ggml.Tensor]int // of the nodes so far
}

// read adds a node and all that it is made from. It reports whether they are all projections and steps.
func (r *expertReader) read(n *ggml.Tensor) bool {
	if _, done := r.operands[n]; done {
		return true
	}
	e := &r.expert
	if n.Type != gguf.F32 || n.Shape != r.chain.Down().Src[1].Shape {
		return false
	}
	if p, ok := r.projection(n); ok {
		r.operands[n] = len(e.Projections)
		e.Projections = append(e.Projections, p)
		return len(e.Projections) <= FirstStep
	}
	step := Step{Op: n.Op, Params: n.Params}
	for _, src := range n.Src[:r.arity(n.Op)] {
		if src == nil || !r.read(src) {
			return false
		}
		step.Operands = append(step.Operands, r.operands[src])
	}
	r.operands[n] = FirstStep + len(e.Activation)
	e.Activation = append(e.Activation, step)
	return len(step.Operands) > 0 && len(e.Activation) <= MostSteps
}

// arity is the number of an element-wise operation's operands, and 0 for any other.
func (r Reader) arity(op ggml.Op) int {
	switch ops := r.Ops; {
	case slices.Contains([]ggml.Op{ops.Unary, ops.Square, ops.Root, ops.Scale, ops.Clamp}, op):
		return 1
	case slices.Contains([]ggml.Op{ops.GLU, ops.Mul, ops.Add}, op):
		return 2
	}
	return 0
}

// projection recognises a product with the chain's input, and what llama.cpp puts behind it in this order: a scale,
// a bias, and the view of one half.
func (r *expertReader) projection(n *ggml.Tensor) (p Projection, ok bool) {
	p.Rows = n.Shape[0]
	if n.Op == r.Ops.View && n.Stride[1] == n.Src[0].Stride[1] && !n.Src[0].IsView() {
		p.FirstRow = n.ViewOffset() / 4
		n = n.Src[0]
	}
	if n.Op == r.Ops.AddID && n.Src[2] == r.chain.IDs && isTable(n.Src[1]) {
		p.Bias = n.Src[1]
		n = n.Src[0]
	}
	if n.Op == r.Ops.Mul && r.scale(n.Src[1]) != nil {
		p.Scale = r.scale(n.Src[1])
		n = n.Src[0]
	}
	p.Weights = n.Src[0]
	return p, n.Op == r.Ops.MulMatID && n.Src[1] == r.chain.Input && n.Src[2] == r.chain.IDs && r.Hosted(p.Weights)
}

// scale returns the table from which a node picks a number for each route, or nil if it does anything else.
func (r *expertReader) scale(n *ggml.Tensor) *ggml.Tensor {
	if n.Op != r.Ops.GetRows || n.Src[1] != r.chain.IDs || n.Shape[0] != 1 {
		return nil
	}
	table := n.Src[0]
	for table.Op == r.Ops.Repeat || table.Op == r.Ops.Reshape {
		table = table.Src[0]
	}
	if !isTable(table) || table.Bytes() != 4*r.chain.Down().Src[0].Shape[2] {
		return nil
	}
	return table
}
