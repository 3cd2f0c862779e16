package engine

import (
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"shale/engine/plan"
	"shale/engine/runner"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

const (
	// resizeEvery keeps ahead of a game that is loading its textures.
	resizeEvery = 500 * time.Millisecond
	// Windows evicts the memory of an idle card that drives no display.
	heartbeatEvery = 10 * time.Second
	// A cache keeps this share of its size at load when it makes room for another model.
	keptForNeighbour = 0.8
)

// resizer shares a model's cards with the rest of the PC, by resizing its expert caches.
type resizer struct {
	model  *Model
	cards  []runner.Card
	ram    plan.RAM
	sizers []runner.CacheSizer // by card; none if the caches keep their size
	paused atomic.Int32        // while it is not 0, another model is loading into the room that a cache has made
	full   atomic.Bool         // the last resize failed
}

func newResizer(m *Model, p plan.Plan, o options.Engine) *resizer {
	r := &resizer{model: m, cards: m.weights.Cards, ram: p.RAM}
	m.runner.Moved = r.publish
	// A cache that the user has sized stays so, and so does one on a card whose reading the user has overruled.
	if o.CacheBytes > 0 || o.FreeBytes > 0 {
		return r
	}
	for i, tier := range m.runner.Tier {
		r.sizers = append(r.sizers, runner.CacheSizer{
			LeastBytes: tier.SmallestBytes(), ReserveBytes: p.Parts[i].ReserveBytes, KeepBytes: p.Parts[i].EncoderBytes,
		})
	}
	return r
}

// run looks after the cards until the model is freed.
func (r *resizer) run() {
	var resize, beat <-chan time.Time
	if r.sizers != nil {
		resize = time.Tick(resizeEvery)
	}
	if runtime.GOOS == "windows" && len(r.cards) > 0 {
		beat = time.Tick(heartbeatEvery)
	}
	for {
		select {
		case <-r.model.alive.Done():
			return
		case now := <-resize:
			r.followCards(now)
		case <-beat:
			r.betweenPasses(r.model.runner.Touch)
		}
	}
}

func (r *resizer) betweenPasses(f func() error) {
	_ = r.model.sched.Do(r.model.alive, func() { // its only error is that the model is gone
		if err := f(); err != nil {
			slog.Warn("looking after the cards", "error", err)
		}
	})
}

func (r *resizer) followCards(now time.Time) {
	extent := r.model.runner.Extent()
	for i, free := range r.freeBytes() {
		has := r.model.runner.Tier[i].Stats().CacheBytes
		r.sizers[i].FullBytes = extent.FullCacheBytes[i]
		want := r.sizers[i].Size(now, has, free)
		if r.paused.Load() > 0 {
			want = min(want, has)
		}
		switch {
		case max(want-has, has-want) > units.MiB || r.full.Load(): // laying out a cache rounds its size
			r.betweenPasses(func() error {
				if r.model.runner.Extent() != extent { // the card was read while the context changed its size
					return nil
				}
				return r.resizeCache(i, want)
			})
		case has != r.model.shown.Load().Devices[i].CacheBytes: // it could not take back all that it had lent to a prompt
			r.betweenPasses(func() error {
				r.publish()
				return nil
			})
		}
	}
}

// resizeCache runs between passes. While the card has no room even for the least that the model needs, requests are
// told so, and every tick tries again.
func (r *resizer) resizeCache(card int, bytes int64) error {
	defer r.publish()
	err := r.model.runner.Resize(card, bytes)
	wasFull := r.full.Swap(err != nil)
	switch {
	case err != nil:
		r.model.setOutage(fault.New(fault.Unavailable, "Other programs have taken the memory of %s that the model needs.", r.cards[card].Name).
			Fix("Close one of them. Shale goes on by itself once there is room."))
	case wasFull:
		r.model.setOutage(nil)
	}
	return err
}

// freeBytes reads each card. On Windows only DXGI knows how much of a card this process may use.
func (r *resizer) freeBytes() []int64 {
	facts := runner.Facts(r.cards)
	for i, c := range r.cards {
		facts[i].FreeBytes, _ = c.Device.Memory()
	}
	if correct := r.model.config.Machine; correct != nil && runtime.GOOS == "windows" {
		facts = correct(facts).Cards
	}
	free := make([]int64, len(facts))
	for i, c := range facts {
		free[i] = c.FreeBytes
	}
	return free
}

// publish shows the new sizes of the caches and the context. It runs between passes, and holds no lock.
func (r *resizer) publish() {
	m := r.model
	info := m.Info()
	info.Notes = slices.Clone(m.info.Notes)
	info.readMemory(m.runner, r.ram)
	for i, fullBytes := range m.runner.Extent().FullCacheBytes {
		d := info.Devices[i]
		slog.Info("the expert cache was resized", "card", d.Name, "bytes", d.CacheBytes)
		if d.CacheBytes < fullBytes*9/10 {
			info.Notes = append(info.Notes, fmt.Sprintf("Another program or model needs memory on %s, so the expert cache has %s of its %s until that is free again.",
				d.Name, units.Bytes(d.CacheBytes), units.Bytes(fullBytes)))
		}
	}
	m.shown.Store(&info)
}

// SpareBytes is how much of its expert cache on a card the model could give to another without slowing down much.
func (m *Model) SpareBytes(cardKey string) int64 {
	devices := m.shown.Load().Devices
	for i := range m.resizer.sizers {
		if s := &m.resizer.sizers[i]; devices[i].Key == cardKey {
			kept := max(s.LeastBytes, int64(keptForNeighbour*float64(m.runner.Extent().FullCacheBytes[i])))
			return max(devices[i].CacheBytes-kept, 0)
		}
	}
	return 0
}

// MakeRoom shrinks the expert cache on a card by up to SpareBytes. The cache does not grow again before done is called.
func (m *Model) MakeRoom(cardKey string, bytes int64) (done func()) {
	r := m.resizer
	r.paused.Add(1)
	r.betweenPasses(func() error {
		devices := m.shown.Load().Devices
		card := slices.IndexFunc(devices, func(d Device) bool { return d.Key == cardKey })
		bytes = min(bytes, m.SpareBytes(cardKey))
		if bytes <= 0 {
			return nil
		}
		return r.resizeCache(card, devices[card].CacheBytes-bytes)
	})
	return func() { r.paused.Add(-1) }
}
