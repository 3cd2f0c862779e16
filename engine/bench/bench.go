// Package bench measures what a user gets: Shale through its engine, on the plan that a server would make. In the same
// run it measures stock llama.cpp, at its best setting for each test and within the same VRAM.
package bench

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"shale/engine"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
)

// bench is one run.
type bench struct {
	Options
	lib    *llama.Library
	header *gguf.Model
	config engine.Config
	model  *engine.Model // nil between loads
	text   text
	report Report

	// The first load makes these. Every later one, and the peer, use the same weights.
	weights *runner.Weights
	plan    plan.Plan
	peer    *peer // nil without one
	hasHead bool  // with the default settings
}

// Run measures. Each round runs every contender once, so that a drift of the machine's speed hits all alike.
// Beside an error, the report holds what was measured until then.
func Run(ctx context.Context, o Options) (Report, error) {
	if err := o.Validate(); err != nil {
		return Report{}, err
	}
	runtime.LockOSThread() // for the peer
	defer runtime.UnlockOSThread()
	profiles, err := os.MkdirTemp("", "shale-bench-")
	if err != nil {
		return Report{}, err
	}
	defer func() { _ = os.RemoveAll(profiles) }() // the system clears its own folder in the end
	b := &bench{Options: o}
	defer b.close()
	if err := b.prepare(profiles); err != nil {
		return Report{}, err
	}
	for round := 0; round < b.Rounds && err == nil; round++ {
		err = b.round(ctx, round)
		if err != nil {
			b.report.note("The run ended in round %d of %d.", round+1, b.Rounds)
		}
	}
	b.report.summarise()
	return b.report, err
}

func (b *bench) prepare(profiles string) (err error) {
	if b.header, err = gguf.Open(b.Files.Model); err != nil {
		return err
	}
	if b.lib, err = llama.Open(b.Files.Runtime); err != nil {
		return err
	}
	cards := runner.Cards(b.lib)
	if err := b.sizeCache(cards); err != nil {
		return err
	}
	// Every load plans for the PC as it is now, without the weights that stay loaded.
	machine := b.Machine(runner.Facts(cards))
	b.config = engine.Config{
		Prompts:    engine.NewPrompts("", 0, 0),
		Machine:    func([]plan.Card) plan.Machine { return machine },
		FreeRAM:    b.FreeRAM,
		ProfileDir: profiles,
		Progress:   func(p engine.Progress) { b.Progress(p.Step, p.DoneBytes, p.TotalBytes) },
		Weights:    b.shareWeights,
	}
	return nil
}

// shareWeights loads the weights again only for a plan that puts them elsewhere.
func (b *bench) shareWeights(p plan.Plan, load func() (*runner.Weights, error)) (*runner.Weights, error) {
	if b.weights != nil && !samePlacement(p, b.plan) {
		b.weights.Close()
		b.weights = nil
	}
	if b.weights == nil {
		weights, err := load()
		if err != nil {
			return nil, err
		}
		b.weights = weights
		b.plan = p
	}
	return b.weights.Share(), nil
}

// samePlacement reports whether weights that were loaded for a plan serve another.
func samePlacement(p, loaded plan.Plan) bool {
	sameLayers := func(a, b plan.Part) bool { return a.Card == b.Card && a.FirstLayer == b.FirstLayer }
	hostsExperts := func(p plan.Plan) bool { return p.Strategy == plan.Tier || p.Strategy == plan.LlamaCache }
	return (p.Strategy == loaded.Strategy || hostsExperts(p) && hostsExperts(loaded)) && p.Mapped() == loaded.Mapped() &&
		p.CardExpertLayers == loaded.CardExpertLayers && slices.EqualFunc(p.Parts, loaded.Parts, sameLayers) &&
		(!p.Head.Exists() || p.Head.Path != "" || loaded.Head.Exists())
}

func (b *bench) round(ctx context.Context, round int) error {
	step := func(contender string) {
		b.Progress(fmt.Sprintf("Round %d of %d: %s", round+1, b.Rounds, contender), 0, 0)
	}
	step(Shale)
	if err := b.measureDefaults(ctx, round); err != nil {
		return err
	}
	if len(b.Depths) > 0 {
		step(shortWindow)
		if err := b.measureShortWindow(ctx, round); err != nil {
			return err
		}
	}
	if b.Tokens > 0 {
		step(withoutDrafts)
		if err := b.measureWithoutDrafts(ctx, round); err != nil {
			return err
		}
	}
	if b.peer == nil {
		return nil
	}
	step("llama.cpp")
	return b.peer.measure(ctx, round)
}

func (b *bench) close() {
	b.unload()
	if b.peer != nil {
		b.peer.close()
	}
	if b.weights != nil {
		b.weights.Close()
	}
}
