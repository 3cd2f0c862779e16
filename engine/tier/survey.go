package tier

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// chain is a layer's routed experts in a graph: down(GLU(gate(x), up(x))), all chosen by the same ids.
type chain struct {
	first, last int            // the positions of its first product and of down
	products    []*ggml.Tensor // gate, up, down; or the fused gate-up, down
	glu         *ggml.Tensor
	x, ids      *ggml.Tensor
}

func (c chain) down() *ggml.Tensor { return c.products[len(c.products)-1] }

// chains finds the graph's chains. It fails if the graph uses the host's experts in any other way, since the card
// would then read an address that is not its own.
func (t *Tier) chains(g *ggml.Graph) ([]chain, error) {
	var chains []chain
	var open []*ggml.Tensor // nodes on the host's experts, since the last chain
	first, nodes := 0, g.Nodes()
	for i, n := range nodes {
		if !slices.ContainsFunc(n.Src[:], t.proxy.Holds) {
			continue
		}
		if n.Op != t.lib.Ops.MulMatID {
			return nil, fmt.Errorf("%s is no expert product", n.Name())
		}
		if len(open) == 0 {
			first = i
		}
		if open = append(open, n); n.Src[1].Op != t.lib.Ops.GLU {
			continue
		}
		c, ok := t.match(n)
		if !ok || len(open) != len(c.products) || slices.ContainsFunc(c.products, func(p *ggml.Tensor) bool { return !slices.Contains(open, p) }) {
			return nil, fmt.Errorf("%s has more than a gate and an up product before it", n.Src[0].Name())
		}
		c.first, c.last = first, i
		chains, open = append(chains, c), nil
	}
	if len(open) > 0 {
		return nil, errors.New("its experts are not made of gate, up, one activation and down")
	}
	return chains, nil
}

// match follows a down product back through its activation.
func (t *Tier) match(down *ggml.Tensor) (chain, bool) {
	ops, glu := t.lib.Ops, down.Src[1]
	gate, up := glu.Src[0], glu.Src[1]
	c := chain{products: []*ggml.Tensor{gate, up, down}, glu: glu, ids: down.Src[2]}
	if up == nil {
		return c, false
	}
	if gate.Op == ops.View && up.Op == ops.View && gate.Src[0] == up.Src[0] {
		c.products = []*ggml.Tensor{gate.Src[0], down}
	}
	c.x = c.products[0].Src[1]
	for _, p := range c.products {
		if p.Op != ops.MulMatID || p.Src[2] != c.ids || p != down && p.Src[1] != c.x {
			return c, false
		}
	}
	return c, c.x.Type == gguf.F32 && c.x.Shape[1] == 1 && c.x.Stride[2] == 4*c.x.Shape[0] && c.x.Shape[0] == down.Shape[0]
}

// Prepare implements ggml.Interceptor.
func (t *Tier) Prepare(g *ggml.Graph) {
	chains, err := t.chains(g) // Compute reports the error of a later graph
	if t.board == nil && t.unknown == nil {
		t.unknown = err
		t.survey(chains)
	}
	t.hoist(g.Nodes(), chains)
}

// survey learns the model's layers from the graphs that a new context reserves.
func (t *Tier) survey(chains []chain) {
	for _, c := range chains {
		if t.byDown[c.down().Src[0]] != nil {
			continue
		}
		l := t.newLayer(c)
		t.layers, t.byDown[l.down.weights] = append(t.layers, l), l
		if first := t.layers[0]; l.experts != first.experts || l.used != first.used || l.width != first.width {
			t.unknown = errors.New("its layers differ in the number or width of their experts")
		}
	}
}

func (t *Tier) newLayer(c chain) *layer {
	down := c.down().Src[0]
	l := &layer{
		index: len(t.layers), experts: int(down.Shape[2]), used: int(c.ids.Shape[0]), width: int(down.Shape[1]),
		down: matrix{weights: down, rows: down.Shape[1]}, glu: c.glu.Params, router: t.router(c.ids),
		nodes: map[int]*ownNodes{}, mapped: t.proxy.Maps(down),
	}
	for i, m := range []*matrix{&l.gate, &l.up} {
		product := c.glu.Src[i]
		m.rows = product.Shape[0]
		if product.Op == t.lib.Ops.View {
			product, m.firstRow = product.Src[0], product.ViewOffset()/4
		}
		m.weights = product.Src[0]
	}
	for _, p := range c.products {
		buffer, offset := t.proxy.Locate(p.Src[0])
		l.planes = append(l.planes, plane{p.Src[0], buffer, offset})
	}
	return l
}

// router follows the ids back through sorting and scoring to the router's weights.
func (t *Tier) router(ids *ggml.Tensor) *ggml.Tensor {
	const farthest = 8
	n := ids
	for i := 0; n != nil && i < farthest; n, i = n.Src[0], i+1 {
		if n.Op == t.lib.Ops.MulMat && strings.HasSuffix(n.Src[0].Name(), ".ffn_gate_inp.weight") {
			return n.Src[0]
		}
	}
	return nil
}
