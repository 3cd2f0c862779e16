// Package bench measures a model's speed on the expert tier, and stock llama.cpp's in the same run.
package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/fault"
	"shale/units"
)

// Options say what to measure.
type Options struct {
	Runtime, Model string // a runtime pack's folder and a GGUF file
	FreeRAMBytes   int64

	// The budget: a cache of so many experts, or else what is left of VRAMBytes, or else of the card's free memory.
	Slots     int
	VRAMBytes int64

	Peer         bool
	Rounds       int
	Tokens       int   // timed tokens of each decode; 0 skips decoding
	PromptTokens []int // a prompt of each of these lengths is timed
	Chunks       []int // a long prompt is read in each of these chunk sizes, and the best counts
	Threads      int
	Progress     func(step string, doneBytes, totalBytes int64)
}

const (
	decodeChunk = 512 // the chunk of every context but a long prompt's
	wideTokens  = 4   // in a pass, as when verifying three drafts
	mostTokens  = 1 << 18
)

// Validate reports the first option that is out of range.
func (o Options) Validate() error {
	for _, c := range []struct {
		flag        string
		values      []int
		least, most int
	}{
		{"rounds", []int{o.Rounds}, 1, 100}, {"tokens", []int{o.Tokens}, 0, 8192}, {"slots", []int{o.Slots}, 0, 1 << 24},
		{"threads", []int{o.Threads}, 0, 512}, {"prompt", o.PromptTokens, 1, mostTokens}, {"chunk", o.Chunks, decodeChunk, 16384},
	} {
		for _, v := range c.values {
			if v < c.least || v > c.most {
				return fault.New(fault.Invalid, "--%s %d is out of range.", c.flag, v).Fix("Choose from %d to %s.", c.least, units.Count(c.most))
			}
		}
	}
	if o.Tokens == 0 && len(o.PromptTokens) == 0 {
		return fault.New(fault.Invalid, "There is nothing to measure.").Fix("Give --tokens or --prompt.")
	}
	return nil
}

// contender is one way of running the model.
type contender struct {
	name     string
	strategy plan.Strategy
	weights  *runner.Weights
}

// bench is one run.
type bench struct {
	Options
	lib        *llama.Library
	card       *runner.Card
	needs      plan.Needs
	plan       plan.Plan
	contenders []*contender
	text       []llama.Token
	budget     runner.Memory // Shale's when decoding: what every contender may use
	report     Report
	rest       map[setting]int64 // the VRAM that a setting takes without a cache
}

// Run measures. Each round runs every contender once, so that a drift of the machine's speed hits all alike.
// Beside an error, the report holds what was measured until then.
func Run(ctx context.Context, o Options) (Report, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	b := &bench{Options: o, rest: map[setting]int64{}}
	defer b.close()
	if err := b.prepare(ctx); err != nil {
		return Report{}, err
	}
	err := b.rounds(ctx)
	b.report.summarise()
	return b.report, err
}

func (b *bench) rounds(ctx context.Context) error {
	for round := range b.Rounds {
		for _, c := range b.contenders {
			b.Progress(fmt.Sprintf("Round %d of %d: %s", round+1, b.Rounds, c.name), 0, 0)
			if err := b.measure(ctx, c); err != nil {
				b.report.Notes = append(b.report.Notes, fmt.Sprintf("The run ended in round %d of %d, at %q.", round+1, b.Rounds, c.name))
				return err
			}
		}
	}
	return nil
}

func (b *bench) prepare(ctx context.Context) error {
	if err := b.Validate(); err != nil {
		return err
	}
	header, err := gguf.Open(b.Model)
	if err != nil {
		return err
	}
	if b.lib, err = llama.Open(b.Runtime); err != nil {
		return err
	}
	b.Model, b.needs, b.card = header.Paths[0], plan.Measure(header), runner.BestCard(b.lib, b.VRAMBytes)
	if b.Slots > 0 && (b.card == nil || b.needs.ExpertBytes == 0) {
		return fault.New(fault.Invalid, "--slots needs a graphics card and a mixture-of-experts model.").Fix("Leave it out.")
	}
	wishes := plan.Wishes{ContextTokens: b.contextTokens(), CacheBytes: int64(b.Slots) * b.needs.SlotBytes()}
	if b.plan, err = plan.Choose(b.needs, b.card.Machine(b.FreeRAMBytes), wishes); err != nil {
		return err
	}
	weights, err := b.load(ctx, b.plan.Strategy)
	if err != nil {
		return err
	}
	b.contenders = []*contender{{Shale, b.plan.Strategy, weights}}
	if err := b.survey(ctx, b.contenders[0]); err != nil {
		return err
	}
	if b.Peer {
		return b.addPeers(ctx, weights)
	}
	return nil
}

func (b *bench) load(ctx context.Context, strategy plan.Strategy) (*runner.Weights, error) {
	p, total := b.plan, b.needs.DenseBytes+b.needs.ExpertBytes
	p.Strategy = strategy
	return runner.Load(ctx, b.lib, b.Model, p, b.card, func(share float64) {
		b.Progress("Loading the weights", int64(share*float64(total)), total)
	})
}

// survey runs Shale once, to fix the budget and the text.
func (b *bench) survey(ctx context.Context, shale *contender) error {
	p := b.plan
	p.ChunkTokens = decodeChunk
	r, err := shale.weights.StartOrFallBack(p, runner.Options{Threads: b.Threads})
	if err != nil {
		return err
	}
	defer r.Close()
	shale.strategy, b.budget = r.Strategy, r.Memory()
	b.rest[setting{shale, decodeChunk}] = b.budget.Total() - b.budget.CacheBytes
	b.report = Report{Device: b.lib.CPU.Description, Backend: b.lib.CPU.Backend, CPU: b.lib.CPU.Description, VRAMBytes: b.budget.Total(), Notes: r.Notes}
	if r.Strategy != plan.OnCPU {
		b.report.Device, b.report.Backend = b.card.Description, b.card.Backend
	}
	if r.Tier != nil {
		s, t := r.Tier.Stats(), r.Tier.Tuning()
		b.report.Tier = &TierSetup{
			Slots: s.Slots, Experts: s.Layers * s.Experts, CacheBytes: s.CacheBytes, Threads: t.Threads,
			LinkBytesPerSecond: t.Costs.LinkBytesPerSecond, CPUBytesPerSecond: t.Costs.CPUBytesPerSecond,
		}
	}
	b.Progress("Writing a text to replay", 0, 0)
	b.text, err = workload(ctx, r, shale.weights.Vocabulary, b.decodeTokens())
	return err
}

func (b *bench) addPeers(ctx context.Context, shared *runner.Weights) error {
	if b.plan.Strategy != plan.Tier {
		b.report.Notes = append(b.report.Notes, "This model does not use the expert tier here, so Shale runs it just as llama.cpp does. "+
			"To compare the two on a mixture-of-experts model, give --slots or a smaller --vram.")
		return nil
	}
	b.contenders = append(b.contenders, &contender{peerCache, plan.LlamaCache, shared}, &contender{peerCPU, plan.ExpertsOnCPU, shared})
	// The limit is not held to the budget, but it must fit beside the others' weights.
	card := runner.BestCard(b.lib, 0).Machine(b.FreeRAMBytes)
	card.FreeGPUBytes -= b.budget.Total()
	if p, err := plan.Choose(b.needs, card, plan.Wishes{ContextTokens: b.plan.ContextTokens}); err != nil || p.Strategy != plan.Whole {
		b.report.Notes = append(b.report.Notes, "The whole model does not fit this card, so that row is left out.")
		return nil //nolint:nilerr // not fitting is an answer
	}
	whole, err := b.load(ctx, plan.Whole)
	if err != nil {
		return err
	}
	b.contenders = append(b.contenders, &contender{peerWhole, plan.Whole, whole})
	return nil
}

// setting is a contender at a chunk size.
type setting struct {
	*contender
	chunk int
}

// start creates a runner within the budget: a larger chunk's compute buffer comes out of the cache. It returns nil if
// the setting does not fit.
func (b *bench) start(s setting) (*runner.Runner, error) {
	p, options := b.plan, runner.Options{Threads: b.Threads}
	p.Strategy, p.ChunkTokens, p.CacheBytes = s.strategy, s.chunk, b.budget.CacheBytes
	if s.chunk > decodeChunk && b.budget.CacheBytes > 0 && s.strategy != plan.Whole {
		small, err := b.restBytes(setting{s.contender, decodeChunk})
		if err != nil {
			return nil, err
		}
		large, err := b.restBytes(s)
		if p.CacheBytes -= large - small; errors.Is(err, fault.TooLarge) || err == nil && p.CacheBytes <= 0 {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	r, err := s.weights.Start(p, options)
	if s.chunk > decodeChunk && errors.Is(err, fault.TooLarge) {
		return nil, nil
	}
	return r, err
}

func (b *bench) restBytes(s setting) (int64, error) {
	if _, known := b.rest[s]; !known {
		p := b.plan
		p.Strategy, p.ChunkTokens = s.strategy, s.chunk
		bytes, err := s.weights.BytesWithoutCache(p)
		if err != nil {
			return 0, err
		}
		b.rest[s] = bytes
	}
	return b.rest[s], nil
}

func (b *bench) close() {
	for _, c := range b.contenders {
		if c.name == Shale || c.name == peerWhole {
			c.weights.Close()
		}
	}
}
