package tier

import (
	"errors"
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/cache"
)

// spillTokens is the longest pass that gives the CPU a share. In a longer one hardly an expert has so few tokens that
// the CPU would compute them sooner than the link copies it.
const spillTokens = 1024

// spill is the CPU's share of a layer of a long pass: the experts that few tokens chose. The card computes their
// routes too, from whatever its stage holds, and the CPU's rows then take the place of those results.
type spill struct {
	misses         []miss // by expert
	onCPU          []miss
	counts         []int
	rows           int
	node, from, at *ggml.Tensor // the operation that puts the rows in place, and its inputs
}

func (t *Tier) spills(c *cut) bool {
	return c.tokens <= spillTokens && t.tuning.Costs.CPUBytesPerSecond > 0
}

// chooseSpill takes the CPU's share out of the experts that the stage wants.
func (t *Tier) chooseSpill(c *cut, s *stage) {
	sp, l := &t.prompt.spill, c.layer
	if sp.onCPU, sp.counts, sp.rows = sp.onCPU[:0], sp.counts[:0], 0; !t.spills(c) {
		return
	}
	if sp.misses == nil {
		sp.misses, sp.node, sp.from, sp.at = make([]miss, l.experts), t.heap.Tensor(), t.heap.Tensor(), t.heap.Tensor()
	}
	for expert := range sp.misses {
		sp.misses[expert] = miss{int32(expert), sp.misses[expert].routes[:0]}
	}
	for token := range c.tokens {
		for lane, expert := range t.prompt.idsOf(c, token) {
			sp.misses[expert].routes = append(sp.misses[expert].routes, token*l.used+lane)
		}
	}
	for _, m := range sp.misses {
		if len(m.routes) > 0 && !s.has[m.expert] && t.cache.Slot(l.index, m.expert) == cache.None {
			sp.onCPU = append(sp.onCPU, m)
		}
	}
	slices.SortStableFunc(sp.onCPU, func(a, b miss) int { return len(a.routes) - len(b.routes) })
	for _, m := range sp.onCPU {
		sp.counts = append(sp.counts, len(m.routes))
	}
	taken, places := 0, t.board.places()
	for _, m := range sp.onCPU[:t.tuning.Costs.OnCPU(sp.counts, l.expertBytes)] {
		if sp.rows+len(m.routes) > len(places) {
			break
		}
		for _, route := range m.routes {
			places[sp.rows] = int32(route)
			sp.rows++
		}
		t.prompt.want[m.expert] = false
		l.prefetch(m.expert, 1)
		taken++
	}
	sp.onCPU = sp.onCPU[:taken]
}

// startSpill sets the CPU to work, once the link has been.
func (t *Tier) startSpill(c *cut) error {
	if t.prompt.spill.rows == 0 {
		return nil
	}
	if err := t.flush(t.launch.main); err != nil {
		return err
	}
	t.cpu.start(c.layer, t.prompt.spill.onCPU, ggml.View[float32](t.board.inputs(c.tokens)))
	return nil
}

// queueLayer queues a cut's nodes, and if the CPU has a share, its rows behind the down product.
func (t *Tier) queueLayer(p *program, c *cut) error {
	sp, nodes := &t.prompt.spill, p.graph.Nodes()
	if sp.rows == 0 {
		return t.queue(p, 0, nodes[c.aside:c.end])
	}
	queued := t.queue(p, 0, nodes[c.aside:c.last+1])
	if err := t.cpu.wait(); err != nil || queued != nil {
		return errors.Join(queued, err)
	}
	t.board.sendRows(t.launch.main, sp.rows)
	t.sealMain()
	width, rows := int64(c.layer.width), int64(sp.rows)
	sp.from.Define(gguf.F32, width, rows, 1).Place(t.board.card, t.board.cpuRows)
	sp.at.Define(gguf.I32, rows, 1, 1).Place(t.board.card, t.board.picks)
	sp.node.Define(gguf.F32, width, int64(c.tokens*c.layer.used), 1).Alias(c.down(), 0).Compute(t.lib.Ops.SetRows, sp.from, sp.at, c.down())
	t.launch.begin(sp.node, nodes[c.last+1:c.end])
	t.mu.Lock()
	t.stats.Spilled += rows
	t.mu.Unlock()
	return t.queue(p, 0, t.launch.nodes)
}
