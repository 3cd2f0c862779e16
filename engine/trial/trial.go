// Package trial times the ways of running a model on a text that the model writes, so that a load can take the fastest.
package trial

import (
	"context"
	"fmt"
	"slices"
	"time"

	"shale/engine/plan"
	"shale/engine/runner"
)

const (
	trialTokens = 96
	trialTime   = 2 * time.Second // for each way, but for its first pass, which may compile kernels
	leastPasses = 8
	// clearLead is how much faster another way must write than the tier, which reads prompts faster than both.
	clearLead = 1.2
)

// Speeds is how fast each way of using a card's spare memory writes, in tokens a second; 0 if it does not run.
type Speeds struct {
	Tier, LlamaCache float64
	// WholeLayers keeps some layers' experts on the card, and computes the others' on the CPU. It would take loading
	// the weights again, so it is estimated: the tier's fastest pass for the first, the CPU's own speed for the rest.
	WholeLayers float64
}

// Run spends a few seconds on a text that the model writes. It takes over r, which runs the plan on the tier, and
// closes it. share is the part of the experts that the cache could hold.
func Run(ctx context.Context, clock func() time.Duration, w *runner.Weights, r *runner.Runner, p plan.Plan, o runner.Options, share float64) (Speeds, error) {
	author := NewWriter(r, w.Vocabulary)
	opened := len(author.Text)
	tiered, err := timePasses(clock, trialTokens, func() error { return author.Write(ctx) })
	r.Close()
	if err != nil {
		return Speeds{}, err
	}
	replay := func(s plan.Strategy, passes int) (time.Duration, error) {
		p.Strategy = s
		r, err := w.Start(ctx, p, o)
		if err != nil {
			return 0, nil //nolint:nilerr // a way that does not start has lost
		}
		defer r.Close()
		end := opened
		times, err := timePasses(clock, passes, func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			err := r.Read(author.Text[r.Len():end], 1)
			r.Wait()
			end++
			return err
		})
		return settled(times), err
	}
	t := Speeds{Tier: perSecond(settled(tiered))}
	cached, err := replay(plan.LlamaCache, len(tiered)+1)
	if err != nil {
		return Speeds{}, err
	}
	onCPU, err := replay(plan.ExpertsOnCPU, leastPasses+1)
	if t.LlamaCache = perSecond(cached); onCPU > 0 {
		t.WholeLayers = perSecond(time.Duration(share*float64(slices.Min(tiered)) + (1-share)*float64(onCPU)))
	}
	return t, err
}

// timePasses returns the times of all passes but the first.
func timePasses(clock func() time.Duration, most int, pass func() error) ([]time.Duration, error) {
	if err := pass(); err != nil {
		return nil, err
	}
	var times []time.Duration
	for began := clock(); len(times) < most-1 && (len(times) < leastPasses || clock()-began < trialTime); {
		before := clock()
		if err := pass(); err != nil {
			return nil, err
		}
		times = append(times, clock()-before)
	}
	return times, nil
}

// settled is the median of the later half, when a cache has begun to fill.
func settled(times []time.Duration) time.Duration {
	if len(times) == 0 {
		return 0
	}
	later := slices.Sorted(slices.Values(times[len(times)/2:]))
	return later[len(later)/2]
}

func perSecond(pass time.Duration) float64 {
	if pass <= 0 {
		return 0
	}
	return 1 / pass.Seconds()
}

// Best returns the strategy to run, where ExpertsOnCPU stands for whole layers, and a sentence that says why.
func (t Speeds) Best() (plan.Strategy, string) {
	best, name := plan.Tier, "the expert tier"
	switch other := max(t.LlamaCache, t.WholeLayers); {
	case other <= clearLead*t.Tier:
	case other == t.LlamaCache:
		best, name = plan.LlamaCache, "llama.cpp's cache"
	default:
		best, name = plan.ExpertsOnCPU, "whole layers"
	}
	return best, fmt.Sprintf("Shale uses %s: in a trial the tier wrote %.0f tokens a second, llama.cpp's cache %.0f, and whole layers would write about %.0f.",
		name, t.Tier, t.LlamaCache, t.WholeLayers)
}
