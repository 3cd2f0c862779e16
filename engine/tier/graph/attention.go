package graph

import (
	"fmt"
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Attentions finds the nodes that attend to keys and values for which streamed is true. It fails if those are used in
// any other way than by writing a row for each token and by attending to their first rows, since the card would then
// read an address that is not its own.
func (r Reader) Attentions(nodes []*ggml.Tensor, streamed func(*ggml.Tensor) bool) ([]*ggml.Tensor, error) {
	var attentions []*ggml.Tensor
	for _, n := range nodes {
		switch {
		case !slices.ContainsFunc(n.Src[:], streamed):
		case n.Op == r.Ops.View || n.Op == r.Ops.Permute:
		case n.Op == r.Ops.SetRows && n.Src[1].Type == gguf.I64 && n.Src[0].Shape[0] == n.Owner().Shape[0]:
		case n.Op == r.Ops.Attend && streamed(n.Src[1]) && streamed(n.Src[2]) && attendsPlainly(n):
			attentions = append(attentions, n)
		default:
			return nil, fmt.Errorf("%s uses the KV in a way that cannot be streamed", n.Name())
		}
	}
	return attentions, nil
}

// attendsPlainly reports whether keys and values are the first rows of a matrix each, under one mask for all heads.
func attendsPlainly(n *ggml.Tensor) bool {
	keys, values, mask := n.Src[1], n.Src[2], n.Src[3]
	firstRows := func(t *ggml.Tensor) bool {
		return t.ViewOffset() == 0 && t.Stride[1] == t.Owner().Stride[1] && t.Shape[3] == 1 && t.Owner().Shape[2] == 1
	}
	oneMask := mask != nil && mask.Type == gguf.F16 && mask.Gapless() && mask.Shape[0]%4 == 0 && mask.Shape[2]*mask.Shape[3] == 1
	return oneMask && firstRows(keys) && firstRows(values) && keys.Owner() != values.Owner()
}
