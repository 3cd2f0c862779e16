package tier

// A prefill can run ahead of the card: its last layers take all their experts, so they need no answer from their
// routers, and are queued at once. The pass then returns while the card still has them to compute, and llama.cpp
// prepares the next chunk meanwhile. That takes it about an eighth of a chunk's time.

// CanRunAhead reports whether a prefill of that many tokens would follow RunAhead.
func (t *Tier) CanRunAhead(tokens int) bool {
	return t.tuning.AheadLayers > 0 && tokens >= t.tuning.TwoStageTokens
}

// RunAhead says whether another long chunk follows the next pass at once.
func (t *Tier) RunAhead(follows bool) { t.prefill.mayRunAhead = follows }

// runsAhead reports whether the cuts from i on are queued without their ids.
func (t *Tier) runsAhead(p *program, i int) bool {
	state := &t.prefill
	if !state.mayRunAhead || !state.nearAll || len(p.cuts)-i > t.tuning.AheadLayers {
		return false
	}
	for _, c := range p.cuts[i:] {
		if !t.CanRunAhead(c.Tokens()) || t.sharesPrefill(&c) || t.tuning.path(c.layer).Demand != SideStream {
			return false
		}
	}
	return true
}

// queueAhead queues the cuts from first on. The side stream waits for each stage to come free.
func (t *Tier) queueAhead(p *program, first int) error {
	t.awaitWriters()
	t.needAll()
	for i := first; i < len(p.cuts); i++ {
		s, changed := t.takeStage(p.cuts[i].layer)
		if s.owed == nil {
			t.side.After(s.used)
		}
		if changed {
			t.store.wipeGaps(t.side, s.layer, s.bank, wholeExpert, t.staging.Zeros())
		}
		if err := t.prefillLayer(p, i); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stats.LayersAhead += int64(len(p.cuts) - first)
	return nil
}
