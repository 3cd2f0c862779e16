// Package graph reads and rearranges llama.cpp's graphs for the expert tier: where the routed experts are, what can run
// while the tier answers a router, and which nodes have a cheaper form.
package graph

import (
	"fmt"
	"slices"
	"strings"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Reader knows how to read one model's graphs.
type Reader struct {
	Ops    ggml.Ops
	Hosted func(*ggml.Tensor) bool // whether weights lie in host memory, where the card cannot read them
	// Snapshots is how many earlier copies of its recurrent state the context keeps.
	Snapshots int
}

// Chain is a layer's routed experts: products that all take the same ids, with any nodes between them. Those nodes,
// such as biases and activations, stay on the card and keep the real ids. No backend mistakes slots for those: CUDA and
// Vulkan fuse a product with a bias or a scale by expert only if both have the same tensor of ids.
type Chain struct {
	First, Last int            // the positions of its first product and of the last, the down product
	Products    []*ggml.Tensor // in order
	Input, IDs  *ggml.Tensor
}

// Down is the last product.
func (c Chain) Down() *ggml.Tensor { return c.Products[len(c.Products)-1] }

// Tokens is the number of tokens that the chain serves.
func (c Chain) Tokens() int { return int(c.IDs.Shape[1]) }

// SharesInput reports whether each token gives all its experts one row of floats, and the rows have no gaps.
func (c Chain) SharesInput() bool {
	x := c.Input
	return x.Type == gguf.F32 && x.Shape[1] == 1 && x.Stride[2] == 4*x.Shape[0] && x.Shape[0] == c.Down().Shape[0]
}

// MostProducts is the length of the longest chain: gate, up and down.
const MostProducts = 3

// Chains finds the chains among some nodes. It fails if they use hosted weights in any other way, since the card would
// then read an address that is not its own.
func (r Reader) Chains(nodes []*ggml.Tensor) ([]Chain, error) {
	var chains []Chain
	for i, n := range nodes {
		if !slices.ContainsFunc(n.Src[:], r.Hosted) {
			continue
		}
		if n.Op != r.Ops.MulMatID {
			return nil, fmt.Errorf("%s is no expert product", n.Name())
		}
		if len(chains) == 0 || chains[len(chains)-1].IDs != n.Src[2] {
			chains = append(chains, Chain{First: i, Input: n.Src[1], IDs: n.Src[2]})
		}
		c := &chains[len(chains)-1]
		c.Products = append(c.Products, n)
		c.Last = i
	}
	for _, c := range chains {
		if len(c.Products) > MostProducts || c.Down().Src[1] == c.Input {
			return nil, fmt.Errorf("the experts of %s are not made of one or two products and a down product", c.Down().Src[0].Name())
		}
	}
	return chains, nil
}

// isWeights reports whether a tensor is one of the model's.
func isWeights(t *ggml.Tensor) bool { return t.Op == 0 && strings.HasSuffix(t.Name(), ".weight") }

// isTable reports whether a tensor is a bias or a scale of the model's, in floats.
func isTable(t *ggml.Tensor) bool {
	named := strings.HasSuffix(t.Name(), ".bias") || strings.HasSuffix(t.Name(), ".scale")
	return named && t.Op == 0 && t.Type == gguf.F32 && t.Gapless() && t.Shape[2] == 1
}

// writesState reports whether a node writes to the KV cache or the recurrent state.
func writesState(n *ggml.Tensor, ops ggml.Ops) bool {
	return (n.Op == ops.SetRows || n.Op == ops.Copy) && n.Owner().Op == 0 && strings.HasPrefix(n.Owner().Name(), "cache_")
}
