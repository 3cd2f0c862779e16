package vision

import (
	"slices"
	"sync"
	"time"

	"shale/engine/ggml"
)

// Stats returns a snapshot. It never waits for an encode.
func (e *Encoder) Stats() Stats {
	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.stats
	s.Times, s.CacheImages, s.CacheBytes, s.CacheBudgetBytes = slices.Clone(s.Times), len(e.cache.entries), e.cache.bytes, e.cache.budgetBytes
	return s
}

// Forget empties the cache. A picture whose Encode has been cancelled by now does not enter it afterwards.
func (e *Encoder) Forget() {
	e.update(func(s *Stats) {
		e.cache = cache{budgetBytes: e.cache.budgetBytes}
		s.Last = Reading{}
	})
}

// Expect counts a picture in Stats.Reading until done is first called.
func (e *Encoder) Expect() (done func()) {
	e.update(func(s *Stats) { s.Reading++ })
	return sync.OnceFunc(func() { e.update(func(s *Stats) { s.Reading-- }) })
}

// Reused counts a picture whose rows were not asked for, since the prompt cache held them.
func (e *Encoder) Reused(l Layout) { e.update(func(s *Stats) { s.count(l, true, 0) }) }

// cached returns a picture's rows and counts the hit, or returns nil.
func (e *Encoder) cached(l Layout) (rows []float32) {
	e.update(func(s *Stats) {
		if rows = e.cache.get(l.key); rows != nil {
			s.count(l, true, 0)
		}
	})
	return rows
}

// place notes where the encoder runs: on a card or, for nil, the CPU.
func (e *Encoder) place(card *ggml.Device, fallback string) {
	e.update(func(s *Stats) {
		s.OnGPU, s.Device, s.Threads, s.Fallback = false, "CPU", e.options.Threads, fallback
		if card != nil {
			s.OnGPU, s.Device, s.Threads = true, card.Description, 0
		}
	})
}

func (e *Encoder) update(change func(*Stats)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(&e.stats)
}

func (s *Stats) count(l Layout, cached bool, took time.Duration) {
	size := l.picture.Size()
	s.Last = Reading{At: time.Now(), Width: size.X, Height: size.Y, Columns: l.grid.X, Rows: l.grid.Y, Tokens: l.Tokens(), Cached: cached, Time: took}
	s.Images, s.ImageTokens, s.EncodeTime = s.Images+1, s.ImageTokens+int64(l.Tokens()), s.EncodeTime+took
	if cached {
		s.CacheHits++
	}
}
