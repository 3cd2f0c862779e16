package tier

import (
	"errors"
	"slices"

	"shale/engine/ggml"
	"shale/engine/tier/policy"
)

// shareTokens is the longest prefill that gives the CPU a share. In a longer one hardly an expert has so few tokens
// that the CPU would compute them sooner than the link copies it.
const shareTokens = 1024

// cpuShare is the CPU's part of a layer of a prefill: the experts that few tokens chose. The card computes their routes
// too, from whatever its stage holds, and the CPU's rows then take the place of those results.
type cpuShare struct {
	misses         []policy.Miss
	rows           int
	node, from, at *ggml.Tensor // the operation that puts the rows in place, and its inputs
}

func (t *Tier) sharesPrefill(c *cut) bool {
	return c.Tokens() <= shareTokens && t.cpu != nil && c.layer.expert != nil
}

// chooseCPUShare takes the CPU's share out of the experts that the stage needs.
func (t *Tier) chooseCPUShare(c *cut, s *stage) {
	state, l := &t.prefill, c.layer
	share := &state.share
	share.rows = 0
	if !t.sharesPrefill(c) {
		return
	}
	onCard := slices.Clone(s.has)
	for expert := range onCard {
		onCard[expert] = onCard[expert] || t.policy.Slot(l.index, int32(expert)) != policy.None
	}
	places := t.staging.Places()
	routing := policy.Routing{Layer: l.index, IDs: state.ids, Costs: t.tuning.costs(l, c.Tokens())}
	t.mu.Lock()
	share.misses = t.policy.CPUShare(routing, onCard, len(places))
	t.mu.Unlock()
	for _, m := range share.misses {
		for _, route := range m.Routes {
			places[share.rows] = int32(route)
			share.rows++
		}
		state.needed[m.Expert] = false
		l.readAhead(m.Expert, 1)
	}
}

// startCPUShare sets the CPU to work, once the link has been.
func (t *Tier) startCPUShare(c *cut) error {
	share := &t.prefill.share
	if share.rows == 0 {
		return nil
	}
	if err := t.launcher.Submit(); err != nil {
		return err
	}
	t.cpu.start(c.layer, share.misses, ggml.View[float32](t.staging.Inputs(c.Tokens())))
	return nil
}

// finishCPUShare queues the CPU's rows behind the down product, unless launching that has failed.
func (t *Tier) finishCPUShare(c *cut, launchErr error) error {
	share := &t.prefill.share
	if share.rows == 0 {
		return launchErr
	}
	if err := errors.Join(launchErr, t.cpu.wait()); err != nil {
		return err
	}
	if share.node == nil {
		share.node = t.heap.Tensor()
		share.from = t.heap.Tensor()
		share.at = t.heap.Tensor()
	}
	t.mu.Lock()
	t.stats.CPUShare += int64(share.rows)
	t.mu.Unlock()
	t.staging.SendRows(t.launcher.Stream, share.rows)
	t.staging.Barrier(t.launcher.Stream)
	return t.launcher.Launch(t.staging.Scatter(share.node, share.from, share.at, c.Down(), share.rows))
}
