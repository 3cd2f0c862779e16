package tier

import (
	"shale/engine/tier/policy"
	"shale/internal/fault"
	"shale/internal/units"
)

// chunkBytes is the size of most allocations of the cache, and so the step in which it is lent.
const chunkBytes = 512 * units.MiB

// SmallestBytes is the least that the cache can do with. Call it after Start.
func (t *Tier) SmallestBytes() int64 { return policy.Smallest(t.classes, t.layers[0].experts) }

// SizeFor is the size that the cache would have with room for that many bytes.
func (t *Tier) SizeFor(bytes int64) (size int64) {
	layout, _ := policy.Divide(t.classes, t.layers[0].experts, bytes, chunkBytes)
	for _, chunk := range layout.Chunks {
		size += chunk
	}
	return max(size, t.SmallestBytes())
}

// allocate gives the tier an empty cache in place of the one it has. After an error that is incomplete.
func (t *Tier) allocate(bytes int64) error {
	layout, ok := policy.Divide(t.classes, t.layers[0].experts, bytes, chunkBytes)
	if !ok {
		return fault.New(fault.TooLarge, "The expert tier needs %s of VRAM for its cache, but %s is left.",
			units.Bytes(t.SmallestBytes()), units.Bytes(max(bytes, 0)))
	}
	return t.arrange(layout)
}

func (t *Tier) arrange(layout policy.Layout) error {
	clear(t.programs)
	err := t.store.arrange(layout)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.policy.Arrange(layout)
	t.stats.CacheBytes = t.store.bytes()
	t.stats.Slots = layout.Slots()
	return err
}

// Resize gives the cache another size, or as much of that as the card has room for, and fills it with the most used
// experts. The card must be idle, and the compute buffer as Reclaim needs it. The smallest cache is a single chunk,
// which is never freed, so no other program can leave the tier without one.
//
// Every chunk is laid out anew, since each layer's experts are in one chunk, and no layer can do without.
func (t *Tier) Resize(bytes int64) error {
	if err := t.ResizeEmpty(bytes); err != nil {
		return err
	}
	routes, _ := t.Heat()
	t.Warm(routes)
	return nil
}

// ResizeEmpty is Resize without the filling.
func (t *Tier) ResizeEmpty(bytes int64) error {
	t.awaitCopies()
	t.endLoan()
	for t.allocate(max(bytes, t.SmallestBytes())) != nil {
		if bytes <= t.SmallestBytes() {
			return t.allocate(t.SmallestBytes())
		}
		bytes = min(bytes-chunkBytes, t.store.bytes()-t.store.freedBytes())
	}
	return nil
}

// Warm fills the cache anew with the experts that an earlier run used most, given its Heat. The card must be idle.
// It ignores counts of another shape.
func (t *Tier) Warm(routes []uint32) {
	if len(routes) != len(t.layers)*t.layers[0].experts || t.Lent() {
		return
	}
	t.awaitCopies()
	t.mu.Lock()
	t.policy.Arrange(t.store.layout)
	copies := t.policy.Warm(routes)
	t.mu.Unlock()
	t.fillCache(copies)
}
