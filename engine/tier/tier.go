// Package tier runs a model's routed experts from host memory through a cache on the card.
//
// llama.cpp hands it whole graphs through a ggml.Proxy. The tier cuts each graph after every router, reads which
// experts were chosen, and points the expert products at slots that hold them. Routing is never changed.
// docs/architecture.md has the reasons.
package tier

import (
	"errors"
	"sync"
	"time"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/tier/cache"
	"shale/fault"
)

// Options configure a tier.
type Options struct {
	CacheBytes int64
	Threads    int     // the most that may compute missed experts
	Tuning     *Tuning // nil measures this PC
}

// Tier serves one context. The goroutine that drives the context calls every method but Stats and Heat.
type Tier struct {
	lib    *llama.Library
	proxy  *ggml.Proxy
	device ggml.Device
	heap   *ggml.Heap

	layers   []*layer // in the order of their execution
	byDown   map[*ggml.Tensor]*layer
	unknown  error // why the survey gave up
	programs map[*ggml.Graph]*program

	tuning  Tuning
	classes []cache.Layer // by layer
	store   *store        // nil until Start, and after a Resize has failed
	resizes uint64
	board   *board
	cpu     worker
	launch  launcher
	window  window
	ahead   ahead
	prompt  prompt
	failed  error

	mu     sync.Mutex // guards the fields below, which only the driving goroutine writes
	cache  *cache.Cache
	routes []uint32 // by layer*experts + expert
	stats  Stats
}

// Stats count a tier's work. Routes are counted in short passes only: a prompt needs nearly every expert.
type Stats struct {
	CacheBytes     int64
	Slots, Filled  int
	Layers         int
	Experts        int   // in a layer
	Hits           int64 // routes whose expert was on the card
	Copied         int64 // routes that waited for a copy
	Computed       int64 // routes that the CPU computed
	Spilled        int64 // routes of long passes that the CPU computed
	Guesses        int64 // experts copied ahead on a guess
	GuessesCaught  int64 // hits that a guess for that same turn brought about
	Passes         int64
	Wait, CPU, Own time.Duration // of short passes: waiting for the card, for the CPU's share, and all the rest
}

// New puts a tier behind the proxy. Create one context, which shows the tier its graphs, and then call Start.
func New(lib *llama.Library, proxy *ggml.Proxy) *Tier {
	t := &Tier{
		lib: lib, proxy: proxy, device: proxy.Real(), heap: lib.NewHeap(),
		byDown: map[*ggml.Tensor]*layer{}, programs: map[*ggml.Graph]*program{},
	}
	proxy.Intercept(t)
	return t
}

// Start allocates the cache. A fault.Unsupported says that the tier does not know the model's expert graph, and a
// fault.TooLarge that the cache is too small or does not fit; their causes are written to be shown.
func (t *Tier) Start(o Options) error {
	if t.unknown == nil && len(t.layers) == 0 {
		t.unknown = errors.New("no expert runs on the card")
	}
	if t.unknown != nil {
		return fault.New(fault.Unsupported, "The expert tier does not know this model's expert graph: %w.", t.unknown)
	}
	t.classes, t.launch.empty = classify(t.layers), t.heap.Graph(0)
	experts := t.layers[0].experts
	t.routes, t.stats = make([]uint32, len(t.layers)*experts), Stats{Layers: len(t.layers), Experts: experts}
	var err error
	if t.board, err = newBoard(t.device, t.heap, t.layers[0]); err != nil {
		return err
	}
	if err := t.ahead.open(t.device); err != nil {
		return err
	}
	if err := t.allocate(o.CacheBytes); err != nil {
		return err
	}
	if o.Tuning != nil {
		t.tuning = *o.Tuning
	} else if t.tuning, err = t.calibrate(o.Threads); err != nil {
		return err
	}
	if err := t.useLane(t.tuning.Writers); err != nil {
		return err
	}
	t.cpu, err = newWorker(t, max(t.tuning.Threads, 1))
	return err
}

// Compute implements ggml.Interceptor.
func (t *Tier) Compute(s ggml.Stream, g *ggml.Graph) bool {
	p, err := t.compile(g)
	t.launch.main = s
	switch {
	case err != nil:
	case len(p.cuts) == 0:
		err = s.Compute(g)
	case p.short:
		err = t.runWindow(p)
	default:
		err = t.runPrompt(p)
	}
	t.failed = err
	return err == nil
}

// Err says why the last pass failed in the tier, if it did. llama.cpp passes on only that it failed.
func (t *Tier) Err() error { return t.failed }

// Tuning is what the tier runs with.
func (t *Tier) Tuning() Tuning { return t.tuning }

// Stats returns the counts so far. It is safe for concurrent use after Start.
func (t *Tier) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.stats
	s.Filled = t.cache.Filled()
	return s
}

// Heat returns, by layer*Experts + expert, how often each expert was routed to and whether it is on the card.
// It is safe for concurrent use after Start.
func (t *Tier) Heat() (routes []uint32, resident []bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	resident = make([]bool, len(t.routes))
	for i := range resident {
		resident[i] = t.cache.Slot(i/t.stats.Experts, int32(i%t.stats.Experts)) != cache.None
	}
	return append(routes, t.routes...), resident
}

// Close frees everything and leaves the proxy a plain device. Close the context first.
func (t *Tier) Close() {
	t.proxy.Intercept(nil)
	t.ahead.close()
	t.prompt.ids.Close()
	if t.cpu != nil {
		t.cpu.close()
	}
	if t.store != nil {
		t.store.close()
	}
	if t.board != nil {
		t.board.close()
	}
	t.heap.Close()
}
