package graph

import (
	"slices"

	"shale/engine/ggml"
)

// Hoist moves the nodes that follow each chain but do not depend on it, such as the shared expert, in front of it.
// There they fill the card's wait for the CPU. It must run before the graph has memory, which is laid out by order.
// The chains' positions are wrong afterwards.
func (r Reader) Hoist(nodes []*ggml.Tensor, chains []Chain) {
	late := map[*ggml.Tensor]bool{}
	var stay []*ggml.Tensor
	for i, c := range chains {
		end := len(nodes)
		if i+1 < len(chains) {
			end = chains[i+1].First
		}
		clear(late)
		stay = stay[:0]
		at := c.First
		for _, n := range nodes[c.First:end] {
			if r.independent(n, late) {
				nodes[at] = n
				at++
				continue
			}
			late[n] = true
			stay = append(stay, n)
		}
		copy(nodes[at:], stay)
	}
}

// independent reports whether a node reads only weights and earlier results, and writes only its own. A node that
// touches the KV cache or the recurrent state has an order that the graph's edges do not show.
func (r Reader) independent(n *ggml.Tensor, late map[*ggml.Tensor]bool) bool {
	if n.IsView() && n.Op != r.Ops.View && n.Op != r.Ops.Reshape {
		return false
	}
	fed := false
	for _, src := range n.Src {
		switch {
		case src == nil:
		case late[src] || r.Hosted(src):
			return false
		case src.Owner().Op != 0:
			fed = true
		case !isWeights(src.Owner()):
			return false
		}
	}
	return fed
}

// OverlapStart returns where the nodes begin that precede a chain but have no part in its ids or its input, and so
// can run while the tier answers the router. The nodes that make the routes' weights from the ids do have a part,
// since backends fuse them with the sorting.
func OverlapStart(nodes []*ggml.Tensor, c Chain) int {
	start := c.First
	for start > 0 && nodes[start-1] != c.IDs {
		start--
	}
	if start == 0 {
		return c.First // the ids come from another device
	}
	routing := []*ggml.Tensor{c.IDs}
	isRouting := func(src *ggml.Tensor) bool { return slices.Contains(routing, src) }
	for i := start; i < c.First; i++ {
		if slices.ContainsFunc(nodes[i].Src[:], isRouting) {
			routing = append(routing, nodes[i])
			start = i + 1
		} else if nodes[i] == c.Input.Owner() {
			start = i + 1
		}
	}
	return start
}
