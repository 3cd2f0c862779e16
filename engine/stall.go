package engine

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"shale/engine/plan"
	"shale/internal/fault"
)

// stallLooks is how many looks in a row must find the same pass. Looks are counted instead of time, so that a PC's
// sleep is no stall.
const stallLooks = 5

// watchdog tells whether the scheduler, or a load, gets on.
type watchdog struct {
	beats   atomic.Uint64 // odd while it works, and another number for each step
	stalled chan struct{}
	late    atomic.Pointer[latePass]
}

// latePass is a pass that has taken far longer than any should, but has not been given up yet.
type latePass struct {
	beat uint64
	err  error
}

// overdue says so while the scheduler is in a late pass.
func (w *watchdog) overdue() error {
	if late := w.late.Load(); late != nil && late.beat == w.beats.Load() {
		return late.err
	}
	return nil
}

func (w *watchdog) beat() { w.beats.Store(w.beats.Load() | 1 + 2) }
func (w *watchdog) rest() { w.beats.Store(w.beats.Load() | 1 + 1) }

func (w *watchdog) working() bool { return w.beats.Load()%2 == 1 }

func (w *watchdog) hasStalled() bool {
	select {
	case <-w.stalled:
		return true
	default:
		return false
	}
}

// watchForStalls starts the goroutine that watches the scheduler, and returns the function that ends it.
func (s *scheduler) watchForStalls() (stop func()) {
	limit := time.Hour
	if strategy := s.m.runner.Strategy; strategy == plan.Whole || strategy == plan.Tier {
		limit = 5 * time.Minute
	}
	limit = cmp.Or(s.engine.config.StallTime, limit)
	return s.watch.start(limit, func() { s.giveUp(limit) })
}

// watchLoad is watchForStalls for a load. Nothing ends a call into a driver, so only OnStall can help.
func (e *Engine) watchLoad(w *watchdog) (stop func()) {
	limit := cmp.Or(e.config.LoadStallTime, 30*time.Minute)
	return w.start(limit, func() {
		slog.Error("the load has stalled", "after", limit)
		if e.config.OnStall != nil {
			go e.config.OnStall(limit)
		}
	})
}

// start has a goroutine call stalled once a step has taken the limit, and returns the function that ends it.
func (w *watchdog) start(limit time.Duration, stalled func()) (stop func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		ticker := time.NewTicker(max(limit/stallLooks, 1))
		defer ticker.Stop()
		var last uint64
		for same := 0; same < stallLooks; same++ {
			select {
			case <-quit:
				return
			case <-ticker.C:
			}
			if now := w.beats.Load(); now != last || now%2 == 0 {
				last, same = now, -1
			} else if same == 0 {
				w.late.Store(&latePass{beat: now, err: errLate(limit)})
			}
		}
		stalled()
	}()
	return func() { close(quit); <-done }
}

func errLate(limit time.Duration) error {
	return Outage{
		Cause:  fmt.Sprintf("The model is not getting on: one pass has taken more than %s.", limit/stallLooks),
		Remedy: fmt.Sprintf("Shale gives the model up if the pass takes %s. You can also quit Shale now.", limit),
	}.err()
}

// giveUp abandons a model whose pass does not return. Nothing can free it meanwhile; the scheduler does if it ever
// comes back.
func (s *scheduler) giveUp(took time.Duration) {
	err := fault.New(fault.Runtime, "The model has stalled: one pass has not ended in %s.", took).
		Fix("Restart Shale. If it recurs, update the graphics driver.")
	slog.Error("the model has stalled", "model", s.m.info.ID, "after", took)
	e := s.engine
	e.mu.Lock()
	if e.model == s.m {
		e.model, e.loadErr = nil, err
		e.notify(StateChanged, Record{})
	}
	accepted := slices.DeleteFunc(slices.Clone(e.admitted), func(j *job) bool { return j.model != s.m })
	e.mu.Unlock()
	for _, j := range append(accepted, s.queue.close(err)...) {
		j.end(outcome{err: err})
	}
	s.m.retire()
	close(s.watch.stalled)
	if e.config.OnStall != nil {
		go e.config.OnStall(took)
	}
}
