package tier

import (
	"shale/engine/ggml"
	"shale/engine/tier/policy"
)

// loan is what the cache has given up for prefills since the last decode pass. It lends a stage by handing over a
// chunk's memory, and room for the compute buffer by freeing chunks.
type loan struct {
	active  bool
	refills bool // a long prefill has taken much. What a short one takes, the misses of decode passes bring back as cheaply
	// baseBytes is the compute buffer that the card has room for beside the whole cache. It is 0 while that buffer may
	// not take from the cache.
	baseBytes int64
	// A backend keeps its scratch memory until its stream is closed, so such a prefill runs on a stream of its own.
	stream    ggml.Stream
	hasStream bool
}

// withScratch adds what a backend takes beside a compute buffer, for activations in its kernels' own formats.
func withScratch(computeBytes int64) int64 { return computeBytes + computeBytes/10 }

// Lent reports whether a prefill has some of the cache. Reclaim must then come before the next decode pass.
func (t *Tier) Lent() bool { return t.loan.active }

// MostComputeBytes is the largest compute buffer that the cache can make room for, beside one of baseBytes.
func (t *Tier) MostComputeBytes(baseBytes int64) int64 {
	return max(baseBytes, (baseBytes+t.store.lendableBytes())*10/11)
}

// Lend lets the compute buffer grow past baseBytes at the cache's expense, until Reclaim.
func (t *Tier) Lend(baseBytes int64) (err error) {
	if t.loan.hasStream {
		return nil
	}
	if t.loan.stream, err = t.device.NewStream(); err != nil {
		return err
	}
	t.loan.hasStream = true
	t.loan.baseBytes = baseBytes
	t.beginLoan()
	return nil
}

func (t *Tier) beginLoan() {
	if !t.loan.active {
		t.loan.active = true
		clear(t.programs)
	}
}

// MakeRoom implements ggml.Interceptor. It frees the last chunks first, so the second stage goes last, and the first
// never.
func (t *Tier) MakeRoom(computeBytes int64) {
	if !t.loan.hasStream {
		return
	}
	t.awaitCopies()
	for i := len(t.store.chunks) - 1; i > 0 && t.store.freedBytes() < withScratch(computeBytes)-t.loan.baseBytes; i-- {
		if t.store.chunks[i].freed() {
			continue
		}
		t.mu.Lock()
		t.policy.Lend(i)
		if t.store.freedBytes() == 0 {
			t.stats.Loans++
		}
		t.mu.Unlock()
		t.store.free(i)
	}
}

// lendStage empties a chunk for a prefill.
func (t *Tier) lendStage(chunk int) {
	t.beginLoan()
	t.prefill.memory[chunk].layer = nil
	t.mu.Lock()
	defer t.mu.Unlock()
	t.policy.Lend(chunk)
}

// Reclaim takes back what prefills have borrowed, and after a long one fills it with the experts that its end used.
// The card must be idle, and the compute buffer as small as before. If another program has taken the room, the cache shrinks.
func (t *Tier) Reclaim() error {
	if !t.loan.active {
		return nil
	}
	refills := t.loan.refills
	t.endLoan()
	if t.store.restore() != nil {
		return t.Resize(t.store.bytes() - t.store.freedBytes())
	}
	if !refills {
		return nil
	}
	t.mu.Lock()
	copies := t.policy.Refill(t.tuning.RefillShare)
	t.mu.Unlock()
	t.fillCache(copies)
	return nil
}

func (t *Tier) endLoan() {
	t.loan.stream.Close()
	t.loan = loan{}
	clear(t.programs)
}

// fillCache copies many experts to an idle card, and waits for that.
func (t *Tier) fillCache(copies []policy.Copy) {
	for _, c := range copies {
		t.layers[c.Layer].readAhead(c.Expert, 1)
	}
	for _, c := range copies {
		l := t.layers[c.Layer]
		carrier := t.tuning.path(l).Demand
		if carrier == MainStream { // which llama.cpp shows only during a pass
			carrier = SideStream
		}
		t.store.upload(t.queue(carrier), l, c.Expert, l.bank, c.Slot, 1)
	}
	t.awaitCopies()
}
