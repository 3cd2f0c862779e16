package engine

import (
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"time"

	"shale/engine/plan"
	"shale/engine/runner"
	"shale/internal/options"
	"shale/internal/units"
)

const (
	// tendEvery keeps ahead of a game that is loading its textures.
	tendEvery = 500 * time.Millisecond
	// Windows evicts the memory of an idle card that drives no display.
	heartbeatEvery = 10 * time.Second
)

// tender shares a model's cards with the rest of the PC.
type tender struct {
	engine  *Engine
	model   *model
	cards   []runner.Card
	sharers []runner.Sharer // by card; none if the caches keep their size
	notes   []string        // the model's at load

	published []int64 // the size of each cache that the model's info has
	full      bool    // the last resize failed
}

// tend starts looking after a model's cards, until the model is freed.
func (e *Engine) tend(m *model, p plan.Plan, o options.Engine) {
	t := &tender{engine: e, model: m, cards: m.weights.Cards, notes: m.info.Notes}
	// A cache that the user has sized stays so, and so does one on a card whose reading the user has overruled.
	for i := 0; i < len(m.runner.Tier) && o.CacheBytes == 0 && o.FreeBytes == 0; i++ {
		t.published = append(t.published, m.runner.Memory(i).CacheBytes)
		t.sharers = append(t.sharers, runner.Sharer{
			FullBytes: m.runner.Memory(i).CacheBytes, LeastBytes: m.runner.Tier[i].SmallestBytes(),
			ReserveBytes: p.Parts[i].ReserveBytes, KeepBytes: p.Parts[i].EncoderBytes,
		})
	}
	var share, beat <-chan time.Time
	if t.sharers != nil {
		share = time.Tick(tendEvery)
	}
	if runtime.GOOS == "windows" && len(t.cards) > 0 {
		beat = time.Tick(heartbeatEvery)
	}
	go func() {
		for {
			select {
			case <-m.alive.Done():
				return
			case now := <-share:
				t.share(now)
			case <-beat:
				t.between(func() error { return m.runner.Touch() })
			}
		}
	}()
}

// between runs f between two passes, unless the model is not, or no longer, the engine's.
func (t *tender) between(f func() error) {
	_ = t.engine.between(t.model.alive, func(m *model) { // its only error is that the model is gone
		if m != t.model {
			return
		}
		if err := f(); err != nil {
			slog.Warn("tending the cards", "error", err)
		}
	})
}

func (t *tender) share(now time.Time) {
	for i, free := range t.freeBytes() {
		has := t.model.runner.Tier[i].Stats().CacheBytes
		want := t.sharers[i].Size(now, has, free)
		// Laying out a cache rounds its size.
		if max(want-has, has-want) > units.MiB || t.full {
			t.between(func() error { return t.resizeCache(i, want) })
		} else if has != t.published[i] { // it could not take back all that it had lent
			t.between(func() error {
				t.publish()
				return nil
			})
		}
	}
}

// resizeCache runs between passes. While the card has no room even for the least that the model needs, requests are
// told so, and every tick tries again.
func (t *tender) resizeCache(card int, bytes int64) error {
	defer t.publish()
	err := t.model.runner.Resize(card, bytes)
	switch {
	case err != nil:
		t.engine.setOutage(t.model, &Outage{
			Cause:  fmt.Sprintf("Other programs have taken the memory of %s that the model needs.", t.cards[card].Name),
			Remedy: "Close one of them. Shale goes on by itself once there is room.",
		})
	case t.full:
		t.engine.setOutage(t.model, nil)
	}
	t.full = err != nil
	return err
}

// freeBytes reads each card. On Windows only DXGI knows how much of a card this process may use.
func (t *tender) freeBytes() []int64 {
	facts := runner.Facts(t.cards)
	for i, c := range t.cards {
		facts[i].FreeBytes, _ = c.Device.Memory()
	}
	if correct := t.engine.config.Machine; correct != nil && runtime.GOOS == "windows" {
		facts = correct(facts).Cards
	}
	free := make([]int64, len(facts))
	for i, c := range facts {
		free[i] = c.FreeBytes
	}
	return free
}

// publish shows the caches' new sizes. It runs between passes.
func (t *tender) publish() {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	info := &t.model.info
	info.Devices, info.Notes = slices.Clone(info.Devices), slices.Clone(t.notes)
	for i, s := range t.sharers {
		d := &info.Devices[i]
		d.CacheBytes = t.model.runner.Memory(i).CacheBytes
		t.published[i] = d.CacheBytes
		slog.Info("the expert cache was resized", "card", d.Name, "bytes", d.CacheBytes)
		if d.CacheBytes < s.FullBytes*9/10 {
			info.Notes = append(info.Notes, fmt.Sprintf("Another program needs memory on %s, so the expert cache has %s of its %s until that is free again.",
				d.Name, units.Bytes(d.CacheBytes), units.Bytes(s.FullBytes)))
		}
	}
}
