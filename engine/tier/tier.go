// Package tier runs a model's routed experts from host memory through a cache on the card.
//
// llama.cpp hands it whole graphs through a ggml.Proxy. The tier cuts each graph after every router, reads which
// experts were chosen, and points the expert products at slots that hold them. Routing is never changed.
// docs/tier.md has the reasons.
package tier

import (
	"errors"
	"sync"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/tier/graph"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
	"shale/internal/fault"
	"shale/internal/units"
)

// DecodeTokens is the most tokens of a decode pass, whose experts go through the cache. A longer pass, a prefill,
// needs so many that it would flush the cache, so it borrows whole chunks instead.
const DecodeTokens = 32

// mergedResultBytes is the room for each layer's merged products. The flagship's take 68 KiB.
const mergedResultBytes = 96 * units.KiB

// Options configure a tier.
type Options struct {
	CacheBytes int64
	SharesRoom bool    // what a streamed KV takes of the card comes out of CacheBytes
	Threads    int     // the most that may compute missed experts
	Snapshots  int     // how many the context keeps of its recurrent state
	Tuning     *Tuning // nil measures this PC
}

// Tier serves one context. The goroutine that drives the context calls every method but Stats and Heat.
type Tier struct {
	lib    *llama.Library
	proxy  *ggml.Proxy
	device ggml.Device
	heap   *ggml.Heap
	reader graph.Reader

	layers    []*layer // in the order of their execution
	classes   []policy.Layer
	byDown    map[*ggml.Tensor]*layer
	matrices  []*ggml.Tensor // the dense weights
	unknown   error          // why the survey gave up
	started   bool
	suspended bool // between two contexts
	kv        kvState

	tuning   Tuning
	programs map[*ggml.Graph]*program
	rewriter *graph.Rewriter
	results  ggml.Buffer // the rewriter's
	store    *store
	staging  *transfer.Staging
	direct   *transfer.Direct // nil unless the tuning has it
	launcher *transfer.Launcher
	side     *transfer.StreamQueue
	writers  *transfer.Writers // nil if the tuning has none
	cpu      *cpu

	decode  decodeState
	prefill prefillState
	loan    loan
	head    *Head // nil unless this tier serves a draft head
	failed  error

	// mu guards the fields below, which only the driving goroutine changes. It is never held during a call of a driver.
	mu     sync.Mutex
	policy *policy.Policy
	stats  Stats
}

// New returns a tier for the proxy. Attach it, create a context, which shows the tier its graphs, and then call Start.
func New(lib *llama.Library, proxy *ggml.Proxy) *Tier {
	return &Tier{
		lib: lib, proxy: proxy, device: proxy.Real(), heap: lib.NewHeap(),
		reader: graph.Reader{Ops: lib.Ops, Hosted: proxy.Holds},
		byDown: map[*ggml.Tensor]*layer{}, programs: map[*ggml.Graph]*program{},
	}
}

// Start allocates the cache. A fault.Unsupported says that the tier does not know the model's expert graph, and a
// fault.TooLarge that the cache is too small or does not fit; their causes are written to be shown.
func (t *Tier) Start(o Options) error {
	if err := t.open(o.Snapshots); err != nil {
		return err
	}
	if err := t.openKV(); err != nil {
		return err
	}
	if o.SharesRoom {
		o.CacheBytes -= t.KVBytes()
	}
	if err := t.allocate(o.CacheBytes); err != nil {
		return err
	}
	if o.Tuning != nil {
		return t.tune(*o.Tuning)
	}
	tuning, err := t.calibrate(o.Threads)
	if err != nil {
		return err
	}
	return t.tune(tuning)
}

// open ends the survey, and takes all that the tier needs beside its cache and its threads.
func (t *Tier) open(snapshots int) (err error) {
	t.started = true
	if t.unknown == nil && len(t.layers) == 0 {
		t.unknown = errors.New("no expert runs on the card")
	}
	if t.unknown != nil {
		return fault.New(fault.Unsupported, "The expert tier does not know this model's expert graph: %w.", t.unknown)
	}
	first := t.layers[0]
	t.classes = classify(t.layers)
	t.policy = policy.New(t.classes, first.experts, first.used)
	t.stats = Stats{Layers: len(t.layers), KernelLayers: len(t.layersWhere((*layer).hasKernels)), Experts: first.experts}
	t.launcher = transfer.NewLauncher(t.lib.Library, t.device, t.heap)
	t.store = newStore(t.lib.Library, t.device, t.layers, t.classes)
	t.decode.hitShare = 1

	shape := transfer.Shape{Experts: first.experts, Used: first.used, Width: first.width, DecodeTokens: DecodeTokens, ShareTokens: shareTokens}
	if t.staging, err = transfer.NewStaging(t.lib.Library, t.device, t.heap, shape); err != nil {
		return err
	}
	if t.results, err = t.device.Allocate(int64(len(t.layers)) * mergedResultBytes); err != nil {
		return err
	}
	t.reader.Snapshots = snapshots
	t.rewriter = graph.NewRewriter(t.reader, t.heap, t.results)
	if t.side, err = transfer.NewStreamQueue(t.launcher); err != nil {
		return err
	}
	for _, event := range t.events() {
		if *event, err = transfer.NewEvent(t.device); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tier) events() []*ggml.Event {
	stages := &t.prefill.memory
	return []*ggml.Event{&t.decode.sent, &t.decode.scored, &t.prefill.kvUploaded, &stages[0].used, &stages[0].upUsed, &stages[1].used}
}

// tune puts a tuning into effect.
func (t *Tier) tune(tuning Tuning) (err error) {
	t.tuning = tuning
	t.launcher.Pieces = tuning.Pieces
	t.rewriter.Forms = tuning.Forms
	if tuning.Direct {
		t.direct = transfer.NewDirect(t.device, t.staging)
	}
	t.tuning.Direct = t.direct != nil
	if err := t.useWriters(tuning.Writers); err != nil {
		return err
	}
	if tuning.CPUBytesPerSecond > 0 {
		t.cpu, err = newCPU(t, max(tuning.Threads, 1))
	}
	return err
}

// useWriters replaces the writers with that many.
func (t *Tier) useWriters(threads int) (err error) {
	if t.writers != nil {
		t.writers.Close()
		t.writers = nil
	}
	if threads > 0 {
		t.writers, err = transfer.NewWriters(t.lib.Library, t.device, threads)
	}
	return err
}

// Compute implements ggml.Interceptor. Before Start it computes nothing.
func (t *Tier) Compute(s ggml.Stream, g *ggml.Graph) bool {
	if !t.started || t.suspended {
		return true
	}
	t.launcher.Stream = s
	t.failed = t.run(g)
	return t.failed == nil
}

func (t *Tier) run(g *ggml.Graph) error {
	if t.head != nil {
		t.head.sendRows(t.launcher.Stream)
	}
	p, err := t.compile(g)
	if err != nil {
		return err
	}
	if t.kv.stream != nil {
		t.kv.stream.Begin(t.launcher.Stream, p.Nodes)
		defer t.countKV()
	}
	switch {
	case len(p.cuts) == 0:
		t.launcher.Use(g, 0)
		return t.launcher.Launch(p.Nodes...)
	case p.decodes && !t.Lent():
		return t.decodePass(p)
	}
	return t.prefillPass(p)
}

// Err says why the last pass failed in the tier, if it did. llama.cpp passes on only that it failed.
func (t *Tier) Err() error { return t.failed }

// Tuning is what the tier runs with.
func (t *Tier) Tuning() Tuning { return t.tuning }

// link returns a carrier as a link, and queue one that is not MainStream as a queue.
func (t *Tier) link(c Carrier) transfer.Link {
	if c == MainStream {
		return t.launcher.Stream
	}
	return t.queue(c)
}

func (t *Tier) queue(c Carrier) transfer.Queue {
	if c == Writers {
		return t.writers
	}
	return t.side
}

// awaitCopies returns when every copy beside the main stream has landed.
func (t *Tier) awaitCopies() {
	t.side.Wait()
	t.awaitWriters()
}

func (t *Tier) awaitWriters() {
	if t.writers == nil {
		return
	}
	t.writers.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.policy.Landed()
}

// Close frees everything and takes the tier from behind the proxy. Close the context first.
func (t *Tier) Close() {
	t.proxy.Release(t)
	t.loan.stream.Close()
	t.closeKV()
	if t.side != nil {
		t.side.Close()
	}
	if t.writers != nil {
		t.writers.Close()
	}
	if t.cpu != nil {
		t.cpu.close()
	}
	if t.store != nil {
		t.store.close()
	}
	if t.direct != nil {
		t.direct.Close()
	}
	if t.staging != nil {
		t.staging.Close()
	}
	for _, event := range t.events() {
		event.Close()
	}
	t.prefill.download.Close()
	t.results.Close()
	t.heap.Close()
}
