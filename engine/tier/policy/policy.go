// Package policy makes the expert tier's decisions: which expert sits in which slot of the card, which misses the CPU
// computes, and what is prefetched. It is arithmetic only. The tier moves the bytes.
package policy

import "slices"

// Policy is the state that those decisions depend on. It is not safe for concurrent use. The slices that its methods
// return are valid until the next call of the same method.
type Policy struct {
	Counts

	layers  []Layer
	experts int // in a layer
	used    int // by a token
	layout  Layout
	cache   *Cache

	routes  []uint32  // by key: how often each expert was routed to
	recent  []float32 // by key: how much the end of the last prefill used it
	pending []pendingFill

	// Scratch space.
	misses     []Miss
	tokens     []int
	copies     []Copy
	prefetches []Copy
	best       []int32
	order      []int32
}

// Counts say what became of the routes of decode passes. A route is one token's choice of one expert.
type Counts struct {
	Hits          int64 // the expert was on the card
	Copied        int64 // the layer waited for a copy
	Computed      int64 // the CPU computed it
	Guesses       int64 // experts prefetched on a guess
	GuessesCaught int64 // hits that a guess for that same layer and pass brought about
}

// Copy sends an expert from the host to a slot of its layer's pool.
type Copy struct {
	Layer  int
	Expert int32
	Slot   int32
}

// Miss is an expert that a layer needs and the card lacks.
type Miss struct {
	Expert int32
	Routes []int // each is token*used + the expert's rank for that token
}

// New returns a policy without a cache. Each layer has that many experts, of which a token uses some.
func New(layers []Layer, experts, used int) *Policy {
	keys := len(layers) * experts
	return &Policy{layers: layers, experts: experts, used: used, routes: make([]uint32, keys), recent: make([]float32, keys)}
}

// Arrange gives the policy an empty cache of that layout.
func (p *Policy) Arrange(layout Layout) {
	p.layout = layout
	p.cache = NewCache(layout, p.experts)
}

// Slot returns where an expert is, or None.
func (p *Policy) Slot(layer int, expert int32) int32 { return p.cache.Slot(layer, expert) }

// Filled is the number of slots that hold an expert.
func (p *Policy) Filled() int { return p.cache.Filled() }

// Heat returns, by layer*experts + expert, how often each expert was routed to and whether it is on the card. The
// caller owns both.
func (p *Policy) Heat() (routes []uint32, cached []bool) {
	cached = make([]bool, len(p.routes))
	for key, slot := range p.cache.slotOf {
		cached[key] = slot != None
	}
	return slices.Clone(p.routes), cached
}

// ExpertBytes is the size of one of the layer's experts.
func (l Layer) ExpertBytes() (bytes int64) {
	for _, plane := range l.Planes {
		bytes += plane
	}
	return bytes
}

// sortMisses puts the misses with the fewest routes first, and returns how many each has.
func (p *Policy) sortMisses() []int {
	slices.SortStableFunc(p.misses, func(a, b Miss) int { return len(a.Routes) - len(b.Routes) })
	p.tokens = p.tokens[:0]
	for _, m := range p.misses {
		p.tokens = append(p.tokens, len(m.Routes))
	}
	return p.tokens
}

// addMiss appends a miss without routes. It reuses the memory of earlier ones.
func (p *Policy) addMiss(expert int32) int {
	i := len(p.misses)
	p.misses = slices.Grow(p.misses, 1)[:i+1]
	p.misses[i] = Miss{expert, p.misses[i].Routes[:0]}
	return i
}
