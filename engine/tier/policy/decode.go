package policy

import (
	"slices"
	"time"
)

// Routing is what a layer's router chose in a decode pass.
type Routing struct {
	Layer   int
	IDs     []int32 // each token's experts
	Costs   Costs
	Backlog time.Duration // how long the link is still busy
}

// Decision says where each route of a layer runs.
type Decision struct {
	Copies   []Copy // the layer waits for these
	OnCPU    []Miss
	CPUTime  time.Duration // that those are expected to take
	Misses   int           // experts, however they are served
	AwaitAll bool          // the layer reads a slot that is loading, so it waits for those copies too
}

// Route begins a layer's step. It sets each route's slot, or None where the CPU computes it. Misses for which the pool
// has no room go to the CPU whatever that costs.
func (p *Policy) Route(r Routing, slots []int32) Decision {
	p.cache.Step()
	p.lookUp(r, slots)
	split := r.Costs.Split(p.sortMisses(), p.layers[r.Layer].ExpertBytes(), r.Backlog)
	onCPU := max(split.OnCPU, p.overflow(r.Layer))
	d := Decision{OnCPU: p.misses[:onCPU], CPUTime: split.CPU, Misses: len(p.misses)}
	for _, m := range d.OnCPU {
		p.Computed += int64(len(m.Routes))
		p.remember(r.Layer, m.Expert)
	}
	p.copies = p.copies[:0]
	for _, m := range p.misses[onCPU:] {
		slot := p.cache.Slot(r.Layer, m.Expert)
		if slot == None {
			slot = p.cache.Admit(r.Layer, m.Expert, false)
			p.copies = append(p.copies, Copy{r.Layer, m.Expert, slot})
		} else {
			d.AwaitAll = true
		}
		for _, route := range m.Routes {
			slots[route] = slot
		}
		p.Copied += int64(len(m.Routes))
	}
	d.Copies = p.copies
	return d
}

// lookUp fills in the hits' slots, and gathers the misses.
func (p *Policy) lookUp(r Routing, slots []int32) {
	p.misses = p.misses[:0]
	for route, expert := range r.IDs {
		p.routes[p.cache.key(r.Layer, expert)]++
		slot, guessed := p.cache.Use(r.Layer, expert)
		slots[route] = slot
		if guessed {
			p.GuessesCaught++
		}
		if slot != None {
			p.Hits++
			continue
		}
		i := slices.IndexFunc(p.misses, func(m Miss) bool { return m.Expert == expert })
		if i < 0 {
			i = p.addMiss(expert)
		}
		p.misses[i].Routes = append(p.misses[i].Routes, route)
	}
}

// overflow is how many of the first misses must stay off the card, so that the others find slots.
func (p *Policy) overflow(layer int) int {
	room := p.cache.Evictable(layer, len(p.misses))
	for i, m := range slices.Backward(p.misses) {
		if p.cache.Slot(layer, m.Expert) != None {
			continue
		}
		if room == 0 {
			return i + 1
		}
		room--
	}
	return 0
}
