// Package child runs work on untrusted files in child processes of this program. Go cannot recover from a full stack
// or heap, and most libraries can neither be limited nor stopped. A child's memory is limited by the OS, and it is
// killed when it takes too long, or when nobody wants its result any more.
package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The ways in which a job fails.
var (
	ErrTime        = errors.New("the job took too long")
	ErrMemory      = errors.New("the job took too much memory")
	ErrUnavailable = errors.New("no process could be had for it") // the job is not to blame
)

// Kind describes the children for one kind of job.
type Kind struct {
	Flag        string // the only argument of such a child
	Most        int    // how many run at a time
	MemoryBytes uint64 // what one may take beyond what it has at its start
	IdleTime    time.Duration
	// MostJobTime is no less than any job's patience. A child whose parent has died ends by itself after twice that.
	MostJobTime time.Duration
}

// Pool hands jobs to children, which it starts as they are needed. Jobs and results travel as gobs. It is safe for
// concurrent use.
type Pool[Job, Result any] struct {
	kind   Kind
	places *semaphore.Weighted

	mu   sync.Mutex // guards idle
	idle []*process[Job, Result]
}

// NewPool returns a pool without children. The package that owns it must call Serve from its init.
func NewPool[Job, Result any](kind Kind) *Pool[Job, Result] {
	return &Pool[Job, Result]{kind: kind, places: semaphore.NewWeighted(int64(kind.Most))}
}

// Run does a job until ctx ends. The patience counts from when a child is ready for the job.
func (p *Pool[Job, Result]) Run(ctx context.Context, job Job, patience time.Duration) (result Result, err error) {
	if err := p.places.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer p.places.Release(1)
	for {
		c, fresh, err := p.take(ctx)
		if err != nil {
			return result, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrUnavailable, err))
		}
		result, err := c.run(ctx, job, patience)
		switch {
		case err == nil:
			p.keep(c)
			return result, nil
		case !errors.Is(err, errGone):
			return result, err
		case fresh:
			return result, fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		// It had ended while it was idle.
	}
}

func (p *Pool[Job, Result]) take(ctx context.Context) (c *process[Job, Result], fresh bool, err error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		c = p.idle[last]
		p.idle = p.idle[:last]
	}
	p.mu.Unlock()
	if c != nil {
		c.expiry.Stop()
		return c, false, nil
	}
	c, err = start[Job, Result](ctx, p.kind.Flag)
	return c, true, err
}

func (p *Pool[Job, Result]) keep(c *process[Job, Result]) {
	c.expiry = time.AfterFunc(p.kind.IdleTime, c.stop)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
}
