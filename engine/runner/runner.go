package runner

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"shale/engine/gemm"
	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/tier"
	"shale/internal/fault"
)

// leastGemmRows is the shortest pass of an embedding model whose products package gemm computes.
const leastGemmRows = 32

// Options are what a runner needs beside its plan.
type Options struct {
	Threads int                   // 0 uses every physical core
	Tunings []tier.Tuning         // one for each card; nil has the tiers measure this PC
	FreeRAM func() (int64, error) // nil lets a context grow without asking
}

// Runner is a context with its strategy at work. One goroutine at a time drives it, and a Weights has one at a time.
type Runner struct {
	*llama.Context
	Strategy plan.Strategy
	Tier     Tiers    // nil for other strategies
	Notes    []string // sentences for the user, such as why Strategy is not the plan's
	Moved    func()   // if set, it is called when the context has changed its size

	GuessTime time.Duration // that the draft head has taken

	weights    *Weights
	threads    *llama.Threads
	head       *head   // nil without one
	cacheBytes []int64 // by card

	options     llama.ContextOptions // but for what each step sets
	steps       []plan.Step
	step        int // the present one
	parts       []plan.Part
	budgetBytes []int64 // by card, under the tier: all that the runner and its weights may hold
	extent      atomic.Pointer[Extent]
	freeRAM     func() (int64, error)
	stock       *stock      // nil unless the next step is near
	litter      *ggml.Stock // what is left of the last, or nil
	justMoved   bool        // no decode pass has run since the last move

	compute   []computeBuffer // by card, under the tier
	fullChunk int             // the most tokens of a pass that the context was made for
	baseChunk int             // and of one that borrows nothing
	reserved  int             // and of one for which the grown compute buffers are laid out to the context's end
	grown     bool            // the compute buffers may be larger than their base
}

// Start creates a runner with exactly the plan's strategy.
func (w *Weights) Start(ctx context.Context, p plan.Plan, o Options) (*Runner, error) {
	if o.Threads == 0 {
		o.Threads = llama.Cores()
	}
	steps := p.Sizes()
	cpuComputes := p.Strategy == plan.OnCPU || p.Strategy == plan.SomeLayers || p.Strategy == plan.ExpertsOnCPU ||
		slices.ContainsFunc(steps, func(s plan.Step) bool { return s.KV == plan.KVInRAM })
	substitutes := p.Embeds && p.Strategy == plan.OnCPU && gemm.Outruns(w.lib.CPU)
	threads, err := w.lib.NewThreads(o.Threads, cpuComputes && !substitutes) // threads that spin would take the team's cores
	if err != nil {
		return nil, err
	}
	r := &Runner{Strategy: p.Strategy, weights: w, threads: threads, cacheBytes: make([]int64, len(w.Cards)), steps: steps, parts: p.Parts, freeRAM: o.FreeRAM}
	r.options = llama.ContextOptions{Int8KV: p.Int8KV, Sequences: p.Parallel, Threads: threads, States: p.Head.Exists(), Embeddings: p.Embeds}
	if substitutes {
		r.options.Substitution = ggml.NewSubstitution(&gemm.Products{Team: gemm.NewTeam(o.Threads), MulMat: w.lib.Ops.MulMat, LeastRows: leastGemmRows})
	}
	if err := r.start(ctx, p, o); err != nil {
		r.Close()
		return nil, err
	}
	r.noteExtent()
	return r, nil
}

func (r *Runner) start(ctx context.Context, p plan.Plan, o Options) error {
	if p.Drafts {
		r.options.Snapshots = plan.Snapshots
	}
	options := r.contextOptions(r.steps[0])
	if w := r.weights; p.Head.Exists() && (p.Head.Path == "" && !w.hasHead || !w.lib.DrivesHeads()) {
		return errors.New("the plan has a draft head that is not loaded, or that llama.cpp cannot drive")
	}
	if err := r.openContext(options); err != nil {
		return err
	}
	if p.Head.Exists() {
		if err := r.openHead(ctx, p, options); err != nil {
			return err
		}
	}
	switch p.Strategy {
	case plan.Tier:
		return r.startTiers(p, o, options.Snapshots)
	case plan.LlamaCache:
		return r.startLlamaCache(p, options)
	case plan.OnCPU, plan.Whole, plan.SomeLayers, plan.ExpertsOnCPU:
	}
	return nil
}

// openContext makes the model's context, with a tier behind each card if the plan has them.
func (r *Runner) openContext(options llama.ContextOptions) error {
	w := r.weights
	open := func(options llama.ContextOptions) (err error) {
		r.Context, err = w.NewContext(options)
		return err
	}
	if r.Strategy != plan.Tier {
		return open(options)
	}
	for _, proxy := range w.proxies {
		r.Tier = append(r.Tier, tier.New(w.lib, proxy))
	}
	return r.openTiered(r.steps[0], open)
}

func (r *Runner) startTiers(p plan.Plan, o Options, snapshots int) error {
	if r.head != nil {
		if err := r.head.allocate(); err != nil {
			return tierError{err}
		}
	}
	r.sizeCaches(p)
	for i, t := range r.Tier {
		budgetBytes := r.Memory(i).Total()
		options := tier.Options{CacheBytes: r.cacheBytes[i], SharesRoom: p.CacheBytes == 0, Threads: o.Threads, Snapshots: snapshots}
		if o.Tunings != nil {
			options.Tuning = &o.Tunings[i]
		}
		if err := t.Start(options); err != nil {
			return tierError{err}
		}
		if !options.SharesRoom {
			budgetBytes += t.KVBytes()
		}
		r.budgetBytes = append(r.budgetBytes, budgetBytes)
	}
	r.noteCaches()
	r.Notes = append(r.Notes, r.weights.pinningNotes()...)
	if r.head == nil || r.head.tier == nil {
		return nil
	}
	return r.head.tier.Join(r.Tier[len(r.Tier)-1])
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
	options.CacheBytes = r.cacheBytes[0]
	r.Context, err = r.weights.NewContext(options)
	return err
}

// tierError marks a failure of the tier alone: the model may still run without it.
type tierError struct{ error }

func (e tierError) Unwrap() error { return e.error }

// StartOrFallBack is Start, but where the tier cannot run the model, it takes llama.cpp's own placement and notes why.
func (w *Weights) StartOrFallBack(ctx context.Context, p plan.Plan, o Options) (*Runner, error) {
	r, err := w.Start(ctx, p, o)
	if _, ok := errors.AsType[tierError](err); !ok {
		return r, err
	}
	why, _ := fault.Explain(err)
	instead := "llama.cpp's own expert cache runs the model instead."
	p.Strategy = plan.LlamaCache
	if r, err = w.Start(ctx, p, o); err != nil {
		p.Strategy, instead = plan.ExpertsOnCPU, "llama.cpp computes the experts on the CPU instead."
		if r, err = w.Start(ctx, p, o); err != nil {
			return nil, err
		}
	}
	r.Notes = append(r.Notes, why+" "+instead)
	return r, nil
}

// Close frees the context and the cache, but not the weights.
func (r *Runner) Close() {
	if r.head != nil {
		r.head.close()
	}
	if r.Context != nil {
		r.Context.Close()
	}
	for _, t := range r.Tier {
		t.Close()
	}
	r.discardStock()
	r.litter.Close()
	if s := r.options.Substitution; s != nil {
		s.Close()
	}
	r.threads.Close()
}
