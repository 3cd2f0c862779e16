package tier

import (
	"slices"

	"shale/engine/ggml"
)

// prefillState is kept between the layers of a prefill, which borrows a chunk of the cache as a stage for one whole
// layer, with every expert at its own index.
type prefillState struct {
	stages   []stage // those of this pass; layer i has stages[i%len(stages)]
	memory   [2]stage
	download ggml.Buffer // the router's output
	ids      []int32     // each token's experts
	needed   []bool      // by expert
	nearAll  bool        // the last layer needed nearly all its experts
	share    cpuShare

	kvUploaded  ggml.Event // see transfer.KVStream
	mayRunAhead bool
}

// The points of the main stream that a prefill watches.
const (
	expertsDone = iota
	routerDone
)

// nearAllShare is the share of a layer's experts from which copying all in long runs is quicker than choosing.
const nearAllShare = 0.9

// prefillPass runs a long pass. The link never waits for the card: whenever a stage is free, it gets the likeliest
// experts of its next layer, until that layer's router has said which are still missing.
func (t *Tier) prefillPass(p *program) error {
	contextStream := t.launcher.Stream
	t.beginPrefill(p)
	ahead, err := t.prefillLayers(p)
	if ahead && err == nil {
		t.launcher.Stream.Record(t.decode.sent)
		contextStream.After(t.decode.sent)
		return nil
	}
	t.endPrefill()
	return err
}

// prefillLayers reports whether it has run ahead of the card.
func (t *Tier) prefillLayers(p *program) (ahead bool, err error) {
	if err := t.launcher.Launch(p.Nodes[:p.cuts[0].overlap]...); err != nil {
		return false, err
	}
	for i := range p.cuts {
		if t.runsAhead(p, i) {
			return true, t.queueAhead(p, i)
		}
		c := &p.cuts[i]
		if err := t.requestIDs(c); err != nil {
			return false, err
		}
		if err := t.stageAhead(p, i); err != nil {
			return false, err
		}
		if err := t.readIDs(c); err != nil {
			return false, err
		}
		if err := t.prefillLayer(p, i); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (t *Tier) beginPrefill(p *program) {
	state := &t.prefill
	t.launcher.Use(p.graph, 0)
	t.launcher.Stream.Synchronize()
	if t.loan.hasStream {
		t.launcher.Stream = t.loan.stream
	}
	t.endPrefill() // the last, if it ran ahead
	stages := 1
	if p.cuts[0].Tokens() >= t.tuning.TwoStageTokens {
		stages = t.store.stages()
		t.loan.refills = true
	}
	state.stages = state.memory[:stages]
	for i := range state.stages {
		t.lendStage(i)
	}
	state.needed = slices.Grow(state.needed[:0], t.layers[0].experts)[:t.layers[0].experts]
	state.nearAll = false
}

// endPrefill waits for all that a prefill has queued.
func (t *Tier) endPrefill() {
	t.awaitCopies()
	if !t.loan.hasStream { // llama.cpp waits for its own stream
		return
	}
	t.launcher.Stream.Synchronize()
	// On Vulkan, an event that has not been waited for points into the stream, which may be closed next.
	for _, event := range t.events() {
		event.Synchronize()
	}
}

// requestIDs queues the downloads that a cut needs.
func (t *Tier) requestIDs(c *cut) (err error) {
	state, main := &t.prefill, t.launcher.Stream
	// The gaps between the ids come along, since Vulkan takes a microsecond for each piece of a copy.
	bytes := int64(c.Tokens()-1)*c.IDs.Stride[1] + 4*int64(c.layer.used)
	if state.download.Size() < bytes {
		state.download.Close()
		if state.download, err = t.device.AllocatePinned(2 * bytes); err != nil {
			return err
		}
	}
	main.Download(state.download.Bytes()[:bytes], c.IDs)
	if t.sharesPrefill(c) {
		main.Download(t.staging.Inputs(c.Tokens()), c.Input)
	}
	t.staging.Mark(main, routerDone)
	main.Record(t.decode.sent)
	return nil
}

// stageAhead prefetches until the router of cut i has run. The stage of the cut before is free once its experts have.
//
// A streamed KV goes before the last stage's experts. A driver may hold it back for as long as the prefetching has more, and
// that ends only with the router, which waits for the KV.
func (t *Tier) stageAhead(p *program, i int) error {
	state := &t.prefill
	for ahead := i; ahead < min(i+len(state.stages), len(p.cuts)); ahead++ {
		c := &p.cuts[ahead]
		lastStage := ahead == i-1+len(state.stages)
		if lastStage && i > 0 && !t.staging.Reached(expertsDone) {
			t.decode.scored.Synchronize()
		}
		if lastStage && t.kv.stream != nil {
			state.kvUploaded.Synchronize()
		}
		if c.Tokens() <= DecodeTokens && i > 0 { // the last layer, which computes only the outputs
			break
		}
		if err := t.feed(t.stageFor(c.layer)); err != nil {
			return err
		}
	}
	return nil
}

// feed copies a stage's likeliest experts, a few at a time, until it has all or the router has run.
func (t *Tier) feed(s *stage) error {
	l := s.layer
	queue := t.queue(t.tuning.path(l).Prefetch)
	t.mu.Lock()
	order := t.policy.Likeliest(l.index)
	t.mu.Unlock()
	batch := max(l.experts/128, 1)
	if t.prefill.nearAll {
		slices.Sort(order)
		batch = max(l.experts/32, 1)
	}
	order = slices.DeleteFunc(order, func(expert int32) bool { return s.has[expert] })
	for experts := range slices.Chunk(order, batch) {
		if t.tuning.LinkShare == 0 || t.staging.Reached(routerDone) {
			break
		}
		slices.Sort(experts)
		t.copyToStage(s, experts, queue)
		if err := queue.Pace(); err != nil {
			return err
		}
	}
	return nil
}

// readIDs waits for the cut's router, and notes which experts it needs.
func (t *Tier) readIDs(c *cut) error {
	state, l := &t.prefill, c.layer
	t.decode.sent.Synchronize()
	t.decode.scored.Synchronize()
	state.ids = state.ids[:0]
	for token := range int64(c.Tokens()) {
		state.ids = append(state.ids, ggml.View[int32](state.download.Bytes()[token*c.IDs.Stride[1]:])[:l.used]...)
	}
	if err := checkIDs(state.ids, l); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.policy.Prefilled(l.index, state.ids, state.needed)
	state.nearAll = float64(count) >= nearAllShare*float64(l.experts)
	return nil
}

// prefillLayer completes the stage of cut i, and launches all up to the next router.
func (t *Tier) prefillLayer(p *program, i int) error {
	c, main := &p.cuts[i], t.launcher.Stream
	s := t.stageFor(c.layer)
	t.chooseCPUShare(c, s)
	if s.owed != nil {
		t.needAll()
	}
	missing, cached := t.lacking(s)
	t.copyToStage(s, missing, t.link(t.tuning.path(c.layer).Demand))
	if err := t.startCPUShare(c); err != nil {
		return err
	}
	// Queueing these takes a while, so link and CPU get their work first.
	for _, expert := range cached {
		t.store.move(main, s.bank, expert, c.layer.bank, t.policy.Slot(c.layer.index, expert))
		s.has[expert] = true
	}
	t.side.Before(main)
	t.awaitWriters()
	t.staging.Barrier(main)

	if err := t.finishCPUShare(c, t.launchProducts(p, c, s)); err != nil {
		return err
	}
	if err := t.launcher.Launch(p.Nodes[c.Last+1 : c.end]...); err != nil {
		return err
	}
	return t.queueUpHalf(p, i+1)
}

// launchProducts launches a cut up to its down product, and marks the stage as free behind that.
func (t *Tier) launchProducts(p *program, c *cut, s *stage) (err error) {
	main := t.launcher.Stream
	defer c.unbind(c.bind(s.bank, c.IDs))
	if t.mayHalve(c) {
		err = t.launchHalves(p, c, s)
	} else {
		err = t.launcher.Launch(p.Nodes[c.overlap : c.Last+1]...)
	}
	t.staging.Mark(main, expertsDone)
	main.Record(t.decode.scored)
	if t.prefill.mayRunAhead || t.mayHalve(c) {
		main.Record(s.used)
	}
	return err
}
