package tier

import (
	"time"

	"shale/engine/tier/policy"
)

// Stats count a tier's work. Routes are counted in decode passes only: a prefill needs nearly every expert.
type Stats struct {
	policy.Counts
	CacheBytes      int64 // what is lent to a prefill included
	Slots, Filled   int
	Layers          int
	KernelLayers    int   // whose experts the CPU computes with our kernels, not with ggml's
	Experts         int   // in a layer
	CPUShare        int64 // routes of prefills that the CPU computed
	Loans           int64 // how often the cache has made room for a prefill's compute buffer
	LayersAhead     int64 // of prefills, that were queued without waiting for the card
	LayersInHalves  int64 // and whose only stage was filled in halves
	Merged          int64 // launches that merged matrices saved
	Passes          int64
	Graphs          int64 // of decode passes, that were new to the tier
	KVReads, KVHits int64 // cells of a streamed KV that attention read, and those of them that were on the card

	Wait, CPU, Own time.Duration // of decode passes: waiting for the card, for the CPU's share, and all the rest
}

// Plus adds the counts of a tier that has other layers of the same passes.
func (s Stats) Plus(o Stats) Stats {
	s.Hits += o.Hits
	s.Copied += o.Copied
	s.Computed += o.Computed
	s.Guesses += o.Guesses
	s.GuessesCaught += o.GuessesCaught
	s.CacheBytes += o.CacheBytes
	s.Slots += o.Slots
	s.Filled += o.Filled
	s.Layers += o.Layers
	s.KernelLayers += o.KernelLayers
	s.CPUShare += o.CPUShare
	s.Loans += o.Loans
	s.LayersAhead += o.LayersAhead
	s.LayersInHalves += o.LayersInHalves
	s.Merged += o.Merged
	s.KVReads += o.KVReads
	s.KVHits += o.KVHits
	s.Wait += o.Wait
	s.CPU += o.CPU
	s.Own += o.Own
	return s
}

// Stats returns the counts so far. It is safe for concurrent use after Start, and never waits for the card.
func (t *Tier) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.stats
	s.Counts = t.policy.Counts
	s.Filled = t.policy.Filled()
	return s
}

// Heat is policy.Policy.Heat. It is as safe as Stats.
func (t *Tier) Heat() (routes []uint32, cached []bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.policy.Heat()
}
