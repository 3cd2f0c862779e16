// Package work bounds a computation by counting its steps, so that the same input gets the same answer on every
// machine.
package work

import (
	"context"
	"errors"
)

// ErrSpent ends a run that took more steps than it was given.
var ErrSpent = errors.New("it takes too much work")

// stepsPerCheck is how often the context is looked at.
const stepsPerCheck = 4096

// Meter counts steps. A step stands for about 100 ns, or 30 bytes of memory. One goroutine uses a Meter.
type Meter struct {
	ctx       context.Context
	spent     int
	limit     int
	nextCheck int
}

// NewMeter returns a meter whose runs end with ctx.
func NewMeter(ctx context.Context) *Meter { return &Meter{ctx: ctx} }

// stop carries an error from deep within a run to its start. The computations are recursive, and would otherwise be
// half error checks.
type stop struct{ err error }

// Stop ends the current run with err.
func Stop(err error) { panic(stop{err}) }

// Spend counts steps that are about to be taken, and ends the current run if it has too few left.
func (m *Meter) Spend(steps int) {
	m.spent += steps
	if m.spent > m.limit {
		m.spent = m.limit
		Stop(ErrSpent)
	}
	if m.spent >= m.nextCheck {
		if err := m.ctx.Err(); err != nil {
			Stop(err)
		}
		m.nextCheck = m.spent + stepsPerCheck
	}
}

// Spent is the count of all runs so far.
func (m *Meter) Spent() int { return m.spent }

// Run calls f with so many steps, and returns what stopped it. A run within a run cannot take more than that has left.
func (m *Meter) Run(steps int, f func()) (err error) {
	outer := m.limit
	if outer == 0 || m.spent+steps < outer {
		m.limit = max(m.spent+steps, 1)
	}
	defer func() {
		m.limit = outer
		switch p := recover().(type) {
		case nil:
		case stop:
			err = p.err
		default:
			panic(p)
		}
	}()
	f()
	return nil
}
