package tier

// A long prefill whose compute buffer leaves room for only one stage fills it in halves. While the card computes the down
// product of one layer, the link brings the other planes of the next, and while the card reads those, their down plane. So
// the link is as busy as with two stages.

// part is some of an expert's planes.
type part int

const (
	wholeExpert part = iota
	upHalf           // all that come before the down product
	downHalf
)

func (p part) has(l *layer, plane int) bool {
	return p == wholeExpert || (l.planes[plane].weights == l.down) == (p == downHalf)
}

// mayHalve reports whether a cut's stage can be filled in halves, which takes a driver that a prefill can run ahead of.
func (t *Tier) mayHalve(c *cut) bool {
	return len(t.prefill.stages) == 1 && t.CanRunAhead(c.Tokens()) && !t.sharesPrefill(c) && t.tuning.path(c.layer).Demand == SideStream
}

// queueUpHalf follows the launch of the cut before i. It takes all experts, and so needs no answer from the router.
func (t *Tier) queueUpHalf(p *program, i int) error {
	if i == len(p.cuts) || !t.prefill.nearAll || !t.mayHalve(&p.cuts[i-1]) || !t.mayHalve(&p.cuts[i]) {
		return nil
	}
	l, before := p.cuts[i].layer, p.cuts[i-1].layer
	beforeBank := t.prefill.stages[0].bank
	s, changed := t.takeStage(l)
	if overwritesDown(l, s.bank, before, beforeBank) {
		t.side.After(s.used)
	} else {
		t.side.After(s.upUsed)
	}
	t.needAll()
	missing, _ := t.lacking(s)
	s.owed = &owedHalf{runs: s.claimRuns(missing), wipes: changed}
	t.queueHalf(s, upHalf)
	return t.side.Submit()
}

// owedHalf is what a stage has been promised, while only its up half is queued.
type owedHalf struct {
	runs  []run
	wipes bool
}

func (t *Tier) queueHalf(s *stage, half part) {
	if s.owed.wipes {
		t.store.wipeGaps(t.side, s.layer, s.bank, half, t.staging.Zeros())
	}
	for _, r := range s.owed.runs {
		t.store.uploadPart(t.side, s.layer, half, r, s.bank, r.first)
	}
}

// overwritesDown reports whether a layer's up half lies where the layer before, of another class, has its down plane.
func overwritesDown(l *layer, b *bank, before *layer, beforeBank *bank) bool {
	down := before.planeOf(before.down)
	for i := range l.planes {
		if upHalf.has(l, i) && b.offsets[i] < beforeBank.offsets[down+1] && beforeBank.offsets[down] < b.offsets[i+1] {
			return true
		}
	}
	return false
}

// launchHalves launches a cut's products, and between them queues the down half if that is owed.
func (t *Tier) launchHalves(p *program, c *cut, s *stage) error {
	main := t.launcher.Stream
	if err := t.launcher.Launch(p.Nodes[c.overlap:c.Last]...); err != nil {
		return err
	}
	main.Record(s.upUsed)
	if s.owed != nil {
		t.side.After(s.used) // by the layer before
		t.queueHalf(s, downHalf)
		s.owed = nil
		t.side.Before(main)
		t.staging.Barrier(main)
		t.mu.Lock()
		t.stats.LayersInHalves++
		t.mu.Unlock()
	}
	return t.launcher.Launch(c.Down())
}
