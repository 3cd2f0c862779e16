package tier

import (
	"errors"

	"shale/engine/ggml"
	"shale/engine/gguf"
)

// windowTokens is the most tokens of a short pass, whose experts go through the cache. A longer one needs so many
// that it would flush the cache, so it borrows whole chunks instead: see prompt.go.
const windowTokens = 32

// program is a graph with the places where the tier cuts it. llama.cpp reuses a graph for token after token.
type program struct {
	graph *ggml.Graph
	made  uint64 // the graph's ID when it was compiled
	id    uint64 // its ID for the backend, which must not replay it on a cache that has moved
	cuts  []cut
	short bool
}

// cut is a chain of a known layer. Its ids are known once the nodes before aside have run; those from there to the
// chain keep the card busy while the CPU answers.
type cut struct {
	chain
	layer  *layer
	tokens int
	aside  int
	end    int // the next cut's aside, or the graph's end
	own    *ownNodes
}

// ownNodes are the tier's additions to a layer's graph. Their addresses last, because CUDA replays a recorded graph
// only while every node stays as it is.
type ownNodes struct {
	// CUDA files a graph under its first node, so each way of launching a layer starts with an empty node of its own.
	head, aside, whole, hits *ggml.Tensor
	down                     *ggml.Tensor // the down product, writing to the board, where the CPU's rows join it
	gather                   *ggml.Tensor // picks each route's row from the board into the real down's memory
	guess                    *ggml.Tensor // the next layer's router on this layer's input
	guessing                 bool
}

func (t *Tier) compile(g *ggml.Graph) (*program, error) {
	if t.store == nil {
		return nil, errors.New("the expert tier has no cache")
	}
	if p := t.programs[g]; p != nil && p.made == g.ID && g.ID != 0 {
		return p, nil
	}
	chains, err := t.chains(g)
	if err != nil {
		return nil, err
	}
	p := &program{graph: g, made: g.ID, short: true}
	if g.ID != 0 {
		p.id = g.ID + t.resizes<<48
	}
	for _, ch := range chains {
		if !ch.down().Computes() { // the last layer, when no token's logits are wanted
			continue
		}
		l := t.byDown[ch.down().Src[0]]
		if l == nil {
			return nil, errors.New("a graph has a layer of experts that the first graph lacked")
		}
		aside := asideStart(g.Nodes(), ch)
		if n := len(p.cuts); n > 0 {
			p.cuts[n-1].end = aside
		}
		tokens := int(ch.ids.Shape[1])
		p.cuts = append(p.cuts, cut{chain: ch, layer: l, tokens: tokens, aside: aside, end: len(g.Nodes())})
		p.short = p.short && tokens <= windowTokens && min(tokens*l.used, l.experts) <= l.bank.slots
	}
	for i := 0; p.short && i < len(p.cuts); i++ {
		t.addOwnNodes(&p.cuts[i])
	}
	t.programs[g] = p
	return p, nil
}

func (t *Tier) addOwnNodes(c *cut) {
	l, ops := c.layer, t.lib.Ops
	if c.own = l.nodes[c.tokens]; c.own == nil {
		node := t.heap.Tensor
		c.own = &ownNodes{head: node(), aside: node(), whole: node(), hits: node(), down: node(), gather: node(), guess: node()}
		l.nodes[c.tokens] = c.own
	}
	width, used, tokens := int64(l.width), int64(l.used), int64(c.tokens)
	views := t.board.views(c.tokens)
	c.own.down.Define(gguf.F32, width, used, tokens).Alias(views.cardRows, 0).
		Compute(ops.MulMatID, l.bank.planes[l.planeOf(l.down.weights)], c.glu, views.slots)
	c.own.down.Params = c.down().Params
	c.own.gather.Define(gguf.F32, width, used*tokens, 1).Alias(c.down(), 0).Compute(ops.GetRows, t.board.rows, views.picks)

	next := t.after(l)
	c.own.guessing = next != nil && next.router != nil && c.x.Op == ops.Reshape && c.x.Src[0].Shape[1] == tokens &&
		t.tuning.guessRanks(c.tokens, l.used) > 0
	if c.own.guessing {
		c.own.guess.Define(gguf.F32, int64(l.experts), tokens, 1).Alias(views.scores, 0).Compute(ops.MulMat, next.router, c.x.Src[0])
	}
}

// after returns the next layer, or nil.
func (t *Tier) after(l *layer) *layer {
	if l.index+1 == len(t.layers) {
		return nil
	}
	return t.layers[l.index+1]
}

// bind points the cut's products at a bank, and at other ids. unbind must follow as soon as they are queued, since
// llama.cpp may schedule the same nodes again.
func (c *cut) bind(b *bank, ids *ggml.Tensor) (unbind [3]*ggml.Tensor) {
	for i, p := range c.products {
		unbind[i] = p.Src[0]
		p.Src[0], p.Src[2] = b.planes[c.layer.planeOf(p.Src[0])], ids
	}
	return unbind
}

func (c *cut) unbind(weights [3]*ggml.Tensor) {
	for i, p := range c.products {
		p.Src[0], p.Src[2] = weights[i], c.ids
	}
}
