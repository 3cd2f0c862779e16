package tier

import (
	"errors"
	"fmt"
	"math"
	"time"

	"shale/engine/ggml"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// decodeState is what a decode pass keeps between its layers, and for the next pass.
type decodeState struct {
	sent, scored ggml.Event // after a cut's ids and input; after its guess

	live     Rows // of the next pass; none means all
	usesCPU  bool
	hitShare float64 // of routes that needed no miss of their own, on average
	cpuRows  int     // of this layer

	launched   time.Duration // when the nodes up to this layer's router were launched
	linkFreeAt time.Duration // when the copies on the side stream are expected to end
	cpuFreeAt  time.Duration // and the CPU's experts
	wait, cpu  time.Duration // of this pass
}

// Rows is a range of a pass's tokens.
type Rows struct{ First, Count int }

// Live says that only some tokens of the next decode pass matter. The others are given the experts of the first that
// does, and so cost no miss. Their results are finite, and wrong.
func (t *Tier) Live(rows Rows) { t.decode.live = rows }

// decodePass runs a short pass. Each layer costs one round trip: the card sends the ids, the CPU answers with slots
// and copies, and launches everything up to the next router.
func (t *Tier) decodePass(p *program) error {
	began := t.lib.Clock()
	t.beginDecode(p)
	p.Swap()
	defer p.Swap()
	first := &p.cuts[0]
	t.launcher.Begin(first.own.start)
	t.launcher.Add(p.Nodes[:first.overlap]...)
	if err := t.launcher.LaunchRest(); err != nil {
		return err
	}
	if err := t.request(p, first); err != nil {
		return err
	}
	for i := range p.cuts {
		if err := t.step(p, i); err != nil {
			return err
		}
	}
	t.countPass(p, t.lib.Clock()-began)
	if t.head != nil {
		t.head.download(t.launcher.Stream)
	}
	return nil
}

func (t *Tier) beginDecode(p *program) {
	d := &t.decode
	d.wait = 0
	d.cpu = 0
	// Vulkan reuses the commands and events of the last pass once they have been waited for.
	d.sent.Synchronize()
	d.scored.Synchronize()
	t.side.Wait()
	t.launcher.Use(p.graph, p.id)

	// Waking the team for a rare layer costs more than it saves, so the usual layer decides for the whole pass.
	first := &p.cuts[0]
	tokens := t.liveRows(first).Count
	usual := max(int(math.Round((1-d.hitShare)*float64(tokens*first.layer.used))), 1)
	d.usesCPU = p.needsCPU
	for i := 0; i < len(p.cuts) && !d.usesCPU; i++ {
		l := p.cuts[i].layer
		d.usesCPU = t.tuning.costs(l, tokens).Pays(usual, l.expertBytes)
	}
}

func (t *Tier) liveRows(c *cut) Rows {
	if live := t.decode.live; live.Count > 0 && live.First+live.Count <= c.Tokens() {
		return live
	}
	return Rows{Count: c.Tokens()}
}

func (t *Tier) countPass(p *program, took time.Duration) {
	d := &t.decode
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.opensPass() {
		t.stats.Passes++
	}
	t.stats.Merged += int64(p.Merged)
	t.stats.Wait += d.wait
	t.stats.CPU += d.cpu
	t.stats.Own += took - d.wait - d.cpu
}

// step serves a cut, and launches the nodes up to the next.
func (t *Tier) step(p *program, i int) error {
	c := &p.cuts[i]
	v := t.staging.Views(c.Tokens())
	t.await(v.HostIDs, t.decode.sent)
	if i > 0 {
		p.cuts[i-1].own.noteBusy(t.lib.Clock() - t.decode.launched)
	}
	decision, err := t.route(c, v)
	if err != nil {
		return err
	}
	defer c.unbind(c.bind(c.layer.bank, v.Slots))
	if err := t.launchExperts(p, c, v, decision); err != nil {
		return err
	}
	if t.sendsInputs(c) {
		t.await(v.HostInputs, t.decode.sent) // they must have landed before their place is armed again
	}
	if i+1 < len(p.cuts) {
		if err := t.request(p, &p.cuts[i+1]); err != nil {
			return err
		}
	}
	// On the main stream, the next copies could overtake the prefetches. After the pass, anything could.
	if i+1 == len(p.cuts) || t.tuning.path(p.cuts[i+1].layer).Demand != SideStream {
		t.side.Before(t.launcher.Stream)
	}
	return nil
}

// launchExperts launches a cut's chain and all up to the next router, and prefetches as early as that delays nothing.
func (t *Tier) launchExperts(p *program, c *cut, v *transfer.Views, decision policy.Decision) error {
	shares := len(decision.OnCPU) > 0
	if shares {
		if err := t.shareWithCPU(p, c, v); err != nil {
			return err
		}
		t.launcher.Begin(c.own.gather)
		t.launcher.Add(p.Nodes[c.Last+1 : c.end]...)
	} else {
		t.launcher.Begin(c.own.whole)
		t.launcher.Add(p.Nodes[c.First:c.end]...)
	}
	t.staging.Barrier(t.launcher.Stream)
	if err := t.launcher.LaunchPiece(); err != nil {
		return err
	}
	t.decode.launched = t.lib.Clock()
	if !shares || t.direct == nil {
		if err := t.prefetch(c, v); err != nil {
			return err
		}
	}
	return t.launcher.LaunchRest()
}

// shareWithCPU has the card compute the routes that it has while the CPU computes the others. Then it brings up the
// CPU's rows.
func (t *Tier) shareWithCPU(p *program, c *cut, v *transfer.Views) error {
	t.launcher.Begin(c.own.hits)
	t.launcher.Add(p.Nodes[c.First:c.Last]...)
	t.launcher.Add(c.own.down)
	t.staging.Barrier(t.launcher.Stream)
	launched := t.launcher.LaunchRest()
	if launched == nil && t.direct != nil {
		launched = t.prefetch(c, v)
	}
	began := t.lib.Clock()
	computed := t.cpu.wait() // also after an error, since it reads the staging memory
	t.decode.cpuFreeAt = t.lib.Clock()
	t.decode.cpu += t.decode.cpuFreeAt - began
	if err := errors.Join(launched, computed); err != nil {
		return err
	}
	if t.direct != nil {
		return t.launcher.Launch(t.direct.PullRows(t.decode.cpuRows))
	}
	t.staging.SendRows(t.control(c.layer), t.decode.cpuRows)
	t.side.Before(t.launcher.Stream)
	return nil
}

func (t *Tier) sendsInputs(c *cut) bool { return t.decode.usesCPU && c.layer.expert != nil }

// request queues the downloads that a cut needs, and behind them the work that needs no answer.
func (t *Tier) request(p *program, c *cut) error {
	v := t.staging.Views(c.Tokens())
	ggml.Arm(v.HostIDs)
	if t.sendsInputs(c) {
		ggml.Arm(v.HostInputs)
	}
	if t.direct != nil {
		return t.requestDirectly(p, c, v)
	}
	return t.requestCopies(p, c, v)
}

func (t *Tier) requestDirectly(p *program, c *cut, v *transfer.Views) error {
	if c.own.guesses {
		ggml.Arm(v.HostScores)
	}
	t.launcher.Begin(c.own.overlap)
	t.launcher.Add(c.own.requests...)
	t.launcher.Add(p.Nodes[c.overlap:c.First]...)
	err := t.launcher.LaunchRest()
	t.launcher.Stream.Record(t.decode.sent)
	t.launcher.Stream.Record(t.decode.scored)
	return err
}

func (t *Tier) requestCopies(p *program, c *cut, v *transfer.Views) error {
	main := t.launcher.Stream
	downloadIDs(main, v.HostIDs, c.IDs)
	if t.sendsInputs(c) {
		main.Download(v.HostInputs, c.Input)
	}
	main.Record(t.decode.sent)

	t.launcher.Begin(c.own.overlap)
	t.launcher.Add(p.Nodes[c.overlap:c.First]...)
	if c.own.guesses {
		t.launcher.Add(c.own.guess.Node)
	}
	if t.launcher.Len() == 1 {
		return nil
	}
	if err := t.launcher.LaunchRest(); err != nil {
		return err
	}
	if c.own.guesses {
		ggml.Arm(v.HostScores)
		main.Download(v.HostScores, v.Scores)
		main.Record(t.decode.scored)
	}
	return nil
}

// downloadIDs packs the ids, which are the first few columns of a sorted matrix.
func downloadIDs(s ggml.Stream, to []byte, ids *ggml.Tensor) {
	row := 4 * ids.Shape[0]
	if ids.Shape[1] == 1 || ids.Stride[1] == row {
		s.Download(to, ids)
		return
	}
	s.DownloadRows(to, ids, ggml.Rows{Count: ids.Shape[1], Bytes: row, TensorStride: ids.Stride[1], HostStride: row})
}

// await returns when a requested download has landed. Watching the memory saves a Vulkan submission and a wake-up in
// every layer. The driver's own wait for the event behind it covers a card that is slow, or that has failed.
func (t *Tier) await(b []byte, behind ggml.Event) {
	b = b[ggml.Arrived(b):]
	if len(b) == 0 {
		return
	}
	began := t.lib.Clock()
	for ; len(b) > 0; b = b[ggml.Arrived(b):] {
		if t.lib.Clock()-began >= t.tuning.Watch {
			behind.Synchronize()
			break
		}
	}
	t.decode.wait += t.lib.Clock() - began
}

// checkIDs guards the copies against a router that produced no expert, as one fed with NaN can.
func checkIDs(ids []int32, l *layer) error {
	for _, id := range ids {
		if id < 0 || int(id) >= l.experts {
			return fmt.Errorf("the router of layer %d chose expert %d of %d", l.index, id, l.experts)
		}
	}
	return nil
}
