package plan

// A hot set has room for four selections of a pass with drafts, or for two of each parallel request's.
const leastHotCells, hotCellsPerRequest = 16384, 4096

// streams reports whether a plan's KV in RAM reaches the card by the cells that attention selects.
func (pl *planner) streams(p *Plan) bool {
	return p.KVInRAM && p.Strategy == Tier && pl.n.shape.selects
}

// streamedLayers is how many layers that attend have the KV k.
func (s shape) streamedLayers(k kv) int64 { return k.indexerValues / (2 * s.indexerSize) }

// hotCells is the size of each layer's hot set. Together they are no smaller than one layer's KV, for which a prefill
// needs the room anyway.
func (pl *planner) hotCells(p *Plan) int64 {
	layers := max(pl.n.shape.streamedLayers(pl.n.Span(0, pl.n.Layers).kv), 1)
	hot := max(leastHotCells, hotCellsPerRequest*p.Parallel, p.ContextTokens/int(layers))
	return cells(min(hot, p.ContextTokens))
}

// streamedBytes divides the streamed KV of some layers between card and RAM. The card keeps the indexer's keys, the
// recurrent state and the hot sets.
func (pl *planner) streamedBytes(p *Plan, k kv) (cardBytes, ramBytes int64) {
	s := pl.n.shape
	ramBytes = s.kvBytes(p, kv{values: k.values - k.indexerValues})
	cardBytes = s.kvBytes(p, k) - ramBytes
	if layers, all := s.streamedLayers(k), cells(p.ContextTokens); layers > 0 {
		cardBytes += ramBytes / layers / all * (max(layers*pl.hotCells(p), all) + int64(p.ChunkTokens))
	}
	return cardBytes, ramBytes
}
