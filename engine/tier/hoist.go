package tier

import (
	"slices"
	"strings"

	"shale/engine/ggml"
)

// hoist moves the nodes that follow each chain but do not depend on it, such as the shared expert, in front of it.
// There they fill the card's wait for the CPU. It must run before the graph has memory, which is laid out by order.
func (t *Tier) hoist(nodes []*ggml.Tensor, chains []chain) {
	late := map[*ggml.Tensor]bool{}
	var stay []*ggml.Tensor
	for i, c := range chains {
		end := len(nodes)
		if i+1 < len(chains) {
			end = chains[i+1].first
		}
		clear(late)
		stay = stay[:0]
		at := c.first
		for _, n := range nodes[c.first:end] {
			if t.independent(n, late) {
				nodes[at] = n
				at++
			} else {
				late[n], stay = true, append(stay, n)
			}
		}
		copy(nodes[at:], stay)
	}
}

// independent reports whether a node reads only weights and earlier results, and writes only its own. A node that
// touches the KV cache or the recurrent state has an order that the graph's edges do not show.
func (t *Tier) independent(n *ggml.Tensor, late map[*ggml.Tensor]bool) bool {
	if n.IsView() && n.Op != t.lib.Ops.View && n.Op != t.lib.Ops.Reshape {
		return false
	}
	fed := false
	for _, src := range n.Src {
		switch {
		case src == nil:
		case late[src] || t.proxy.Holds(src):
			return false
		case src.Owner().Op != 0:
			fed = true
		case !strings.HasSuffix(src.Owner().Name(), ".weight"):
			return false
		}
	}
	return fed
}

// asideStart returns where the nodes begin that precede a chain but have no part in its ids or its input. The nodes
// that make the routes' weights from the ids do have one, since backends fuse them with the sorting.
func asideStart(nodes []*ggml.Tensor, c chain) int {
	start := c.first
	for start > 0 && nodes[start-1] != c.ids {
		start--
	}
	if start == 0 {
		return c.first // the ids come from another device
	}
	routing := []*ggml.Tensor{c.ids}
	for i := start; i < c.first; i++ {
		if slices.ContainsFunc(nodes[i].Src[:], func(src *ggml.Tensor) bool { return slices.Contains(routing, src) }) {
			routing, start = append(routing, nodes[i]), i+1
		} else if nodes[i] == c.x.Owner() {
			start = i + 1
		}
	}
	return start
}
