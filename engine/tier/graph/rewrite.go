package graph

import (
	"slices"

	"shale/engine/ggml"
)

// Rewriter gives the nodes of decode passes their cheapest forms. It works on graphs that have their memory, and its
// own nodes keep their addresses, because CUDA replays a recorded graph only while every node stays as it is.
type Rewriter struct {
	Reader
	Forms Forms

	heap    *ggml.Heap
	results ggml.Buffer // of merged products
	taken   int64       // bytes of results
	merged  map[mergeKey]*mergedProduct
	shaped  map[shapeKey]*Product
}

// NewRewriter keeps its nodes in heap, and the results of merged products in results. The caller owns both.
func NewRewriter(r Reader, heap *ggml.Heap, results ggml.Buffer) *Rewriter {
	return &Rewriter{Reader: r, heap: heap, results: results, merged: map[mergeKey]*mergedProduct{}, shaped: map[shapeKey]*Product{}}
}

// Rewritten is a graph in its cheapest form.
type Rewritten struct {
	// Nodes are in the places of the graph's own. One that need not run is nil.
	Nodes  []*ggml.Tensor
	Merged int // how many launches the merging of matrices saves

	moves []move
}

// move is a tensor whose memory is elsewhere while the rewritten graph is launched.
type move struct {
	tensor *ggml.Tensor
	other  ggml.Location
}

// Swap must come before the nodes are launched, and again afterwards: llama.cpp may lay out the same tensors anew.
func (r Rewritten) Swap() {
	for i := range r.moves {
		m := &r.moves[i]
		here := m.tensor.Location()
		m.tensor.MoveTo(m.other)
		m.other = here
	}
}

// Rewrite returns the form of a pass of that many tokens. It changes nothing in g.
func (r *Rewriter) Rewrite(g *ggml.Graph, tokens int) Rewritten {
	out := Rewritten{Nodes: slices.Clone(g.Nodes())}
	if tokens == 1 {
		r.merge(g, &out)
	}
	r.dropSnapshots(out.Nodes, tokens)
	r.reshape(&out)
	return out
}

// isDense reports whether a node is a product of a matrix of the model with rows that have no gaps.
func (r Reader) isDense(n *ggml.Tensor) bool {
	if n == nil || n.Op != r.Ops.MulMat || !n.Computes() || !isWeights(n.Src[0]) {
		return false
	}
	return n.Src[1].Gapless() && n.Shape[2] == 1 && n.Shape[3] == 1 && !r.Hosted(n.Src[0])
}
