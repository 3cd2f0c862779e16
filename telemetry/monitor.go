package telemetry

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	interval     = time.Second
	historyDepth = 60
	// patience is how long a background round waits for a scan, and again for the readings. A later answer goes
	// into a later round.
	patience = 400 * time.Millisecond
	// A one-shot has no later round, and NVML can take seconds to start.
	oneShotPatience = 10 * time.Second
	// oneShotGap separates the two rounds from which a one-shot's rates come.
	oneShotGap = 500 * time.Millisecond
)

// Options says what to watch. The zero value is valid.
type Options struct {
	// InUse returns the PCI addresses of the cards that the engine uses, so that an integrated GPU among them is
	// shown. A card's name will do where the engine has no address, as with AMD's Vulkan driver on Windows. It is
	// called for each snapshot, from another goroutine, and must not block.
	InUse func() []string
	// Folder names the disk to watch. It need not exist yet. If it is empty, the disk's readings are unknown.
	Folder string
}

// Monitor samples the machine once a second. Its methods may be called from any goroutine, and never wait for a
// driver to give a reading.
type Monitor struct {
	stop context.CancelFunc
	done chan struct{}

	mu      sync.Mutex // guards history
	history []Snapshot
}

// Start begins sampling in the background and returns at once.
func Start(opts Options) *Monitor {
	return start(newSampler(opts, systemReaders(), systemHost(opts.Folder)))
}

func start(s *sampler) *Monitor {
	ctx, stop := context.WithCancel(context.Background())
	m := &Monitor{stop: stop, done: make(chan struct{})}
	go m.run(ctx, s)
	return m
}

func (m *Monitor) run(ctx context.Context, s *sampler) {
	defer close(m.done)
	defer s.close()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		snapshot := s.round(ctx, patience)
		if ctx.Err() != nil {
			return
		}
		m.record(snapshot)
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

func (m *Monitor) record(snapshot Snapshot) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.history) == historyDepth {
		m.history = slices.Delete(m.history, 0, 1)
	}
	m.history = append(m.history, snapshot)
}

// Snapshot returns the latest sample. Before the first one, its Time is zero and nothing is known.
func (m *Monitor) Snapshot() Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.history) == 0 {
		return Snapshot{Cards: []Card{}}
	}
	return m.history[len(m.history)-1]
}

// History returns the last minute's samples, oldest first.
func (m *Monitor) History() []Snapshot {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.history)
}

// Close stops sampling and gives every handle back. It waits two seconds at most for a driver that hangs, whose
// handles are then given back when it returns. Close may be called more than once.
func (m *Monitor) Close() {
	m.stop()
	<-m.done
}

// Read samples the machine once. It takes half a second, since rates need two readings. If ctx ends sooner, it
// returns what is known by then.
func Read(ctx context.Context, opts Options) Snapshot {
	return readOnce(ctx, newSampler(opts, systemReaders(), systemHost(opts.Folder)))
}

func readOnce(ctx context.Context, s *sampler) Snapshot {
	defer s.close()
	first := s.round(ctx, oneShotPatience)
	select {
	case <-ctx.Done():
		return first
	case <-time.After(oneShotGap):
		return s.round(ctx, oneShotPatience)
	}
}
