package graph

import (
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// resultAlignment suits every backend's bindings of a buffer.
const resultAlignment = 64

// mergedProduct is one product in the place of several.
type mergedProduct struct {
	weights, node *ggml.Tensor
	offset        int64 // of its result
}

type mergeKey struct {
	first *ggml.Tensor // of its matrices
	rows  int64
}

// merge joins the products that read the same token and whose matrices lie back to back on the card, as llama.cpp
// loads a layer's: attn_qkv and attn_gate, a hyper-connection's down and inject, ssm_beta and ssm_alpha. The weights
// stay where they are. Each product's result becomes a stretch of the merged one's.
func (r *Rewriter) merge(g *ggml.Graph, out *Rewritten) {
	nodes := g.Nodes()
	uses := r.usesOfProducts(g)
	var inputs []*ggml.Tensor
	byInput := map[*ggml.Tensor][]int{}
	for i, n := range nodes {
		if u := uses[n]; u == nil || !u.movable {
			continue
		}
		x := n.Src[1]
		if byInput[x] == nil {
			inputs = append(inputs, x)
		}
		byInput[x] = append(byInput[x], i)
	}
	for _, x := range inputs {
		for _, run := range backToBack(nodes, byInput[x]) {
			r.join(nodes, run, uses, out)
		}
	}
}

// productUse is how a graph uses a product's result.
type productUse struct {
	aliases []*ggml.Tensor // the product, and the views of it
	readers int
	movable bool
}

// usesOfProducts finds the dense products of one token whose result can move: only this graph reads it. A gated
// activation's products stay too, since CUDA computes the three in one launch.
func (r *Rewriter) usesOfProducts(g *ggml.Graph) map[*ggml.Tensor]*productUse {
	uses := map[*ggml.Tensor]*productUse{}
	for _, n := range g.Nodes() {
		if r.isDense(n) && n.Shape[1] == 1 {
			uses[n] = &productUse{movable: true}
		}
		if u := uses[n.Owner()]; u != nil {
			u.aliases = append(u.aliases, n)
			u.movable = u.movable && !n.IsOutput()
		}
		for _, src := range n.Src {
			if src == nil {
				continue
			}
			if u := uses[src.Owner()]; u != nil {
				u.readers++
				u.movable = u.movable && n.Op != r.Ops.GLU && n.Op != r.Ops.MulMatID
			}
		}
	}
	for _, u := range uses {
		readers := 0
		for _, alias := range u.aliases {
			readers += g.Uses(alias)
		}
		u.movable = u.movable && readers == u.readers
	}
	return uses
}

// backToBack sorts the positions of products into runs of two or more whose matrices follow each other.
func backToBack(nodes []*ggml.Tensor, positions []int) (runs [][]int) {
	follows := func(next, before int) bool {
		a, b := nodes[before], nodes[next]
		return b.Src[0].Follows(a.Src[0]) && b.Src[0].Type == a.Src[0].Type && b.Params == a.Params && a.Bytes()%resultAlignment == 0
	}
	for _, first := range positions {
		if slices.ContainsFunc(positions, func(before int) bool { return follows(first, before) }) {
			continue
		}
		run := []int{first}
		for {
			last := run[len(run)-1]
			i := slices.IndexFunc(positions, func(next int) bool { return follows(next, last) })
			if i < 0 {
				break
			}
			run = append(run, positions[i])
		}
		if len(run) > 1 {
			runs = append(runs, run)
		}
	}
	return runs
}

// join puts the merged product where the earliest of a run stood.
func (r *Rewriter) join(nodes []*ggml.Tensor, run []int, uses map[*ggml.Tensor]*productUse, out *Rewritten) {
	first := nodes[run[0]]
	key := mergeKey{first: first.Src[0]}
	for _, i := range run {
		key.rows += nodes[i].Shape[0]
	}
	m := r.mergedProduct(key)
	if m == nil {
		return
	}
	m.node.Define(gguf.F32, key.rows, 1, 1).Place(r.results, m.offset).Compute(r.Ops.MulMat, m.weights, first.Src[1])
	m.node.Params = first.Params
	result := m.node.Location()
	for _, i := range run {
		for _, alias := range uses[nodes[i]].aliases {
			out.moves = append(out.moves, move{alias, result.Plus(alias.ViewOffset())})
		}
		result = result.Plus(nodes[i].Bytes())
		out.Nodes[i] = nil
	}
	out.Nodes[slices.Min(run)] = m.node
	out.Merged += len(run) - 1
}

// mergedProduct returns nil if there is no room for another result.
func (r *Rewriter) mergedProduct(key mergeKey) *mergedProduct {
	if m := r.merged[key]; m != nil {
		return m
	}
	const alignment = 256
	bytes := (4*key.rows + alignment - 1) / alignment * alignment
	if r.taken+bytes > r.results.Size() {
		return nil
	}
	weights := r.heap.Tensor().Define(key.first.Type, key.first.Shape[0], key.rows, 1).Alias(key.first, 0)
	r.merged[key] = &mergedProduct{weights: weights, node: r.heap.Tensor(), offset: r.taken}
	r.taken += bytes
	return r.merged[key]
}
