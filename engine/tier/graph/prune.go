package graph

import (
	"cmp"
	"slices"

	"shale/engine/ggml"
)

// StateOnly returns the nodes that lead to a write of the KV cache. That is all that a draft head's pass has to do
// when it guesses nothing.
func (r Reader) StateOnly(nodes []*ggml.Tensor) []*ggml.Tensor {
	needed := map[*ggml.Tensor]bool{}
	var kept []*ggml.Tensor
	for _, n := range slices.Backward(nodes) {
		if !needed[n] && !writesState(n, r.Ops) {
			continue
		}
		kept = append(kept, n)
		for _, src := range n.Src {
			needed[src] = true
		}
	}
	slices.Reverse(kept)
	return kept
}

// dropSnapshots sets to nil the copies that make snapshots which a pass of that many tokens cannot go back to.
// llama.cpp copies a convolution's state once for each snapshot, into ever later rows, however short the pass is.
func (r Reader) dropSnapshots(nodes []*ggml.Tensor, tokens int) {
	type states struct{ from, to *ggml.Tensor }
	copies := map[states][]int{}
	for i, n := range nodes {
		if n != nil && n.Op == r.Ops.Copy && n.Computes() && writesState(n, r.Ops) {
			key := states{n.Src[0].Owner(), n.Owner()}
			copies[key] = append(copies[key], i)
		}
	}
	for key, positions := range copies {
		if key.from.Op != r.Ops.Concat || len(positions) != r.Snapshots+1 {
			continue
		}
		slices.SortFunc(positions, func(a, b int) int { return cmp.Compare(nodes[a].ViewOffset(), nodes[b].ViewOffset()) })
		for _, i := range positions[min(tokens, len(positions)):] {
			nodes[i] = nil
		}
	}
}
