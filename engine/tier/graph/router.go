package graph

import (
	"math"
	"slices"
	"strings"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Router is how a layer chooses its experts. The tier applies it to the input of the layer before, as a guess.
type Router struct {
	Weights *ggml.Tensor // on the card

	logitBias     []float32       // gpt-oss's
	gating        func([]float32) // turns logits into scores, in place; nil leaves them
	selectionBias []float32       // DeepSeek V3's, and its followers'
	groups        int             // 0, or how many groups the experts form
	usedGroups    int             // of which only the best so many are chosen from
	groupScores   []float32
}

// routerPath returns the nodes that lead from a chain's router's product to its ids, or nil if there is no such product.
func (r Reader) routerPath(c Chain) []*ggml.Tensor {
	const farthest = 12
	var path []*ggml.Tensor
	for n := c.IDs; n != nil && len(path) < farthest; n = n.Src[0] {
		path = append(path, n)
		if n.Op == r.Ops.MulMat && strings.HasSuffix(n.Src[0].Name(), ".ffn_gate_inp.weight") {
			slices.Reverse(path)
			return path
		}
	}
	return nil
}

// Router returns nil if the chain's ids come from no router, as where they are a hash of the token. The copies of its
// biases are in heap.
func (r Reader) Router(c Chain, heap *ggml.Heap) *Router {
	path := r.routerPath(c)
	if path == nil {
		return nil
	}
	router := &Router{Weights: path[0].Src[0]}
	for i, n := range path {
		switch {
		case n.Op == r.Ops.Add && isTable(n.Src[1]) && n.Src[1].Bytes() == 4*router.Weights.Shape[1]:
			bias := ggml.View[float32](heap.Download(n.Src[1]).Host())
			if i == 1 {
				router.logitBias = bias
			} else if router.gating != nil {
				router.selectionBias = bias
			}
		case n.Op == r.Ops.SoftMax:
			router.gating = softMax
		case n.Op == r.Ops.Unary && n.Params[0] == r.Ops.Sigmoid:
			router.gating = sigmoid
		case n.Op == r.Ops.Root && n.Src[0].Op == r.Ops.Unary && n.Src[0].Params[0] == r.Ops.Softplus:
			router.gating = rootOfSoftplus
		case n.Op == r.Ops.SetRows && n.Shape[0]*n.Shape[1] == router.Weights.Shape[1]: // the best groups, over -Inf
			router.groups = int(n.Shape[1])
			router.usedGroups = int(n.Src[0].Shape[1])
		}
	}
	return router
}

// GuessInput returns what the next layer's router is applied to, a row for each token, or nil. That is the input of
// this layer's router, which in Gemma 4 and Nemotron is not the experts'.
func (r Reader) GuessInput(c Chain) *ggml.Tensor {
	var x *ggml.Tensor
	if path := r.routerPath(c); path != nil {
		x = path[0].Src[1]
	} else if c.Input.Op == r.Ops.Reshape {
		x = c.Input.Src[0]
	}
	if x == nil || x.Type != gguf.F32 || !x.Gapless() || x.Shape != [4]int64{x.Shape[0], int64(c.Tokens()), 1, 1} {
		return nil
	}
	return x
}

// KeepGuessInput has the GuessInput keep its memory until the guess has been made. It must run before the graph has
// memory. ggml frees a tensor after the last node that has it as a source, and no operation reads its last source.
func (r Reader) KeepGuessInput(c Chain) {
	if x := r.GuessInput(c); x != nil && x.Owner() != c.Input.Owner() {
		sources := &c.Down().Src
		sources[len(sources)-1] = x
	}
}

// Takes reports whether the router can be applied to x. Either may be nil.
func (r *Router) Takes(x *ggml.Tensor) bool {
	return r != nil && x != nil && x.Shape[0] == r.Weights.Shape[0]
}

// Score turns the products with Weights, a row for each token, into values whose order is that of the router's choice.
func (r *Router) Score(logits []float32) {
	for row := range slices.Chunk(logits, int(r.Weights.Shape[1])) {
		addTo(row, r.logitBias)
		if r.gating == nil || r.selectionBias == nil && r.groups == 0 {
			continue // gating keeps the order
		}
		r.gating(row)
		addTo(row, r.selectionBias)
		if r.groups > 0 {
			r.maskGroups(row)
		}
	}
}

// maskGroups rules out the experts of all but the best groups. A group is as good as its best two experts.
func (r *Router) maskGroups(scores []float32) {
	size, lowest := len(scores)/r.groups, float32(math.Inf(-1))
	r.groupScores = r.groupScores[:0]
	for group := range slices.Chunk(scores, size) {
		best, second := lowest, lowest
		for _, score := range group {
			second = max(second, min(best, score))
			best = max(best, score)
		}
		r.groupScores = append(r.groupScores, best+second)
	}
	for i, own := range r.groupScores {
		better := 0
		for _, other := range r.groupScores {
			if other > own {
				better++
			}
		}
		for j := 0; better >= r.usedGroups && j < size; j++ {
			scores[i*size+j] = lowest
		}
	}
}

func addTo(values, bias []float32) {
	for i, b := range bias {
		values[i] += b
	}
}

func sigmoid(values []float32) {
	for i, v := range values {
		values[i] = float32(1 / (1 + math.Exp(-float64(v))))
	}
}

func rootOfSoftplus(values []float32) {
	for i, v := range values {
		values[i] = float32(math.Sqrt(math.Log1p(math.Exp(float64(v)))))
	}
}

func softMax(values []float32) {
	highest := slices.Max(values)
	var sum float32
	for i, v := range values {
		values[i] = float32(math.Exp(float64(v - highest)))
		sum += values[i]
	}
	for i := range values {
		values[i] /= sum
	}
}
