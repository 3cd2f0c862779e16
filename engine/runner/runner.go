package runner

import (
	"errors"
	"fmt"
	"slices"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
	"shale/fault"
	"shale/units"
)

// Options are what a runner needs beside its plan.
type Options struct {
	Threads   int          // 0 uses every physical core
	Tuning    *tier.Tuning // nil has the tier measure this PC
	Sequences int          // how many texts the context holds at once; 0 means 1
}

// Runner is a context with its strategy at work. One goroutine at a time drives it, and a Weights has one at a time.
type Runner struct {
	*llama.Context
	Strategy plan.Strategy
	Tier     *tier.Tier // nil for other strategies
	Notes    []string   // sentences for the user, such as why Strategy is not the plan's

	weights    *Weights
	threads    *llama.Threads
	head       *llama.Head // nil without one
	cacheBytes int64
}

// Start creates a runner with exactly the plan's strategy.
func (w *Weights) Start(p plan.Plan, o Options) (*Runner, error) {
	if o.Threads == 0 {
		o.Threads = llama.Cores()
	}
	threads, err := w.lib.NewThreads(o.Threads, p.Strategy == plan.OnCPU || p.Strategy == plan.SomeLayers || p.Strategy == plan.ExpertsOnCPU)
	if err != nil {
		return nil, err
	}
	r := &Runner{Strategy: p.Strategy, weights: w, threads: threads}
	if err := r.start(p, o); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Runner) start(p plan.Plan, o Options) (err error) {
	w := r.weights
	options := llama.ContextOptions{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, Int8KV: p.Int8KV, Threads: r.threads, Sequences: o.Sequences}
	if p.Drafts {
		options.Snapshots = plan.Snapshots
	}
	if p.Strategy == plan.Tier {
		r.Tier = tier.New(w.lib, w.proxy)
	}
	if err = r.open(options, p.Head.Exists()); err != nil || p.Strategy != plan.Tier && p.Strategy != plan.LlamaCache {
		return err
	}
	// The cache comes last, so that it takes what is really left rather than an estimate.
	if r.cacheBytes = p.CacheBytes; r.cacheBytes == 0 {
		free, _ := w.Card.Memory()
		r.cacheBytes = min(free, w.Card.BudgetBytes-r.Memory().Total()) - plan.ReserveBytes
		if r.head != nil { // llama.cpp makes room for a chunk's hidden states only at the first pass
			r.cacheBytes -= 4 * int64(r.Chunk()*w.StateWidth())
		}
	}
	if p.Strategy == plan.Tier {
		err = r.Tier.Start(tier.Options{CacheBytes: r.cacheBytes, Threads: o.Threads, Tuning: o.Tuning})
		if err != nil {
			return tierError{err}
		}
		r.cacheBytes = r.Tier.Stats().CacheBytes
		if w.unpinnedBytes > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("The OS would not pin %s of the experts, so they reach the card more slowly.", units.Bytes(w.unpinnedBytes)))
		}
		return nil
	}
	if r.cacheBytes <= 0 {
		return fault.New(fault.TooLarge, "No VRAM is left for an expert cache.")
	}
	// llama.cpp takes its cache's size when the context is made.
	r.Context.Close()
	options.CacheBytes, options.States = r.cacheBytes, r.head != nil
	r.Context, err = w.NewContext(options)
	return err
}

// open makes the model's context, and the head's if asked.
func (r *Runner) open(o llama.ContextOptions, head bool) (err error) {
	w := r.weights
	if o.States = head; head && (w.head == nil || !w.lib.DrivesHeads()) {
		return errors.New("the plan has a draft head that is not loaded, or that llama.cpp cannot drive")
	}
	if r.Context, err = w.NewContext(o); err == nil && head {
		r.head, err = w.head.NewHead(o)
	}
	return err
}

// tierError marks a failure of the tier alone: the model may still run without it.
type tierError struct{ error }

func (e tierError) Unwrap() error { return e.error }

// StartOrFallBack is Start, but where the tier cannot run the model, it takes llama.cpp's own placement and notes why.
func (w *Weights) StartOrFallBack(p plan.Plan, o Options) (*Runner, error) {
	r, err := w.Start(p, o)
	if _, ok := errors.AsType[tierError](err); !ok {
		return r, err
	}
	why, _ := fault.Explain(err)
	instead := "llama.cpp's own expert cache runs the model instead."
	p.Strategy, p.ChunkTokens = plan.LlamaCache, min(p.ChunkTokens, 512)
	if r, err = w.Start(p, o); err != nil {
		p.Strategy, instead = plan.ExpertsOnCPU, "llama.cpp computes the experts on the CPU instead."
		if r, err = w.Start(p, o); err != nil {
			return nil, err
		}
	}
	r.Notes = append(r.Notes, why+" "+instead)
	return r, nil
}

// Memory is what a runner and its weights hold.
type Memory struct {
	WeightBytes, KVBytes, ComputeBytes, CacheBytes int64 // on the card
	HostBytes                                      int64 // weights in RAM or mapped from disk
}

// Total is the memory on the card.
func (m Memory) Total() int64 { return m.WeightBytes + m.KVBytes + m.ComputeBytes + m.CacheBytes }

// Memory adds up the buffers that llama.cpp reported, and the cache.
func (r *Runner) Memory() Memory {
	m := Memory{CacheBytes: r.cacheBytes}
	all := slices.Concat(r.weights.Allocations, r.Allocations)
	if r.weights.separateHead() {
		all = append(all, r.weights.head.Allocations...)
	}
	if r.head != nil {
		all = append(all, r.head.Allocations...)
	}
	for _, a := range all {
		onCard := r.weights.Card != nil && a.Where == r.weights.Card.Name
		switch {
		case a.Use == "model" && onCard:
			m.WeightBytes += a.Bytes
		case a.Use == "model":
			m.HostBytes += a.Bytes
		case a.Use == "compute" && onCard:
			m.ComputeBytes += a.Bytes
		case onCard:
			m.KVBytes += a.Bytes
		}
	}
	return m
}

// Close frees the context and the cache, but not the weights.
func (r *Runner) Close() {
	if r.head != nil {
		r.head.Close()
	}
	if r.Context != nil {
		r.Context.Close()
	}
	if r.Tier != nil {
		r.Tier.Close()
	}
	r.threads.Close()
}
