package tier

import (
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// firstBusy stands in for a layer's time until that is measured.
const firstBusy = 200 * time.Microsecond

// noteBusy takes one more measurement.
func (n *ownNodes) noteBusy(took time.Duration) {
	// The bound keeps one pause, such as compiling a kernel, from flooding the link afterwards.
	n.busy += (min(took, 2*max(n.busy, firstBusy)) - n.busy) / 4
}

// prefetch keeps the link busy until the next router: first with the next layer's likely
// misses, then with the experts that the CPU has computed. The next layer's experts wait for the side
// stream, so no slot is used early. Nothing waits for the writers, whose slots count as misses until they have landed.
func (t *Tier) prefetch(c *cut, v *transfer.Views) error {
	t.fillInBackground()
	next := t.after(c.layer)
	if next == nil || t.tuning.path(next).Prefetch != SideStream {
		return nil
	}
	guess := policy.Guess{Layer: next.index}
	if c.own.guesses {
		t.await(v.HostScores, t.decode.scored)
		live := t.liveRows(c)
		guess.Scores = ggml.View[float32](v.HostScores)[live.First*next.experts:][:live.Count*next.experts]
		next.router.Score(guess.Scores)
		guess.Ranks = t.tuning.guessRanks(next, live.Count)
	}
	expertsStart := max(t.decode.launched, t.decode.linkFreeAt, t.decode.cpuFreeAt)
	deadline := expertsStart + time.Duration(t.tuning.LinkShare*float64(c.own.busy))
	spare := deadline - max(t.decode.linkFreeAt, t.lib.Clock())
	budgetBytes := int64(spare.Seconds() * t.tuning.Pinned.BytesPerSecond)

	t.mu.Lock()
	copies := t.policy.Prefetch(guess, budgetBytes, func(layer int) bool { return t.prefetchesBy(SideStream, layer) })
	t.mu.Unlock()
	t.copyExperts(SideStream, copies)
	return t.side.Submit()
}

func (t *Tier) prefetchesBy(c Carrier, layer int) bool {
	return t.tuning.path(t.layers[layer]).Prefetch == c
}

// backgroundExperts is the most that the writers have under way in a decode pass. More would take the memory's
// bandwidth from the CPU's own experts.
const backgroundExperts = 2

// fillInBackground gives idle writers some of the experts that the CPU has computed.
func (t *Tier) fillInBackground() {
	if t.writers == nil || !t.writers.Idle() {
		return
	}
	t.mu.Lock()
	t.policy.Landed()
	copies := t.policy.Background(backgroundExperts, func(layer int) bool { return t.prefetchesBy(Writers, layer) })
	t.mu.Unlock()
	t.copyExperts(Writers, copies)
}
