package tier

import (
	"slices"

	"shale/engine/tier/cache"
	"shale/fault"
	"shale/units"
)

// chunkBytes is the size of one allocation of the cache. Some drivers refuse twice as much.
const chunkBytes = units.GiB

// SmallestBytes is the least that the cache can do with. Call it after Start.
func (t *Tier) SmallestBytes() int64 { return cache.Smallest(t.classes, t.layers[0].experts) }

// allocate gives the tier an empty cache in place of the one it has.
func (t *Tier) allocate(bytes int64) error {
	experts := t.layers[0].experts
	layout, ok := cache.Divide(t.classes, experts, bytes, chunkBytes)
	if !ok {
		return fault.New(fault.TooLarge, "The expert tier needs %s of VRAM for its cache, but %s is left.",
			units.Bytes(t.SmallestBytes()), units.Bytes(max(bytes, 0)))
	}
	if t.store != nil {
		t.store.close()
	}
	clear(t.programs)
	t.prompt.stages = [2]stage{}
	var err error
	t.store, err = newStore(t.lib.Library, t.device, t.layers, t.classes, layout)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cache, t.stats.CacheBytes, t.stats.Slots = cache.New(layout, experts), 0, 0
	if err == nil {
		t.stats.CacheBytes, t.stats.Slots = t.store.bytes(), layout.Slots()
	}
	return err
}

// Resize gives the cache another size, or the smallest if the card has no room for that one, and fills it with the
// most used experts. The card must be idle. After an error every pass fails, until a Resize succeeds.
//
// Every chunk is laid out anew, since each layer's experts are in one chunk, and no layer can do without.
func (t *Tier) Resize(bytes int64) error {
	t.ahead.side.settle()
	t.resizes++
	if err := t.allocate(max(bytes, t.SmallestBytes())); err != nil {
		if err := t.allocate(t.SmallestBytes()); err != nil {
			return err
		}
	}
	t.Warm(slices.Clone(t.routes))
	return nil
}
