package tier

import (
	"shale/engine/ggml"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// stage is a lent chunk that holds one layer.
type stage struct {
	layer *layer
	bank  *bank
	has   []bool    // by expert
	owed  *owedHalf // nil unless it is being filled in halves

	// Behind the last products that read it, where copies are queued without waiting for the card, and behind those of them
	// that come before the down product.
	used, upUsed ggml.Event
}

// stageFor gives a layer its stage, if it does not have it yet. No queued work may be using that.
func (t *Tier) stageFor(l *layer) *stage {
	s, changed := t.takeStage(l)
	if changed {
		t.store.wipe(s.bank)
	}
	return s
}

// takeStage is stageFor without the wiping, and reports whether that is due.
func (t *Tier) takeStage(l *layer) (s *stage, changed bool) {
	index := l.index % len(t.prefill.stages)
	s = &t.prefill.stages[index]
	if s.layer == l {
		return s, false
	}
	s.layer = l
	s.bank, changed = t.store.stage(index, l)
	s.has = append(s.has[:0], make([]bool, l.experts)...)
	s.owed = nil
	return s, changed
}

func (t *Tier) needAll() {
	for expert := range t.prefill.needed {
		t.prefill.needed[expert] = true
	}
}

// lacking returns the experts that a stage's layer needs and the stage lacks: those in RAM alone, and those in the cache.
func (t *Tier) lacking(s *stage) (missing, cached []int32) {
	for expert := range int32(s.layer.experts) {
		switch {
		case !t.prefill.needed[expert] || s.has[expert]:
		case t.policy.Slot(s.layer.index, expert) == policy.None:
			missing = append(missing, expert)
		default:
			cached = append(cached, expert)
		}
	}
	return missing, cached
}

// copyToStage queues experts from the host, which are in ascending order.
func (t *Tier) copyToStage(s *stage, experts []int32, link transfer.Link) {
	for _, r := range s.claimRuns(experts) {
		t.store.upload(link, s.layer, r.first, s.bank, r.first, r.count)
	}
}

// claimRuns counts such experts as the stage's, and returns the runs to copy.
func (s *stage) claimRuns(experts []int32) (runs []run) {
	for _, expert := range experts {
		s.has[expert] = true
		if last := len(runs) - 1; last >= 0 && runs[last].first+int32(runs[last].count) == expert {
			runs[last].count++
		} else {
			runs = append(runs, run{expert, 1})
		}
	}
	for _, r := range runs {
		s.layer.readAhead(r.first, r.count)
	}
	return runs
}
