package tier

import (
	"cmp"
	"slices"

	"shale/engine/tier/cache"
)

// Warm fills the cache with the experts that an earlier run used most, given its Heat. The card must be idle.
// It ignores counts of another shape.
func (t *Tier) Warm(routes []uint32) {
	if len(routes) != len(t.routes) {
		return
	}
	t.reclaim()
	experts := t.layers[0].experts
	keys := make([]int, len(routes))
	for i := range keys {
		keys[i] = i
	}
	slices.SortStableFunc(keys, func(a, b int) int { return cmp.Compare(routes[b], routes[a]) })
	taken := map[*bank]int{}
	keys = slices.DeleteFunc(keys, func(key int) bool {
		b := t.layers[key/experts].bank
		taken[b]++
		return routes[key] == 0 || taken[b] > b.slots
	})
	t.mu.Lock()
	// The least used go in first, and so are the first to leave.
	for _, key := range slices.Backward(keys) {
		l, expert := t.layers[key/experts], int32(key%experts)
		if t.cache.Step(); t.cache.Slot(l.index, expert) == cache.None {
			l.prefetch(expert, 1)
			t.store.upload(t.ahead.side, l, expert, l.bank, t.cache.Admit(l.index, expert, false), 1)
		}
	}
	t.mu.Unlock()
	t.ahead.side.settle()
}
