package kernel

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// yieldEvery bounds how long a spinning thread keeps another goroutine from running.
const yieldEvery = 250 * time.Microsecond

// A signal lets threads wait for a change to atomic variables: by spinning at first, then asleep.
type signal struct {
	spin     time.Duration
	sleepers atomic.Int32
	mu       sync.Mutex // held from a sleeper's last look until it sleeps
	wake     sync.Cond
}

func newSignal(spin time.Duration) *signal {
	s := &signal{spin: spin}
	s.wake.L = &s.mu
	return s
}

// await returns when ready reports true, or on a notify while asleep; so callers loop.
func (s *signal) await(ready func() bool) {
	if ready() {
		return
	}
	start, yieldAt := time.Now(), yieldEvery
	for spent := time.Duration(0); spent < s.spin; spent = time.Since(start) {
		if spent > yieldAt {
			runtime.Gosched()
			yieldAt = spent + yieldEvery
		}
		for range 32 {
			if pause(); ready() {
				return
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sleepers.Add(1)
	defer s.sleepers.Add(-1)
	if !ready() {
		s.wake.Wait()
	}
}

// notify must follow each change that can make a waiter ready.
func (s *signal) notify() {
	if s.sleepers.Load() > 0 {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wake.Broadcast()
	}
}
