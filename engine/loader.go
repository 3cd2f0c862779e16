package engine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"shale/engine/draft"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/engine/vision"
	"shale/internal/options"
	"shale/internal/units"
)

// loader holds what the steps of one load share.
type loader struct {
	config   Config
	lib      *llama.Library
	encoder  *vision.File // nil without images
	header   *gguf.Model
	needs    plan.Footprint
	options  options.Engine
	progress func(Progress)
	cards    []runner.Card
	plan     plan.Plan
	trial    string // why the strategy is what it is, if a trial chose it
}

// choose makes the plan.
func (l *loader) choose() error {
	if !l.options.CPUOnly {
		l.cards = runner.Cards(l.lib)
	}
	machine, err := l.config.machine(runner.Facts(l.cards))
	if err != nil {
		return err
	}
	for i := range l.cards {
		l.cards[i].Card = machine.Cards[i]
	}
	if l.encoder != nil {
		l.needs.EncoderBytes = l.encoder.Bytes
	}
	undriven := l.needs.Head.Exists() && l.options.Drafts != options.DraftsOff && !l.lib.DrivesHeads()
	if undriven {
		l.needs.Head = plan.Head{}
	}
	l.plan, err = plan.Choose(l.needs, machine, l.options)
	if undriven {
		l.plan.Notes = append(l.plan.Notes, "This build of llama.cpp cannot drive a draft head, so drafts come from earlier text only.")
	}
	return err
}

func (c Config) machine(cards []plan.Card) (plan.Machine, error) {
	if c.Machine != nil {
		return c.Machine(cards), nil
	}
	freeRAM, err := c.FreeRAM()
	if err != nil {
		return plan.Machine{}, fmt.Errorf("reading the free RAM: %w", err)
	}
	return plan.Machine{OS: runtime.GOOS, Cards: cards, FreeRAMBytes: freeRAM}, nil
}

func (l *loader) load(ctx context.Context, m *model) (err error) {
	tuning := runner.Options{Threads: l.options.Threads}
	known, stored := l.readCalibration()
	if stored {
		l.apply(known, &tuning)
	}
	if err := l.compileShaders(ctx); err != nil {
		return err
	}
	if err := l.loadWeights(ctx, m); err != nil {
		return err
	}
	if err := m.readHeader(l.header); err != nil {
		return err
	}
	if err := l.addEyes(m); err != nil {
		return err
	}
	if !stored && l.calibrates() {
		if err := l.calibrate(ctx, m, &tuning); err != nil {
			return err
		}
	}
	l.progress(Progress{Step: "Warming up"})
	if m.runner, err = m.weights.StartOrFallBack(ctx, l.plan, tuning); err != nil {
		return err
	}
	var head draft.Head
	if l.plan.Head.Exists() {
		head = m.guess
	}
	largest := 1
	if undo := m.runner.Undo(); l.plan.Drafts && undo > 0 {
		m.drafter = draft.New(undo, head, l.lib.Clock)
		m.clock = l.lib.Clock
		largest = min(undo+1, draft.MostTokens)
	}
	if err := l.warmUp(m.runner, largest, !stored && l.calibrates()); err != nil {
		return err
	}
	return ctx.Err()
}

func (l *loader) addEyes(m *model) error {
	if l.encoder == nil {
		return nil
	}
	o := vision.Options{Threads: l.options.Threads, MaxTokens: l.options.ImageTokens}
	if l.plan.Encoder.Place == options.VisionGPU {
		o.Card = &runner.Find(l.cards, l.plan.Encoder.Card).Device
	} else if l.options.Vision == options.VisionGPU {
		o.Fallback = l.plan.Why("images")
	}
	return m.addEyes(l.lib, l.encoder, o)
}

func (l *loader) loadWeights(ctx context.Context, m *model) (err error) {
	total := l.needs.DenseBytes + l.needs.ExpertBytes + l.needs.InputBytes
	reading := func(share float64) {
		l.progress(Progress{Step: "Loading the weights", DoneBytes: int64(share * float64(total)), TotalBytes: total})
	}
	reading(0)
	load := func() (*runner.Weights, error) { return runner.Load(ctx, l.lib, l.header, l.plan, l.cards, reading) }
	if l.config.Weights == nil {
		m.weights, err = load()
	} else {
		m.weights, err = l.config.Weights(l.plan, load)
	}
	if err != nil {
		return err
	}
	if !m.weights.Writes() {
		return noWriter(filepath.Base(l.header.Paths[0]))
	}
	return nil
}

func (l *loader) describe(r *runner.Runner) Info {
	info := Info{
		Path: l.header.Paths[0], Architecture: l.header.Architecture(), ContextTokens: r.Size(), KV: cmp.Or(l.options.KV, options.KVF16),
		Placement: l.placement(r), Notes: slices.Concat(l.plan.Notes, r.Notes), HostBytes: r.HostBytes(), Parallel: l.plan.Parallel,
	}
	info.MappedBytes, info.PinnedBytes = r.MappedBytes(), r.PinnedBytes()
	if len(l.cards) == 0 && !l.options.CPUOnly {
		info.Notes = append(info.Notes, l.lib.BackendProblems()...)
	}
	if source, _ := l.header.String(templateKey); strings.TrimSpace(source) == "" {
		info.Notes = append(info.Notes, "The model has no chat template, so Shale uses ChatML. A model not trained to chat will ramble.")
	}
	if l.plan.Drafts && r.Undo() == 0 {
		info.Notes = append(info.Notes, "llama.cpp cannot take back this architecture's recurrent state, so the model runs without drafts.")
	}
	for i, part := range l.plan.Parts {
		card, memory := runner.Find(l.cards, part.Card), r.Memory(i)
		info.Devices = append(info.Devices, Device{
			Key: card.Key, Name: card.Name, Backend: card.Backend, FirstLayer: part.FirstLayer, Layers: part.Layers,
			WeightBytes: memory.WeightBytes, KVBytes: memory.KVBytes, ComputeBytes: memory.ComputeBytes, CacheBytes: memory.CacheBytes,
		})
	}
	return info
}

// placement says where the weights are, and why. Where experts are in RAM, the plan had only estimated the cache,
// and a trial or a fallback may have taken another way.
func (l *loader) placement(r *runner.Runner) string {
	var names []string
	for _, part := range l.plan.Parts {
		names = append(names, part.Name)
	}
	where := l.plan.Why("placement")
	switch dense := "The dense weights are on " + strings.Join(names, " and "); {
	case r.Tier != nil:
		s := r.Tier.Stats()
		where = fmt.Sprintf("%s, with a cache of %s of the %s experts (%s).", dense, units.Count(s.Slots), units.Count(s.Layers*s.Experts), units.Bytes(s.CacheBytes))
	case l.trial != "" || r.Strategy != l.plan.Strategy:
		where = dense + "."
	}
	return strings.TrimSpace(where + " " + strings.TrimSpace(l.plan.Why("experts")+" "+l.trial))
}
