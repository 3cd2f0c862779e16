package tier

import (
	"fmt"
	"math"
	"time"

	"shale/engine/ggml"
)

// window is the state of a short pass, kept for its buffers.
type window struct {
	misses  []miss
	counts  []int  // of each miss's routes
	onCPU   []miss // a prefix of misses
	cpuRows int
	usesCPU bool
	hitting float64 // the share of routes that needed no miss of their own, on average
	wait    time.Duration
	cpu     time.Duration
}

// runWindow runs a short pass. Each layer costs one round trip: the card sends the ids, the CPU answers with slots
// and copies, and launches everything up to the next router.
func (t *Tier) runWindow(p *program) error {
	began := time.Now()
	t.window.wait, t.window.cpu = 0, 0
	t.reclaim()
	t.ahead.recycle()
	first := &p.cuts[0]
	// Waking the team for a rare layer costs more than it saves, so the usual layer decides for the whole pass.
	usual := int(math.Round((1 - t.window.hitting) * float64(first.tokens*first.layer.used)))
	t.window.usesCPU = t.tuning.Costs.Pays(max(usual, 1), first.layer.expertBytes)
	t.launch.begin(first.own.head, p.graph.Nodes()[:first.aside])
	if err := t.launchRest(p); err != nil {
		return err
	}
	if err := t.request(p, first); err != nil {
		return err
	}
	for i := range p.cuts {
		var next *cut
		if i+1 < len(p.cuts) {
			next = &p.cuts[i+1]
		}
		if err := t.step(p, &p.cuts[i], next); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if first.layer.index == 0 { // with KV in RAM, a pass comes as many graphs
		t.stats.Passes++
	}
	t.stats.Wait, t.stats.CPU = t.stats.Wait+t.window.wait, t.stats.CPU+t.window.cpu
	t.stats.Own += time.Since(began) - t.window.wait - t.window.cpu
	return nil
}

// step serves one cut, and launches the nodes up to the next.
func (t *Tier) step(p *program, c, next *cut) error {
	v := t.board.views(c.tokens)
	t.await(v.hostIDs, t.ahead.sent.Synchronize)
	t.ahead.measure()
	if err := t.route(c, v); err != nil {
		return err
	}
	defer c.unbind(c.bind(c.layer.bank, v.slots))
	if len(t.window.onCPU) == 0 {
		t.launch.begin(c.own.whole, p.graph.Nodes()[c.first:c.end])
	} else {
		if err := t.share(p, c); err != nil {
			return err
		}
		t.launch.begin(c.own.gather, p.graph.Nodes()[c.last+1:c.end])
	}
	t.seal()
	if err := t.launchPiece(p); err != nil {
		return err
	}
	if err := t.copyAhead(c, v); err != nil {
		return err
	}
	if err := t.launchRest(p); err != nil {
		return err
	}
	if t.window.usesCPU {
		t.await(v.hostX, t.ahead.sent.Synchronize) // it must have landed before its place is armed again
	}
	if next != nil {
		if err := t.request(p, next); err != nil {
			return err
		}
	}
	if next == nil || !t.tuning.SideDemand {
		t.ahead.join(t.launch.main)
	}
	return nil
}

// share has the card compute the routes that it has while the CPU computes the others, and sends up the CPU's rows.
func (t *Tier) share(p *program, c *cut) error {
	t.launch.begin(c.own.hits, p.graph.Nodes()[c.first:c.last])
	t.launch.nodes = append(t.launch.nodes, c.own.down)
	t.seal()
	launched := t.launchRest(p)
	began := time.Now()
	err := t.cpu.wait()
	t.window.cpu += time.Since(began)
	if launched != nil {
		return launched
	}
	t.board.sendRows(t.demand(), t.window.cpuRows)
	t.ahead.join(t.launch.main)
	return err
}

// seal follows a short pass's copies, unless threads have written them.
func (t *Tier) seal() {
	if t.tuning.Writers == 0 || !t.tuning.SideDemand {
		t.sealMain()
	}
}

func (t *Tier) sealMain() {
	if t.device.Backend == ggml.Vulkan {
		t.board.seal(t.launch.main)
	}
}

// request queues the downloads that a cut needs, and behind them the work that needs no answer.
func (t *Tier) request(p *program, c *cut) error {
	v, main := t.board.views(c.tokens), t.launch.main
	ggml.Arm(v.hostIDs)
	downloadIDs(main, v.hostIDs, c.ids)
	if t.window.usesCPU {
		ggml.Arm(v.hostX)
		main.Download(v.hostX, c.x)
	}
	main.Record(t.ahead.sent)
	t.launch.begin(c.own.aside, p.graph.Nodes()[c.aside:c.first])
	if c.own.guessing {
		t.launch.nodes = append(t.launch.nodes, c.own.guess)
	}
	if len(t.launch.nodes) == 1 {
		return nil
	}
	if err := t.launchRest(p); err != nil {
		return err
	}
	if c.own.guessing {
		ggml.Arm(v.hostScores)
		main.Download(v.hostScores, v.scores)
		main.Record(t.ahead.scored)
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
// every layer. The driver's own wait covers a card that is slow, or that has failed.
func (t *Tier) await(b []byte, wait func()) {
	began := time.Now()
	for b = b[ggml.Arrived(b):]; len(b) > 0; b = b[ggml.Arrived(b):] {
		if time.Since(began) >= t.tuning.Watch {
			wait()
			break
		}
	}
	t.window.wait += time.Since(began)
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
