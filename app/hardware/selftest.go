package hardware

import (
	"context"
	"slices"

	"shale/engine/plan"
	"shale/engine/probe"
	"shale/internal/fault"
)

// CPU stands for the processor where a card is asked for.
func CPU() Card {
	return Card{Card: plan.Card{Key: "cpu", Name: "The CPU"}, Usable: true, device: "CPU"}
}

// Probe tries out a usable card of the survey, or CPU(), and reports each result as it comes. A probe that crashes
// or hangs has that as its problem, and the next gets a new child. It fails only when ctx ends.
func (s Survey) Probe(ctx context.Context, c Card, o probe.Options, report func(probe.Result)) error {
	wait := patience
	if c.Backend == "CUDA" {
		wait = cudaPatience
	}
	for steps := probe.Steps(o.Full); len(steps) > 0; {
		j := job{Runtime: s.Runtime, Device: c.device, VulkanIndex: c.vulkanIndex, Steps: steps, Full: o.Full, AllocateBytes: o.AllocateBytes}
		err := ask(ctx, j, wait, func(m message) bool {
			if m.Result != nil {
				report(*m.Result)
				steps = steps[1:]
			}
			return len(steps) == 0
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			report(probe.Result{Step: steps[0], Problem: err.Error()})
			steps = steps[1:]
		}
	}
	return nil
}

// SelfTest shows in a few seconds whether the pack in runtimeDir computes right on the CPU and on the cards with
// these keys.
func SelfTest(ctx context.Context, runtimeDir string, keys []string) error {
	s := Find(ctx, runtimeDir)
	if err := ctx.Err(); err != nil {
		return err
	}
	if s.CPU == "" {
		return fault.New(fault.Runtime, "%s", slices.Concat(s.Problems, []string{"No runtime is installed."})[0])
	}
	cards := []Card{CPU()}
	for _, key := range keys {
		named, err := s.named(key)
		if err != nil {
			return err
		}
		cards = append(cards, named...)
	}
	for _, c := range cards {
		if err := s.quickTest(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (s Survey) quickTest(ctx context.Context, c Card) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	_ = s.Probe(ctx, c, probe.Options{}, func(r probe.Result) { // its error is the context's
		if r.Problem != "" {
			fail(fault.New(fault.Runtime, "%s failed its self-test of %s. %s", c.Name, r.Step, r.Problem).Fix("`shale doctor` tells more."))
		}
	})
	return context.Cause(ctx)
}
