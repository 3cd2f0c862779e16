// Package watchdog notices a goroutine that has stopped getting on, as in a call into a driver that never returns.
package watchdog

import (
	"sync"
	"sync/atomic"
	"time"
)

// looks is how many looks in a row must find the same step. Looks are counted instead of time, so that a PC's sleep
// is no stall.
const looks = 5

// Watchdog watches one goroutine, which calls Beat and Idle. The zero value is idle.
type Watchdog struct {
	beats    atomic.Uint64 // odd while the goroutine works, and another number for each step
	lateBeat atomic.Uint64 // that of a step which two looks have found
}

// Beat says that a step begins.
func (w *Watchdog) Beat() { w.beats.Store(w.beats.Load() | 1 + 2) }

// Idle says that the goroutine waits for work, which may take any time.
func (w *Watchdog) Idle() { w.beats.Store(w.beats.Load() | 1 + 1) }

// Late reports whether the step under way has taken more than LateAfter.
func (w *Watchdog) Late() bool {
	late := w.lateBeat.Load()
	return late != 0 && late == w.beats.Load()
}

// LateAfter is the part of a limit after which a step counts as late.
func LateAfter(limit time.Duration) time.Duration { return limit / looks }

// Start has a goroutine call stalled once a step has taken the limit, and returns the function that ends it.
func (w *Watchdog) Start(limit time.Duration, stalled func()) (stop func()) {
	quit := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if w.awaitStall(limit, quit) {
			stalled()
		}
	})
	return func() {
		close(quit)
		watcher.Wait()
	}
}

func (w *Watchdog) awaitStall(limit time.Duration, quit <-chan struct{}) bool {
	ticker := time.NewTicker(max(LateAfter(limit), 1))
	defer ticker.Stop()
	var last uint64
	for same := 0; same < looks; {
		select {
		case <-quit:
			return false
		case <-ticker.C:
		}
		now := w.beats.Load()
		if now != last || now%2 == 0 {
			last = now
			same = 0
			continue
		}
		w.lateBeat.Store(now)
		same++
	}
	return true
}
