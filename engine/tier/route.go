package tier

import (
	"slices"

	"shale/engine/ggml"
	"shale/engine/tier/cache"
)

// miss is an expert that a layer needs and the card lacks.
type miss struct {
	expert int32
	routes []int // token*used + lane
}

// route decides where each of the cut's routes runs, starts the CPU on its share, and queues the copies and the slots.
func (t *Tier) route(c *cut, v *views) error {
	w, l := &t.window, c.layer
	ids, slots := ggml.View[int32](v.hostIDs), ggml.View[int32](v.hostSlots)
	if err := checkIDs(ids, l); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lookUp(l, ids, slots)
	w.hitting += (1 - float64(len(w.misses))/float64(len(ids)) - w.hitting) / float64(2*len(t.layers))
	if w.onCPU = nil; w.usesCPU {
		w.onCPU = w.misses[:t.tuning.Costs.OnCPU(w.counts, l.expertBytes)]
	}
	for _, m := range w.misses {
		l.prefetch(m.expert, 1)
	}
	demand := t.demand()
	for _, m := range w.misses[len(w.onCPU):] {
		slot := t.cache.Admit(l.index, m.expert, false) // a short program's pools have room for all its routes
		t.store.upload(demand, l, m.expert, l.bank, slot, 1)
		for _, route := range m.routes {
			slots[route] = slot
		}
		t.stats.Copied += int64(len(m.routes))
	}
	if len(w.onCPU) > 0 {
		t.detour(l, v, slots)
	}
	demand.Upload(v.slots, 0, v.hostSlots)
	if len(w.onCPU) > 0 {
		t.await(v.hostX, t.ahead.sent.Synchronize)
		t.cpu.start(l, w.onCPU, ggml.View[float32](v.hostX))
	}
	t.ahead.join(t.launch.main)
	if t.device.Backend == ggml.Vulkan && !t.tuning.SideDemand && len(w.misses) > len(w.onCPU) {
		t.launch.main.Record(t.ahead.sent) // submits the copies, which then run while the kernels are recorded
	}
	return nil
}

// demand returns the link for copies that the layer waits for. A join must follow them.
func (t *Tier) demand() link {
	if !t.tuning.SideDemand {
		return t.launch.main
	}
	t.ahead.copying = true
	return t.ahead.side
}

// lookUp fills in the hits' slots and gathers the misses, those with the fewest routes first.
func (t *Tier) lookUp(l *layer, ids, slots []int32) {
	w := &t.window
	w.misses, w.counts = w.misses[:0], w.counts[:0]
	t.cache.Step()
	for route, expert := range ids {
		t.routes[l.index*l.experts+int(expert)]++
		var guessed bool
		if slots[route], guessed = t.cache.Use(l.index, expert); slots[route] != cache.None {
			t.stats.Hits++
			if guessed {
				t.stats.GuessesCaught++
			}
			continue
		}
		i := slices.IndexFunc(w.misses, func(m miss) bool { return m.expert == expert })
		if i < 0 {
			i = len(w.misses)
			w.misses = slices.Grow(w.misses, 1)[:i+1]
			w.misses[i] = miss{expert, w.misses[i].routes[:0]}
		}
		w.misses[i].routes = append(w.misses[i].routes, route)
	}
	slices.SortStableFunc(w.misses, func(a, b miss) int { return len(a.routes) - len(b.routes) })
	for _, m := range w.misses {
		w.counts = append(w.counts, len(m.routes))
	}
}

// detour has the gather pick the CPU's rows for the CPU's routes. The card still computes those routes, on a slot
// that the token does not otherwise use, since its kernels assume that a token's experts differ.
func (t *Tier) detour(l *layer, v *views, slots []int32) {
	w, picks := &t.window, ggml.View[int32](v.hostPicks)
	for route := range picks {
		picks[route] = int32(t.board.routes) + int32(route)
	}
	w.cpuRows = 0
	for _, m := range w.onCPU {
		for _, route := range m.routes {
			token := slots[route/l.used*l.used:][:l.used]
			var spare int32
			for slices.Contains(token, spare) {
				spare++
			}
			slots[route], picks[route] = spare, int32(w.cpuRows)
			w.cpuRows++
		}
		t.ahead.wish(l, m.expert)
	}
	t.stats.Computed += int64(w.cpuRows)
}
