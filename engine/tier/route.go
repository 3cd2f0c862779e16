package tier

import (
	"slices"

	"shale/engine/ggml"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// route decides where each of the cut's routes runs, starts the CPU on its share, and queues the copies and the slots.
func (t *Tier) route(c *cut, v *transfer.Views) (policy.Decision, error) {
	l, live := c.layer, t.liveRows(c)
	ids := ggml.View[int32](v.HostIDs)[live.First*l.used:][:live.Count*l.used]
	if err := checkIDs(ids, l); err != nil {
		return policy.Decision{}, err
	}
	slots, picks := ggml.View[int32](v.HostSlots), ggml.View[int32](v.HostPicks)
	decision := t.decide(c, ids, slots[live.First*l.used:])
	t.pickRows(l, live, decision.OnCPU, slots, picks)
	if len(decision.OnCPU) > 0 {
		for _, m := range decision.OnCPU {
			l.readAhead(m.Expert, 1)
		}
		t.await(v.HostInputs, t.decode.sent)
		t.cpu.start(l, decision.OnCPU, ggml.View[float32](v.HostInputs)[live.First*l.width:])
		t.decode.cpuFreeAt = t.lib.Clock() + decision.CPUTime
	}

	path := t.tuning.path(l)
	t.copyExperts(path.Demand, decision.Copies)
	t.staging.SendSlots(t.control(l), v)
	t.side.Before(t.launcher.Stream)
	if decision.AwaitAll || path.Demand == Writers && len(decision.Copies) > 0 {
		t.awaitWriters()
	}
	if t.device.Backend == ggml.Vulkan && path.Demand == MainStream && len(decision.Copies) > 0 {
		t.launcher.Stream.Record(t.decode.sent) // submits the copies, which then run while the kernels are recorded
	}
	return decision, nil
}

// control is the link for a layer's slots and rows. Behind the copies on the side stream, prefetches cannot get in
// front of them.
func (t *Tier) control(l *layer) transfer.Link {
	if t.tuning.path(l).Demand == SideStream {
		return t.side
	}
	return t.launcher.Stream
}

// decide asks the policy.
func (t *Tier) decide(c *cut, ids, slots []int32) policy.Decision {
	d, l := &t.decode, c.layer
	routing := policy.Routing{Layer: l.index, IDs: ids, Costs: t.tuning.costs(l, c.Tokens()), Backlog: max(d.linkFreeAt-t.lib.Clock(), 0)}
	if !t.sendsInputs(c) {
		routing.Costs.CPUBytesPerSecond = 0
	}
	if t.writers != nil {
		// Without the CPU every miss needs a slot, and those that are loading cannot be had.
		crowded := !t.sendsInputs(c) && len(ids)+backgroundExperts > l.bank.slots
		if crowded || t.writers.Idle() {
			t.awaitWriters()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	decision := t.policy.Route(routing, slots)
	hits := 1 - float64(decision.Misses)/float64(len(ids))
	d.hitShare += (hits - d.hitShare) / float64(2*len(t.layers))
	return decision
}

// pickRows has the gather pick the CPU's rows for the CPU's routes. The card still computes those routes, on a slot
// that the token does not otherwise use, since its kernels assume that a token's experts differ. Tokens that are not
// live get the slots and the rows of the first that is.
func (t *Tier) pickRows(l *layer, live Rows, onCPU []policy.Miss, slots, picks []int32) {
	for route := range picks {
		picks[route] = int32(t.staging.CardRow + route)
	}
	first := live.First * l.used
	t.decode.cpuRows = 0
	for _, m := range onCPU {
		for _, route := range m.Routes {
			route += first
			token := slots[route/l.used*l.used:][:l.used]
			var spare int32
			for slices.Contains(token, spare) {
				spare++
			}
			slots[route] = spare
			picks[route] = int32(t.decode.cpuRows)
			t.decode.cpuRows++
		}
	}
	for at := 0; at < len(slots); at += l.used {
		if at < first || at >= first+live.Count*l.used {
			copy(slots[at:], slots[first:][:l.used])
			copy(picks[at:], picks[first:][:l.used])
		}
	}
}

// copyExperts queues copies into the cache.
func (t *Tier) copyExperts(carrier Carrier, copies []policy.Copy) {
	if len(copies) == 0 {
		return
	}
	for _, c := range copies {
		t.layers[c.Layer].readAhead(c.Expert, 1)
	}
	began := t.lib.Clock()
	var bytes int64
	for _, c := range copies {
		l := t.layers[c.Layer]
		t.store.upload(t.link(carrier), l, c.Expert, l.bank, c.Slot, 1)
		bytes += l.expertBytes
	}
	if carrier == SideStream {
		t.decode.linkFreeAt = max(t.decode.linkFreeAt, began) + policy.Duration(bytes, t.tuning.Pinned.BytesPerSecond)
	}
}
