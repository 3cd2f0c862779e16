// Package bench measures a model's speed on the expert tier, and stock llama.cpp's in the same run.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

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
	// Wishes are the choices of cards, RAM, drafts and VRAM. The benchmark sets the context, and from Slots the cache.
	Wishes plan.Wishes

	// Slots, unless 0, is the budget: a cache of so many experts.
	Slots int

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
	name    string
	plan    plan.Plan
	weights *runner.Weights
}

// bench is one run.
type bench struct {
	Options
	lib        *llama.Library
	header     *gguf.Model
	cards      []runner.Card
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
	var err error
	if b.header, err = gguf.Open(b.Model); err != nil {
		return err
	}
	if b.lib, err = llama.Open(b.Runtime); err != nil {
		return err
	}
	b.needs, b.cards = plan.Measure(b.header), runner.Cards(b.lib)
	if b.Slots > 0 && (len(b.cards) == 0 || b.needs.ExpertBytes == 0) {
		return fault.New(fault.Invalid, "--slots needs a graphics card and a mixture-of-experts model.").Fix("Leave it out.")
	}
	if b.Peer && len(b.Wishes.Cards) == 0 && len(b.cards) > 1 { // llama.cpp's cache serves one card only
		b.Wishes.Cards = []string{slices.MaxFunc(b.cards, larger).Key}
	}
	b.Wishes.ContextTokens, b.Wishes.CacheBytes = b.contextTokens(), int64(b.Slots)*b.needs.SlotBytes()
	if b.plan, err = plan.Choose(b.needs, b.machine(b.cards), b.Wishes); err != nil {
		return err
	}
	weights, err := b.load(ctx, b.plan)
	if err != nil {
		return err
	}
	b.contenders = []*contender{{Shale, b.plan, weights}}
	if err := b.survey(ctx, b.contenders[0]); err != nil {
		return err
	}
	if b.Peer {
		return b.addPeers(ctx, weights)
	}
	return nil
}

// larger orders cards by their free memory, with integrated ones first.
func larger(a, b runner.Card) int {
	switch {
	case a.Unified == b.Unified:
		return cmp.Compare(a.FreeBytes, b.FreeBytes)
	case a.Unified:
		return -1
	}
	return 1
}

func (b *bench) machine(cards []runner.Card) plan.Machine {
	return plan.Machine{OS: runtime.GOOS, Cards: runner.Facts(cards), FreeRAMBytes: b.FreeRAMBytes}
}

func (b *bench) load(ctx context.Context, p plan.Plan) (*runner.Weights, error) {
	total := b.needs.DenseBytes + b.needs.ExpertBytes
	return runner.Load(ctx, b.lib, b.header, p, b.cards, func(share float64) {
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
	shale.plan.Strategy, b.budget = r.Strategy, r.AllMemory()
	for i := range b.plan.Parts { // every later runner gets the caches that this one got
		b.plan.Parts[i].CacheBytes = r.Memory(i).CacheBytes
	}
	b.rest[setting{shale, decodeChunk}] = b.budget.Total() - b.budget.CacheBytes
	b.report = Report{Device: b.lib.CPU.Description, Backend: b.lib.CPU.Backend, CPU: b.lib.CPU.Description, VRAMBytes: b.budget.Total(), Notes: slices.Concat(b.plan.Notes, r.Notes)}
	if cards := shale.weights.Cards; len(cards) > 0 {
		b.report.Device, b.report.Backend = cards[0].Name, cards[0].Backend
		for _, c := range cards[1:] {
			b.report.Device += " + " + c.Name
		}
	}
	if r.Tier != nil {
		s, t := r.Tier.Stats(), r.Tier[0].Tuning()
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
	stock := func(name string, s plan.Strategy) {
		c := &contender{name, b.plan, shared}
		c.plan.Strategy, b.contenders = s, append(b.contenders, c)
	}
	if len(b.plan.Parts) == 1 {
		stock(peerCache, plan.LlamaCache)
	}
	stock(peerCPU, plan.ExpertsOnCPU)
	// The limit is not held to the budget, but it must fit beside the others' weights.
	cards := slices.Clone(shared.Cards)
	for i := range cards {
		cards[i].FreeBytes -= 2 * b.budget.Total()
	}
	p, err := plan.Choose(b.needs, b.machine(cards), plan.Wishes{ContextTokens: b.plan.ContextTokens, Drafts: b.plan.Drafts})
	if err != nil || p.Strategy != plan.Whole {
		b.report.Notes = append(b.report.Notes, "The whole model does not fit this card, so that row is left out.")
		return nil //nolint:nilerr // not fitting is an answer
	}
	whole, err := b.load(ctx, p)
	if err != nil {
		return err
	}
	b.contenders = append(b.contenders, &contender{peerWhole, p, whole})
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
	p, options := s.plan, runner.Options{Threads: b.Threads}
	p.ChunkTokens, p.CacheBytes, p.Parts = s.chunk, b.budget.CacheBytes, slices.Clone(p.Parts)
	if s.chunk > decodeChunk && b.budget.CacheBytes > 0 && p.Strategy != plan.Whole {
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
		for i := range p.Parts {
			p.Parts[i].CacheBytes -= (large - small) / int64(len(p.Parts))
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
		p := s.plan
		p.ChunkTokens = s.chunk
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
