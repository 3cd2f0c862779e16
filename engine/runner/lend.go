package runner

import (
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
)

// computeBuffer is the size of a card's compute buffer for the base chunk and for the full one, both at the context's end.
type computeBuffer struct{ baseBytes, fullBytes int64 }

// measureCompute notes the size of a new context's compute buffers, and replaces any stand-ins with the base chunk's buffers.
func (r *Runner) measureCompute(step plan.Step) error {
	r.fullChunk = r.Chunk()
	r.reserved = 0
	r.baseChunk = min(step.BaseChunkTokens, r.fullChunk)
	if err := r.blankPass(step); err != nil {
		return err
	}
	r.compute = r.compute[:0]
	for _, proxy := range r.weights.proxies {
		r.compute = append(r.compute, computeBuffer{fullBytes: proxy.ComputeBytes()})
		proxy.EndStandIn()
	}
	if err := r.shrinkCompute(); err != nil {
		return err
	}
	for i, proxy := range r.weights.proxies {
		r.compute[i].baseBytes = proxy.ComputeBytes()
	}
	return nil
}

// blankPass has a new context make the buffers that wait for a pass: those of its outputs, and if it gives a head its
// states, its compute buffers once more. The tiers, which have not started or are suspended, compute nothing of it.
func (r *Runner) blankPass(step plan.Step) error {
	tokens := min(llama.MaxOutputs, r.baseChunk, r.Context.Size())
	if err := r.Context.Read(make([]llama.Token, tokens), tokens); err != nil {
		return err
	}
	if step.KV == plan.KVInRAM { // the CPU has written to it
		r.Context.Clear()
	} else {
		r.ClearBlank()
	}
	return nil
}

func (r *Runner) shrinkCompute() error {
	if !r.grown || r.Context.Size() == 0 { // it has none after a failure to grow
		return nil
	}
	r.Wait()
	for _, proxy := range r.weights.proxies {
		proxy.DiscardCompute()
	}
	err := r.Reserve(r.baseChunk)
	r.grown = err != nil
	r.reserved = 0
	return err
}

// noteCaches follows a change of the caches' sizes. The chunk is as long as they can make room for.
func (r *Runner) noteCaches() {
	chunk := r.fullChunk
	for i, t := range r.Tier {
		r.cacheBytes[i] = t.Stats().CacheBytes
		buffer := r.compute[i]
		if most := t.MostComputeBytes(buffer.baseBytes); most < buffer.fullBytes {
			share := float64(most-buffer.baseBytes) / float64(buffer.fullBytes-buffer.baseBytes)
			chunk = min(chunk, r.baseChunk+int(share*float64(r.fullChunk-r.baseChunk)))
		}
	}
	r.LimitChunk(chunk)
}

// ChunkFor divides that many tokens evenly among the fewest passes, and returns the length of one. A short last pass
// would cost the link nearly as much as a long one.
func (r *Runner) ChunkFor(tokens int) int {
	passes := max((tokens+r.Chunk()-1)/r.Chunk(), 1)
	return max((tokens+passes-1)/passes, 1)
}

// prepare readies the cards' memory for a pass that fits the context: a long one may borrow from the caches, and a decode pass needs them back.
func (r *Runner) prepare(tokens int) error {
	switch {
	case r.Tier == nil:
		return nil
	case tokens <= min(tier.DecodeTokens, r.baseChunk):
		r.lookAhead()
		return r.endLoan()
	case tokens <= r.baseChunk:
		return nil
	}
	r.grown = true
	for i, t := range r.Tier {
		if err := t.Lend(r.compute[i].baseBytes); err != nil {
			return err
		}
	}
	return nil
}

// runsAhead reports whether a chunk should return before the card has computed it. That pays only in a compute buffer
// for the context's end, since llama.cpp waits for the card whenever it lays out a larger one. Far from the end, that
// buffer would take too much of the cache.
func (r *Runner) runsAhead(tokens, later int) bool {
	if len(r.Tier) != 1 || later == 0 || tokens <= r.baseChunk || !r.Tier[0].CanRunAhead(min(tokens, later)) {
		return false
	}
	return r.Context.Room()-tokens-later <= r.Context.Size()/2
}

// reserveAhead grows the compute buffer for passes of that many tokens, up to the context's end.
func (r *Runner) reserveAhead(tokens int) error {
	if tokens <= r.reserved {
		return nil
	}
	if err := r.prepare(tokens); err != nil {
		return err
	}
	r.reserved = min(tokens+1, r.Chunk()) // ChunkFor rounds
	return r.Reserve(r.reserved)
}

// endLoan gives the caches back what prefills have borrowed.
func (r *Runner) endLoan() error {
	if err := r.shrinkCompute(); err != nil {
		return err
	}
	for _, t := range r.Tier {
		if !t.Lent() {
			continue
		}
		r.Wait()
		err := t.Reclaim()
		r.noteCaches()
		if err != nil {
			return err
		}
	}
	return nil
}
