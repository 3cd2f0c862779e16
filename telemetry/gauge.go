package telemetry

import (
	"context"
	"slices"
	"sync"
	"time"
)

// gaugePatience is how long a gauge that has found its cards waits for a driver.
const gaugePatience = 2 * time.Second

// Gauge reads the cards when asked, for decisions that a sample of a second ago would spoil. It lists every card,
// an idle integrated GPU too, and reads neither the host nor rates. It is safe for concurrent use.
type Gauge struct {
	mu       sync.Mutex // guards the fields below
	sampler  *sampler
	patience time.Duration
}

// NewGauge returns a gauge, which opens the drivers at its first reading.
func NewGauge() *Gauge { return newGauge(systemReaders()) }

func newGauge(readers []reader) *Gauge {
	s := newSampler(Options{}, slices.DeleteFunc(readers, func(r reader) bool { return r.fallback }), nil)
	s.allCards = true
	return &Gauge{sampler: s, patience: oneShotPatience}
}

// Read returns the cards as they are now. After Close there are none.
func (g *Gauge) Read(ctx context.Context) Snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sampler == nil {
		return Snapshot{Cards: []Card{}}
	}
	now := g.sampler.round(ctx, g.patience)
	g.patience = gaugePatience
	return now
}

// Close gives every handle back.
func (g *Gauge) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sampler != nil {
		g.sampler.close()
	}
	g.sampler = nil
}
