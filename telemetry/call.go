package telemetry

import (
	"context"
	"time"
)

// hangAfter is how long a call may run before the last reading stops standing in for it.
const hangAfter = 3 * time.Second

// call runs a function that may never return, one run at a time, so that the caller can go on without it. Only the
// sampler's goroutine uses it.
type call[T any] struct {
	began  time.Time
	result chan T // nil unless a run's result is still to be taken
	waited bool
}

func (c *call[T]) running() bool { return c.result != nil }

func (c *call[T]) hung() bool { return c.running() && time.Since(c.began) >= hangAfter }

// start runs f, unless the last run's result is still to be taken.
func (c *call[T]) start(f func() T) {
	if c.running() {
		return
	}
	result := make(chan T, 1)
	*c = call[T]{began: time.Now(), result: result}
	go func() { result <- f() }()
}

// take returns the result of the run. It waits until ctx ends, but only once for each run, so a hang delays one round.
func (c *call[T]) take(ctx context.Context) (value T, ok bool) {
	if len(c.result) == 0 && (!c.running() || c.waited) {
		return value, false
	}
	c.waited = true
	select {
	case value = <-c.result:
	case <-ctx.Done():
		if len(c.result) == 0 {
			return value, false
		}
		value = <-c.result
	}
	c.result = nil
	return value, true
}

// finish waits for the run, however long it takes.
func (c *call[T]) finish() (value T, ok bool) {
	c.waited = false
	return c.take(context.Background())
}
