package graph

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Forms says which products of BF16 matrices are handed to CUDA in another shape, so that it picks another kernel.
// Whether that pays depends on the card, so the tier measures it.
type Forms struct {
	// BatchedTokens is the longest pass in which a thin matrix takes its tokens as a batch of single ones. CUDA's kernel
	// for several tokens gives each block 32 rows, and so keeps only a few of the card's processors busy.
	BatchedTokens int `json:"batched_tokens"`
	// Doubled has a tall matrix take a single token twice. CUDA's kernel for one token starts a block for each row,
	// which is most of the work where the rows are short.
	Doubled bool `json:"doubled"`
}

const (
	// MostBatchedTokens is where CUDA's kernels for few tokens end.
	MostBatchedTokens = 8
	thinRows          = 512
	tallRows          = 4096
	shortRow          = 512
)

// Thin reports whether a matrix is one that Forms.BatchedTokens is about.
func Thin(weights *ggml.Tensor) bool {
	return weights.Type == gguf.BF16 && weights.Shape[1] <= thinRows && weights.Shape[0]%2 == 0
}

// Tall reports whether a matrix is one that Forms.Doubled is about. Its sizes are those that CUDA's own kernels take:
// cuBLAS, which gets the others, would refuse a stride of 0.
func Tall(weights *ggml.Tensor) bool {
	columns, rows := weights.Shape[0], weights.Shape[1]
	return weights.Type == gguf.BF16 && rows >= tallRows && columns <= shortRow && rows%64 == 0 && columns%64 == 0
}

// Product is a node of our own, with a view of its input.
type Product struct {
	Node, input *ggml.Tensor
}

type shapeKey struct {
	weights *ggml.Tensor
	tokens  int64
}

// NewProduct returns a product that does nothing yet.
func NewProduct(heap *ggml.Heap) *Product { return &Product{Node: heap.Tensor(), input: heap.Tensor()} }

// Set makes the node the product of weights and the rows of x, in the form that f chooses. It writes to result's memory.
func (p *Product) Set(ops ggml.Ops, f Forms, weights, x, result *ggml.Tensor) *ggml.Tensor {
	rows, batch := x.Shape[1], int64(1)
	doubled := f.doubles(weights, rows)
	if f.batches(weights, rows) {
		rows, batch = 1, rows
	}
	p.input.Define(gguf.F32, weights.Shape[0], rows, batch).Alias(x, 0)
	p.Node.Define(gguf.F32, weights.Shape[1], rows, batch).Alias(result, 0).Compute(ops.MulMat, weights, p.input)
	p.Node.Params = result.Params
	if doubled { // both rows are the same memory, and get the same values
		for _, t := range []*ggml.Tensor{p.input, p.Node} {
			t.Shape[1] = 2
			t.Stride[1] = 0
		}
	}
	return p.Node
}

func (f Forms) batches(weights *ggml.Tensor, tokens int64) bool {
	return tokens > 1 && tokens <= int64(f.BatchedTokens) && Thin(weights)
}

func (f Forms) doubles(weights *ggml.Tensor, tokens int64) bool {
	return f.Doubled && tokens == 1 && Tall(weights)
}

// reshape replaces the products that have a better form.
func (r *Rewriter) reshape(out *Rewritten) {
	out.Swap() // so that a product of a merged one's result reads it where it is
	defer out.Swap()
	done := map[shapeKey]bool{}
	for i, n := range out.Nodes {
		if !r.isDense(n) || n.Src[1].Type != gguf.F32 {
			continue
		}
		key := shapeKey{n.Src[0], n.Shape[1]}
		if !r.Forms.batches(key.weights, key.tokens) && !r.Forms.doubles(key.weights, key.tokens) {
			continue
		}
		if done[key] { // the graph uses these weights twice, and they have one node
			continue
		}
		done[key] = true
		if r.shaped[key] == nil {
			r.shaped[key] = NewProduct(r.heap)
		}
		out.Nodes[i] = r.shaped[key].Set(r.Ops, r.Forms, key.weights, n.Src[1], n)
	}
}

// DenseMatrices returns the matrices of the model that the nodes multiply by.
func (r Reader) DenseMatrices(nodes []*ggml.Tensor) (matrices []*ggml.Tensor) {
	for _, n := range nodes {
		if n.Op == r.Ops.MulMat && isWeights(n.Src[0]) && !r.Hosted(n.Src[0]) {
			matrices = append(matrices, n.Src[0])
		}
	}
	return matrices
}
