package tier

import (
	"errors"
	"time"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/graph"
	"shale/engine/tier/transfer"
)

// program is a graph with the places where the tier cuts it. llama.cpp reuses a graph for token after token.
type program struct {
	graph.Rewritten
	graph *ggml.Graph
	made  uint64 // the graph's ID when it was compiled
	id    uint64 // its ID for the backend, which must not replay it on a cache that has moved
	cuts  []cut

	decodes  bool // it can run as a decode pass
	needsCPU bool // it may need more slots than a pool has
}

// cut is a chain of a known layer. Its ids are known once the nodes before overlap have run; those from there to the
// chain keep the card busy while the CPU answers.
type cut struct {
	graph.Chain
	layer   *layer
	overlap int
	end     int // the next cut's overlap, or the graph's end
	own     *ownNodes
}

// ownNodes are the tier's additions to a layer's graph. Their addresses last, because CUDA replays a recorded graph
// only while every node stays as it is.
type ownNodes struct {
	// CUDA files a graph under its first node, so each way of launching a layer starts with a node of its own, which
	// does nothing.
	start, overlap, whole, hits *ggml.Tensor

	down    *ggml.Tensor   // the down product, writing to the staging memory, where the CPU's rows join it
	gather  *ggml.Tensor   // picks each route's row from there into the real down's memory
	guess   *graph.Product // the next layer's router on this layer's router's input
	guesses bool

	// Under transfer.Direct, requests take the place of the downloads. The guess is among them.
	requests            []*ggml.Tensor
	ids, inputs, scores *transfer.Move

	busy time.Duration // how long the card takes from the end of this layer's experts to the next router, on average
}

func (t *Tier) compile(g *ggml.Graph) (*program, error) {
	if p := t.programs[g]; p != nil && p.made == g.ID && g.ID != 0 {
		return p, nil
	}
	p := &program{graph: g, made: g.ID}
	if g.ID != 0 {
		p.id = g.ID + t.store.generation<<48
	}
	p.Nodes = t.ownNodes(g)
	if t.head != nil && !t.head.guessesIn(g) {
		p.Nodes = t.reader.StateOnly(p.Nodes)
	}
	if err := t.findCuts(p); err != nil {
		return nil, err
	}
	if p.decodes && !t.Lent() {
		t.prepareDecode(p)
		t.countGraph(p)
	}
	t.programs[g] = p
	return p, nil
}

func (t *Tier) countGraph(p *program) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.opensPass() {
		t.stats.Graphs++
	}
}

// opensPass is false for all but the first of the many graphs of a pass whose KV is in RAM.
func (p *program) opensPass() bool { return p.cuts[0].layer.index == 0 }

func (t *Tier) findCuts(p *program) error {
	chains, err := t.reader.Chains(p.Nodes)
	if err != nil {
		return err
	}
	p.decodes = len(chains) > 0
	for _, chain := range chains {
		if !chain.Down().Computes() { // the last layer, when no token's logits are wanted
			continue
		}
		l := t.byDown[chain.Down().Src[0]]
		if l == nil {
			return errors.New("a graph has a layer of experts that the first graph lacked")
		}
		overlap := graph.OverlapStart(p.Nodes, chain)
		if n := len(p.cuts); n > 0 {
			p.cuts[n-1].end = overlap
		}
		p.cuts = append(p.cuts, cut{Chain: chain, layer: l, overlap: overlap, end: len(p.Nodes)})

		slots := t.store.slots(l)
		fits := min(chain.Tokens()*l.used, l.experts) <= slots
		cpuHelps := t.cpu != nil && l.expert != nil && l.used <= slots
		p.decodes = p.decodes && chain.Tokens() <= DecodeTokens && (fits || cpuHelps)
		p.needsCPU = p.needsCPU || !fits
	}
	p.decodes = p.decodes && len(p.cuts) > 0
	return nil
}

func (t *Tier) prepareDecode(p *program) {
	count := len(p.Nodes)
	p.Rewritten = t.rewriter.Rewrite(p.graph, p.cuts[0].Tokens())
	p.Nodes = p.Nodes[:count]
	if t.head != nil {
		p.Nodes = append(p.Nodes, t.head.output(p.graph))
		p.cuts[len(p.cuts)-1].end++
	}
	for i := range p.cuts {
		t.addOwnNodes(&p.cuts[i])
	}
}

func (t *Tier) addOwnNodes(c *cut) {
	l, ops, tokens := c.layer, t.lib.Ops, c.Tokens()
	if l.nodes[tokens] == nil {
		l.nodes[tokens] = t.newOwnNodes()
	}
	c.own = l.nodes[tokens]
	views := t.staging.Views(tokens)
	down := c.Down()
	c.own.down.Define(gguf.F32, down.Shape[0], down.Shape[1], down.Shape[2]).Alias(views.CardRows, 0).
		Compute(ops.MulMatID, l.bank.planes[l.planeOf(l.down)], down.Src[1], views.Slots)
	c.own.down.Params = down.Params
	c.own.gather.Define(gguf.F32, down.Shape[0], down.Shape[1]*down.Shape[2], 1).Alias(down, 0).Compute(ops.GetRows, t.staging.Rows, views.Picks)

	next := t.after(l)
	x := t.reader.GuessInput(c.Chain)
	c.own.guesses = next != nil && next.router.Takes(x) && t.tuning.guessRanks(next, tokens) > 0
	if c.own.guesses {
		c.own.guess.Set(ops, t.tuning.Forms, next.router.Weights, x, views.Scores)
	}
	if t.direct != nil {
		t.addMoves(c, views)
	}
}

func (t *Tier) addMoves(c *cut, v *transfer.Views) {
	own := c.own
	own.requests = append(own.requests[:0], t.direct.SendIDs(own.ids, c.IDs))
	if c.layer.expert != nil {
		own.requests = append(own.requests, t.direct.SendInputs(own.inputs, c.Input))
	}
	if own.guesses {
		own.requests = append(own.requests, own.guess.Node, t.direct.SendScores(own.scores, v))
	}
}

func (t *Tier) newOwnNodes() *ownNodes {
	node := t.heap.Tensor
	own := &ownNodes{start: node(), overlap: node(), whole: node(), hits: node(), down: node(), gather: node(), guess: graph.NewProduct(t.heap)}
	own.ids = transfer.NewMove(t.heap)
	own.inputs = transfer.NewMove(t.heap)
	own.scores = transfer.NewMove(t.heap)
	own.busy = firstBusy
	return own
}

// after returns the next layer, or nil.
func (t *Tier) after(l *layer) *layer {
	if l.index+1 == len(t.layers) {
		return nil
	}
	return t.layers[l.index+1]
}

// hostWeights are what a cut's products read while they are not bound.
type hostWeights [graph.MostProducts]*ggml.Tensor

// bind points the cut's products at a bank, and at other ids. unbind must follow as soon as they are queued, since
// llama.cpp may schedule the same nodes again.
func (c *cut) bind(b *bank, ids *ggml.Tensor) (weights hostWeights) {
	for i, p := range c.Products {
		weights[i] = p.Src[0]
		p.Src[0] = b.planes[c.layer.planeOf(weights[i])]
		p.Src[2] = ids
	}
	return weights
}

func (c *cut) unbind(weights hostWeights) {
	for i, p := range c.Products {
		p.Src[0] = weights[i]
		p.Src[2] = c.IDs
	}
}
