package runner

import (
	"errors"

	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
	"shale/fault"
)

// Options are what a runner needs beside its plan.
type Options struct {
	Threads int           // 0 uses every physical core
	Tunings []tier.Tuning // one for each card; nil has the tiers measure this PC
}

// Runner is a context with its strategy at work. One goroutine at a time drives it, and a Weights has one at a time.
type Runner struct {
	*llama.Context
	Strategy plan.Strategy
	Tier     Tiers    // nil for other strategies
	Notes    []string // sentences for the user, such as why Strategy is not the plan's

	weights    *Weights
	threads    *llama.Threads
	head       *llama.Head // nil without one
	cacheBytes []int64     // by card
}

// Start creates a runner with exactly the plan's strategy.
func (w *Weights) Start(p plan.Plan, o Options) (*Runner, error) {
	if o.Threads == 0 {
		o.Threads = llama.Cores()
	}
	r, options, err := w.begin(p, o)
	if err != nil {
		return nil, err
	}
	switch p.Strategy {
	case plan.Tier:
		err = r.startTiers(p, o)
	case plan.LlamaCache:
		err = r.startLlamaCache(p, options)
	case plan.OnCPU, plan.Whole, plan.SomeLayers, plan.ExpertsOnCPU:
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// begin creates all of a runner but its expert caches.
func (w *Weights) begin(p plan.Plan, o Options) (*Runner, llama.ContextOptions, error) {
	options := llama.ContextOptions{Tokens: p.ContextTokens, ChunkTokens: p.ChunkTokens, Int8KV: p.Int8KV, Sequences: p.Parallel, KVInRAM: p.KVInRAM}
	if p.Drafts {
		options.Snapshots = plan.Snapshots
	}
	cpuComputes := p.KVInRAM || p.Strategy == plan.OnCPU || p.Strategy == plan.SomeLayers || p.Strategy == plan.ExpertsOnCPU
	var err error
	if options.Threads, err = w.lib.NewThreads(o.Threads, cpuComputes); err != nil {
		return nil, options, err
	}
	r := &Runner{Strategy: p.Strategy, weights: w, threads: options.Threads, cacheBytes: make([]int64, len(w.Cards))}
	for i := 0; p.Strategy == plan.Tier && i < len(w.proxies); i++ {
		r.Tier = append(r.Tier, tier.New(w.lib, w.proxies[i]))
	}
	if err := r.open(options, p.Head.Exists()); err != nil {
		r.Close()
		return nil, options, err
	}
	return r, options, nil
}

func (r *Runner) startTiers(p plan.Plan, o Options) error {
	r.sizeCaches(p)
	for i, t := range r.Tier {
		options := tier.Options{CacheBytes: r.cacheBytes[i], Threads: o.Threads}
		if o.Tunings != nil {
			options.Tuning = &o.Tunings[i]
		}
		if err := t.Start(options); err != nil {
			return tierError{err}
		}
		r.cacheBytes[i] = t.Stats().CacheBytes
	}
	r.Notes = append(r.Notes, r.weights.pinningNotes()...)
	return nil
}

func (r *Runner) startLlamaCache(p plan.Plan, options llama.ContextOptions) (err error) {
	if len(p.Parts) > 1 {
		return fault.New(fault.Unsupported, "llama.cpp's expert cache serves one card only.")
	}
	if r.sizeCaches(p); r.cacheBytes[0] <= 0 {
		return fault.New(fault.TooLarge, "No VRAM is left for an expert cache.")
	}
	// llama.cpp takes its cache's size when the context is made.
	r.Context.Close()
	options.CacheBytes, options.States = r.cacheBytes[0], r.head != nil
	r.Context, err = r.weights.NewContext(options)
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

// Close frees the context and the cache, but not the weights.
func (r *Runner) Close() {
	if r.head != nil {
		r.head.Close()
	}
	if r.Context != nil {
		r.Context.Close()
	}
	for _, t := range r.Tier {
		t.Close()
	}
	r.threads.Close()
}
