package plan

import (
	"slices"

	"shale/internal/units"
)

const (
	// mostChunk is where a gaming card computes for longer than its link needs for a layer's experts.
	mostChunk = 8192
	// A decode pass and a short prompt fit the base chunk. Its compute buffer is about this large at most.
	leastBaseChunk = 64
	usualBaseBytes = 256 * units.MiB
	// Longer chunks may take one part in so many from the cache, for the KV of sliding windows.
	windowShare = 8
)

// chooseChunks sets the chunks of a tier's plan, whose parts have no caches yet. Every chunk of a prompt pulls nearly
// all experts over the link, so it is as long as the cache can make room for.
func (pl *planner) chooseChunks(p *Plan) {
	computeBytes := func(tokens int) int64 { return pl.n.shape.computeBytes(tokens, p.ContextTokens) }
	// A sliding window's KV has room for the longest pass, and unlike the compute buffer it keeps that for good.
	windowBytes := func(tokens int, part Part) int64 {
		if p.KVInRAM {
			return 0
		}
		longer, span := *p, pl.n.Span(part.FirstLayer, part.Layers)
		longer.ChunkTokens = tokens
		return pl.kvBytes(&longer, span) - pl.kvBytes(p, span)
	}
	// fits reports whether every card has room for a pass of that many tokens, and for some of its cache beside that.
	fits := func(tokens int, kept func(Part) int64) bool {
		return !slices.ContainsFunc(p.Parts, func(part Part) bool {
			more := computeBytes(tokens)*11/10 - computeBytes(leastChunk) + windowBytes(tokens, part)
			return more > part.spareBytes()-kept(part)
		})
	}
	oneStage := func(Part) int64 { return pl.n.LayerExpertBytes }
	wholeCache := func(part Part) int64 {
		if pl.o.CacheBytes > 0 {
			return int64(pl.o.CacheBytes)
		}
		return pl.n.Span(part.FirstLayer, part.Layers).ExpertBytes
	}

	allows := func(tokens int) bool {
		costly := func(part Part) bool { return windowBytes(tokens, part) > part.spareBytes()/windowShare }
		return fits(tokens, oneStage) && pl.ramAllows(*p, tokens) && !slices.ContainsFunc(p.Parts, costly)
	}

	chunk := leastChunk
	for chunk < min(mostChunk, p.ContextTokens) && allows(chunk+leastChunk) {
		chunk += leastChunk
	}
	base := leastChunk
	for base > leastBaseChunk && computeBytes(base) > usualBaseBytes && !fits(base, wholeCache) {
		base /= 2
	}
	for base >= leastChunk && base < chunk && fits(base+leastChunk, wholeCache) {
		base += leastChunk
	}
	p.ChunkTokens = chunk
	p.BaseChunkTokens = base
}

// ramAllows reports whether the inputs of a longer chunk, which lie in RAM, would push no expert out of it.
func (pl *planner) ramAllows(p Plan, chunk int) bool {
	room := func() int64 {
		ram := pl.hostNeeds(&p, 0)
		return ram.BudgetBytes - ram.UsedBytes()
	}
	before := room()
	p.ChunkTokens = chunk
	if before >= pl.n.ExpertBytes {
		return room() >= pl.n.ExpertBytes
	}
	return room() >= before-before/32
}
