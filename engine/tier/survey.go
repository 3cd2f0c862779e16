package tier

import (
	"errors"

	"shale/engine/ggml"
	"shale/engine/tier/graph"
)

// Prepare implements ggml.Interceptor.
func (t *Tier) Prepare(g *ggml.Graph) {
	nodes := t.ownNodes(g)
	chains, err := t.reader.Chains(nodes) // Compute reports the error of a later graph
	if !t.started && t.unknown == nil {
		t.unknown = err
		t.survey(nodes, chains)
	}
	t.surveyKV(nodes)
	for _, c := range chains {
		t.reader.KeepGuessInput(c)
	}
	t.reader.Hoist(nodes, chains)
}

// ownNodes returns the graph's nodes, without a draft head's output, for which the tier has its own.
func (t *Tier) ownNodes(g *ggml.Graph) []*ggml.Tensor {
	nodes := g.Nodes()
	if t.head != nil && t.head.isOutput(nodes[len(nodes)-1]) {
		return nodes[:len(nodes)-1]
	}
	return nodes
}

// survey learns the model's layers from the graphs that a new context reserves.
func (t *Tier) survey(nodes []*ggml.Tensor, chains []graph.Chain) {
	known := len(t.layers)
	for _, c := range chains {
		down := c.Down().Src[0]
		if t.byDown[down] != nil {
			continue
		}
		l := t.newLayer(c)
		t.layers = append(t.layers, l)
		t.byDown[down] = l
		if first := t.layers[0]; l.experts != first.experts || l.used != first.used || l.width != first.width {
			t.unknown = errors.New("its layers differ in the number or width of their experts")
		}
	}
	if len(t.layers) > known {
		t.matrices = append(t.matrices, t.reader.DenseMatrices(nodes)...)
	}
}

func (t *Tier) newLayer(c graph.Chain) *layer {
	down := c.Down().Src[0]
	l := &layer{
		index: len(t.layers), experts: int(down.Shape[2]), used: int(c.IDs.Shape[0]), width: int(down.Shape[1]),
		down: down, expert: t.reader.Expert(c, t.heap), router: t.reader.Router(c, t.heap), mapped: t.proxy.Maps(down), pinned: true,
		nodes: map[int]*ownNodes{},
	}
	if l.expert != nil {
		l.activation = kernelActivation(t.lib.Ops, l.expert)
	}
	for _, product := range c.Products {
		weights := product.Src[0]
		buffer, offset := t.proxy.Locate(weights)
		l.planes = append(l.planes, plane{weights, buffer, offset})
		l.pinned = l.pinned && t.proxy.Pinned(weights)
	}
	return l
}
