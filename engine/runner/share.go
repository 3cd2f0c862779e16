package runner

import (
	"time"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/internal/units"
)

const (
	// giveBytes is what a cache gives up beyond the reserve, since a program that has begun to take VRAM wants more.
	giveBytes = 768 * units.MiB
	// takeBytes is the least worth growing by, short of the full size. It is more than giveBytes, so the two never alternate.
	takeBytes = units.GiB
	// calmTime is how long memory must stay free before a cache takes it: a game frees much between two levels.
	calmTime = 20 * time.Second
)

// CacheSizer decides how large a card's cache may be while other programs come and go.
type CacheSizer struct {
	FullBytes    int64 // the cache's size with the card to itself, which it never passes
	LeastBytes   int64
	ReserveBytes int64
	KeepBytes    int64 // for a picture encoder, which holds no memory while it is idle

	roomySince time.Time
}

// leastFreeBytes is the part of a card's reserve that must stay free. Drivers take their scratch memory out of the rest.
func leastFreeBytes(reserveBytes int64) int64 { return reserveBytes / 3 }

// Size returns the size that a cache should have, given the card's free memory.
func (s *CacheSizer) Size(now time.Time, cacheBytes, freeBytes int64) int64 {
	spare := freeBytes - s.ReserveBytes - s.KeepBytes
	lacking := s.FullBytes - cacheBytes
	switch {
	case freeBytes < leastFreeBytes(s.ReserveBytes):
		s.roomySince = time.Time{}
		return min(max(cacheBytes+freeBytes-s.ReserveBytes-giveBytes, s.LeastBytes), cacheBytes)
	case lacking <= 0 || spare < min(takeBytes, lacking+giveBytes/2):
		s.roomySince = time.Time{}
	case s.roomySince.IsZero():
		s.roomySince = now
	case now.Sub(s.roomySince) >= calmTime:
		s.roomySince = time.Time{}
		return cacheBytes + min(lacking, spare)
	}
	return cacheBytes
}

// Resize gives a card's tier a cache of about that size, or as much of it as there is room for. After an error, no pass
// runs until a Resize succeeds.
func (r *Runner) Resize(card int, bytes int64) error {
	if err := r.endLoan(); err != nil {
		return err
	}
	r.Wait()
	defer r.noteCaches()
	return r.Tier[card].Resize(bytes)
}

// Touch gives each card a moment's work. Windows evicts the memory of an idle card that drives no display.
func (r *Runner) Touch() error {
	heap := r.weights.lib.NewHeap()
	defer heap.Close()
	for _, card := range r.weights.Cards {
		if err := touch(r.weights.lib.Library, heap, card.Device); err != nil {
			return err
		}
	}
	return nil
}

func touch(lib *ggml.Library, heap *ggml.Heap, device ggml.Device) error {
	const bytes = 4 * units.KiB
	buffer, err := device.Allocate(bytes)
	if err != nil {
		return err
	}
	defer buffer.Close()
	lib.Zero(heap.Tensor().Define(gguf.I8, bytes, 1, 1).Place(buffer, 0), 0, bytes)
	return nil
}
