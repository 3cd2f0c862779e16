package plan

import (
	"math"
	"slices"

	"shale/internal/options"
)

// trial is the choices that a placement follows from.
type trial struct {
	tokens       int
	kvInRAM      bool
	drafts, head bool
	encoder      Encoder
	growthBytes  int64 // of RAM
}

// place puts the model on the cards in the fastest way that fits them, and the rest in RAM.
func (pl *planner) place(t trial) Plan {
	p := Plan{
		Layers: pl.n.Layers, ContextTokens: t.tokens, ChunkTokens: pl.n.chunkFor(t.tokens), Parallel: max(pl.o.Parallel, 1), Int8KV: pl.o.KV == options.KVInt8,
		KVInRAM: t.kvInRAM, CacheBytes: int64(pl.o.CacheBytes), Drafts: t.drafts, Encoder: t.encoder, Embeds: pl.n.Embeds, Parts: []Part{},
		RAM: RAM{GrowthBytes: t.growthBytes},
	}
	if t.head {
		p.Head = pl.n.Head
	}
	if len(pl.cards) > 0 {
		p = pl.onCards(p)
	}
	p.KVInRAM = p.KVInRAM && p.Strategy != OnCPU
	for i, part := range p.Parts {
		// The scratch memory holds activations in the kernels' own formats.
		p.Parts[i].DriverBytes = contextBytes(pl.card(part.Card)) + pl.n.shape.computeBytes(p.BaseChunk(), 0)/3
	}
	pl.fillRAM(&p)
	pl.judge(&p)
	return p
}

func (pl *planner) onCards(p Plan) Plan {
	routed := pl.n.ExpertBytes > 0 && !pl.n.Embeds // the tier is for replies
	if pl.o.CacheBytes > 0 {
		tier, _ := pl.divide(p, Tier, pl.cards[:min(len(pl.cards), pl.n.Layers)], 0)
		return pl.withCaches(tier)
	}
	fewest := 1
	if pl.namedCards {
		fewest = len(pl.cards)
	}
	most := min(len(pl.cards), pl.n.Layers)
	// Cards take turns, so a further one adds only memory.
	for count := fewest; count <= most && !pl.grows; count++ {
		if whole, ok := pl.divide(p, Whole, pl.cards[:count], 0); ok {
			return whole
		}
	}
	for count := most; count >= fewest && routed && !pl.unified(); count-- {
		if tier, ok := pl.divide(p, Tier, pl.cards[:count], 0); ok {
			return pl.withCaches(tier)
		}
	}
	for count := most; count >= fewest && routed; count-- {
		if dense, ok := pl.divide(p, ExpertsOnCPU, pl.cards[:count], 0); ok {
			return pl.withCardExperts(dense)
		}
	}
	if pl.split != nil { // the user's split is kept, and judged
		smallest := Whole
		if routed {
			smallest = ExpertsOnCPU
		}
		kept, _ := pl.divide(p, smallest, pl.cards, 0)
		return kept
	}
	return pl.someLayers(p, most)
}

// unified reports whether a cache would only hold a second copy of experts in the same memory.
func (pl *planner) unified() bool {
	return len(pl.cards) > 0 && !slices.ContainsFunc(pl.cards, func(c Card) bool { return !c.Unified })
}

// someLayers gives the cards as many last layers as they hold. Without any, the plan stays on the CPU.
func (pl *planner) someLayers(p Plan, cards int) Plan {
	best, placed := p, 0
	for count := 1; count <= cards; count++ {
		for layers := max(placed+1, count); layers < pl.n.Layers; layers++ {
			some, ok := pl.divide(p, SomeLayers, pl.cards[:count], pl.n.Layers-layers)
			if !ok {
				break
			}
			best, placed = some, layers
		}
	}
	return best
}

// divide shares the layers from first on among the cards, so that the card that is worst off has as much room as it can.
func (pl *planner) divide(p Plan, s Strategy, cards []Card, first int) (_ Plan, fits bool) {
	p.Strategy, p.Parts = s, make([]Part, len(cards))
	for i, c := range cards {
		p.Parts[i] = pl.emptyPart(&p, c)
	}
	counts := pl.split
	if counts == nil {
		counts = pl.balance(&p, first)
	}
	fits = true
	for i, count := range counts {
		p.Parts[i] = pl.filled(&p, i, first, count)
		first, fits = first+count, fits && pl.ease(&p, p.Parts[i]) >= 0
	}
	return p, fits
}

// balance finds the best numbers of layers by dynamic programming over the cards.
func (pl *planner) balance(p *Plan, first int) []int {
	type way struct {
		ease   float64
		counts []int
	}
	layers, last := pl.n.Layers, len(p.Parts)-1
	ways := map[int]way{first: {ease: math.Inf(1)}} // by the layer at which the next card starts
	for i := range p.Parts {
		next := map[int]way{}
		for start := first; start <= layers; start++ {
			before, reached := ways[start]
			end := start + 1
			if i == last {
				end = layers
			}
			for ; reached && end <= layers-(last-i); end++ {
				ease := min(before.ease, pl.ease(p, pl.filled(p, i, start, end-start)))
				if best, ok := next[end]; !ok || ease > best.ease {
					next[end] = way{ease, append(slices.Clip(before.counts), end-start)}
				}
			}
		}
		ways = next
	}
	return ways[layers].counts
}

// ease is negative for a part that does not fit. Under the tier it grows with the share of its experts that the part
// can cache, so that all cards get about the same hit rate.
func (pl *planner) ease(p *Plan, part Part) float64 {
	spare := part.spareBytes()
	if p.Strategy != Tier {
		return float64(spare) / float64(max(part.BudgetBytes, 1))
	}
	experts := pl.n.Span(part.FirstLayer, part.Layers).ExpertBytes
	if least := min(pl.n.LayerExpertBytes, experts); spare < least { // a prompt stages a whole layer in the cache
		return float64(spare-least) / float64(max(part.BudgetBytes, 1))
	}
	return float64(spare) / float64(max(experts, 1))
}

// emptyPart is a card's budget, with the encoder if that runs there.
func (pl *planner) emptyPart(p *Plan, c Card) Part {
	part := Part{Card: c.Key, Name: c.Name, BudgetBytes: pl.freeBytes(c)}
	part.ReserveBytes, _ = pl.reserve(c)
	if p.Encoder.Card == c.Key && p.Encoder.Place == options.VisionGPU {
		part.EncoderBytes, part.ReserveBytes = p.Encoder.Bytes, part.ReserveBytes+encoderReserveBytes
	}
	if c.Unified {
		host := pl.hostNeeds(p, 0)
		ram := max(host.BudgetBytes-host.UsedBytes(), 0)
		if p.Strategy == Tier { // RAM serves better holding the experts than a copy of some
			ram = max(ram-pl.n.ExpertBytes, ram/4)
		}
		part.BudgetBytes = min(part.BudgetBytes, pl.ownBytes(c)+ram)
	}
	return part
}

// filled returns part i with a range of layers, and no cache yet.
func (pl *planner) filled(p *Plan, i, first, count int) Part {
	part, span := p.Parts[i], pl.n.Span(first, count)
	part.FirstLayer, part.Layers, part.WeightBytes, part.CacheBytes = first, count, span.DenseBytes, 0
	part.KVBytes, part.ComputeBytes = 0, pl.n.shape.computeBytes(p.BaseChunk(), p.ContextTokens)
	if p.Strategy == Whole || p.Strategy == SomeLayers {
		part.WeightBytes += span.ExpertBytes
	}
	switch {
	case pl.streams(p):
		part.KVBytes, _ = pl.streamedBytes(p, span.kv)
	case p.KVInRAM: // a prompt's pass brings it over, a layer at a time
		part.ComputeBytes += pl.n.shape.kvBytes(p, pl.n.largestKV.withoutState())
	default:
		part.KVBytes = pl.kvBytes(p, span)
	}
	if p.Parallel > 1 { // a layer gathers the states of all requests, and writes them back
		part.ComputeBytes += 2 * pl.n.shape.kvBytes(p, kv{stateBytes: pl.n.largestKV.stateBytes})
	}
	if i == len(p.Parts)-1 {
		weights, kv, compute := pl.outputBytes(p)
		part.WeightBytes, part.KVBytes, part.ComputeBytes = part.WeightBytes+weights, part.KVBytes+kv, part.ComputeBytes+compute
	}
	return part
}

// refill gives a copy of a plan parts of its own, with the same layers, sized for its context.
func (pl *planner) refill(p *Plan) {
	p.Parts = slices.Clone(p.Parts)
	for i, part := range p.Parts {
		p.Parts[i] = pl.filled(p, i, part.FirstLayer, part.Layers)
	}
}

// kvBytes is the KV and recurrent state of some layers.
func (pl *planner) kvBytes(p *Plan, s Span) int64 { return pl.n.shape.kvBytes(p, s.kv) }

// outputBytes is what follows the last layer: the output layer and the draft head.
func (pl *planner) outputBytes(p *Plan) (weights, kv, compute int64) {
	if !p.Head.Exists() {
		return pl.n.OutputBytes, 0, 0
	}
	s := pl.n.shape
	states := 4 * int64(p.BaseChunk()) * s.width * max(s.streams, 1)
	head := *p
	head.ContextTokens = min(p.ContextTokens, HeadTokens)
	return pl.n.OutputBytes + p.Head.cardBytes(p.Strategy), s.kvBytes(&head, s.attention(s.kvHeads)), s.computeBytes(headChunk, head.ContextTokens) + states
}

// withCaches picks the chunks of a tier's plan, and gives each card's cache what is left.
func (pl *planner) withCaches(p Plan) Plan {
	pl.chooseChunks(&p)
	for i, part := range p.Parts {
		part = pl.filled(&p, i, part.FirstLayer, part.Layers)
		experts := pl.n.Span(part.FirstLayer, part.Layers).ExpertBytes
		if part.CacheBytes = min(part.spareBytes(), experts); pl.o.CacheBytes > 0 {
			part.CacheBytes = int64(float64(pl.o.CacheBytes) * (float64(experts) / float64(pl.n.ExpertBytes)))
		}
		p.Parts[i] = part
	}
	return p
}

// withCardExperts moves the last layers' experts to a card with unified memory, which holds each expert once.
func (pl *planner) withCardExperts(p Plan) Plan {
	if !pl.unified() || len(p.Parts) > 1 {
		return p
	}
	part, host := &p.Parts[0], pl.hostNeeds(&p, 0)
	room, own := part.spareBytes(), pl.ownBytes(pl.cards[0])-part.UsedBytes()
	if pl.n.ExpertBytes > host.BudgetBytes-host.UsedBytes()+own {
		room = min(room, own) // short RAM does more good as the file's cache, which keeps the hot experts of all layers
	}
	last := func(layers int) int64 { return pl.n.Span(pl.n.Layers-layers, layers).ExpertBytes }
	for p.CardExpertLayers < pl.n.Layers-1 && last(p.CardExpertLayers+1) <= room {
		p.CardExpertLayers++
	}
	part.WeightBytes += last(p.CardExpertLayers)
	return p
}
