package tier

import (
	"cmp"
	"slices"
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/cache"
)

// prompt is the state of a long pass. Such a pass borrows a chunk of the cache as a stage for one whole layer, with
// every expert at its own index, and fills in those that the layer's tokens need.
type prompt struct {
	stages [2]stage
	ids    ggml.Buffer
	want   []bool  // by expert
	order  []int32 // experts, likeliest first
	runs   []run
	spill  spill
}

// run is some consecutive experts.
type run struct {
	first int32
	count int
}

type stage struct {
	layer *layer
	bank  *bank
	has   []bool // by expert
}

// runPrompt runs a long pass. While a layer computes, the other stage gets as many of the next layer's likeliest
// experts as the link carries in that time; the rest follow once the next router has chosen.
func (t *Tier) runPrompt(p *program) error {
	stages := 1
	if p.cuts[0].tokens >= t.tuning.OverlapTokens {
		stages = t.store.layout.Stages
	}
	nodes := p.graph.Nodes()
	launched := time.Now()
	if err := t.queue(p, 0, nodes[:p.cuts[0].aside]); err != nil {
		return err
	}
	for i := range p.cuts {
		c := &p.cuts[i]
		busy, err := t.readIDs(c, launched)
		if err != nil {
			return err
		}
		s := t.stage(c.layer.index%stages, c.layer)
		t.chooseSpill(c, s)
		t.fill(s, t.demand())
		if err := t.startSpill(c); err != nil {
			return err
		}
		t.ahead.join(t.launch.main)
		t.sealMain()
		if stages > 1 {
			t.launch.main.Synchronize() // these copies go before the next layer's, and do not count as busy
		}
		launched = time.Now()
		weights := c.bind(s.bank, c.ids)
		err = t.queueLayer(p, c)
		c.unbind(weights)
		if err != nil {
			return err
		}
		if next := t.after(c.layer); next != nil && stages > 1 {
			s := t.stage(next.index%stages, next)
			t.wantLikeliest(s, int64(t.tuning.SideBytesPerSecond*busy.Seconds()))
			t.fill(s, t.ahead.side)
			if err := t.ahead.side.submit(); err != nil {
				return err
			}
		}
	}
	t.ahead.side.settle()
	return nil
}

// readIDs waits for both streams, wants the experts that the cut routes to, and says how long the card computed.
func (t *Tier) readIDs(c *cut, launched time.Time) (busy time.Duration, err error) {
	l, state := c.layer, &t.prompt
	// The gaps between the ids come along, since Vulkan takes a microsecond for each piece of a copy.
	bytes := int64(c.tokens-1)*c.ids.Stride[1] + 4*int64(l.used)
	if state.ids.Size() < bytes {
		state.ids.Close()
		if state.ids, err = t.device.AllocatePinned(bytes); err != nil {
			return 0, err
		}
	}
	t.launch.main.Download(state.ids.Bytes()[:bytes], c.ids)
	if t.spills(c) {
		t.launch.main.Download(t.board.inputs(c.tokens), c.x)
	}
	t.launch.main.Synchronize()
	busy = time.Since(launched)
	t.ahead.side.settle()
	state.want = append(state.want[:0], make([]bool, l.experts)...)
	t.mu.Lock()
	defer t.mu.Unlock()
	for token := range c.tokens {
		ids := state.idsOf(c, token)
		if err := checkIDs(ids, l); err != nil {
			return 0, err
		}
		for _, expert := range ids {
			state.want[expert] = true
			t.routes[l.index*l.experts+int(expert)]++
		}
	}
	return busy, nil
}

func (p *prompt) idsOf(c *cut, token int) []int32 {
	return ggml.View[int32](p.ids.Bytes()[int64(token)*c.ids.Stride[1]:])[:c.layer.used]
}

// wantLikeliest wants the experts that are on the card anyway, and a budget's worth of the most used others.
func (t *Tier) wantLikeliest(s *stage, budget int64) {
	l, state := s.layer, &t.prompt
	routes := t.routes[l.index*l.experts:][:l.experts]
	state.order = state.order[:0]
	for expert := range int32(l.experts) {
		if state.want[expert] = t.cache.Slot(l.index, expert) != cache.None; !state.want[expert] {
			state.order = append(state.order, expert)
		}
	}
	slices.SortStableFunc(state.order, func(a, b int32) int { return cmp.Compare(routes[b], routes[a]) })
	for _, expert := range state.order[:min(int64(len(state.order)), budget/l.expertBytes)] {
		state.want[expert] = true
	}
}

// stage readies a stage for a layer, borrowing its chunk if need be. No queued work may be using that chunk.
func (t *Tier) stage(index int, l *layer) *stage {
	s, c := &t.prompt.stages[index], t.store.chunks[index]
	if c.lentTo == nil {
		t.mu.Lock()
		for i, pool := range t.store.pools {
			if pool.chunk == c {
				t.cache.Drop(i)
			}
		}
		t.mu.Unlock()
	} else if s.layer == l {
		return s
	}
	if c.stages[l.class] == nil {
		c.stages[l.class] = t.store.newBank(c, 0, l, l.experts)
	}
	*s = stage{layer: l, bank: c.stages[l.class], has: append(s.has[:0], make([]bool, l.experts)...)}
	if c.lentTo != s.bank {
		t.store.wipe(s.bank)
		c.lentTo = s.bank
	}
	return s
}

// fill queues the wanted experts that a stage lacks: from the cache on the main stream, and from the host, in runs,
// on the given link.
func (t *Tier) fill(s *stage, via link) {
	l, runs := s.layer, t.prompt.runs[:0]
	for expert := range int32(l.experts) {
		if !t.prompt.want[expert] || s.has[expert] {
			continue
		}
		s.has[expert] = true
		switch slot, n := t.cache.Slot(l.index, expert), len(runs); {
		case slot != cache.None:
			t.store.move(t.launch.main, s.bank, expert, l.bank, slot)
		case n > 0 && runs[n-1].first+int32(runs[n-1].count) == expert:
			runs[n-1].count++
		default:
			runs = append(runs, run{expert, 1})
		}
	}
	for _, r := range runs {
		l.prefetch(r.first, r.count)
	}
	for _, r := range runs {
		t.store.upload(via, l, r.first, s.bank, r.first, r.count)
	}
	t.prompt.runs = runs
}

// reclaim gives lent chunks back to their pools, which start empty.
func (t *Tier) reclaim() {
	for _, c := range t.store.chunks[:t.store.layout.Stages] {
		if c.lentTo == nil {
			continue
		}
		t.launch.main.Synchronize()
		for _, pool := range t.store.pools {
			if pool.chunk == c {
				t.store.wipe(pool)
			}
		}
		c.lentTo = nil
	}
}
