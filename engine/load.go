package engine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"shale/engine/draft"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/engine/runner"
	"shale/fault"
	"shale/units"
)

// load goes from a source to a model that has answered once.
func (e *Engine) load(ctx context.Context, source Source, o Options, progress func(Progress)) (*model, error) {
	progress(Progress{Step: "Finding the model"})
	files, err := source.Fetch(ctx, progress)
	if err != nil {
		return nil, err
	}
	header, err := gguf.Open(files.Model)
	if err != nil {
		return nil, err
	}
	if err := checkKind(header); err != nil {
		return nil, err
	}
	needs, err := measure(header, o.DraftModel)
	if err != nil {
		return nil, err
	}
	progress(Progress{Step: "Starting the runtime"})
	lib, err := llama.Open(files.Runtime)
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e.release()

	l := loader{lib: lib, header: header, needs: needs, options: o, progress: progress}
	if err := l.choose(e.config); err != nil {
		return nil, err
	}
	m := newModel()
	if err := l.load(ctx, m); err != nil {
		m.close()
		return nil, err
	}
	m.info = l.describe(m.runner)
	m.info.ID = files.ID
	return m, nil
}

// measure sums up a model, with the head in draftModel, if that names a file, in place of its own.
func measure(header *gguf.Model, draftModel string) (plan.Needs, error) {
	needs := plan.Measure(header)
	if draftModel == "" {
		return needs, nil
	}
	file, err := gguf.Open(draftModel)
	if err == nil {
		needs.Head, err = plan.MeasureHead(file, header)
	}
	return needs, err
}

// checkKind turns away the GGUF files that are not chat models, for which llama.cpp's reasons would puzzle.
func checkKind(header *gguf.Model) error {
	name := filepath.Base(header.Paths[0])
	kind, _ := header.String("general.type")
	tokenizer, _ := header.String("tokenizer.ggml.model")
	causal, stated := header.Bool(header.Architecture() + ".attention.causal")
	switch {
	case header.Architecture() == "clip" || kind == "mmproj":
		return fault.New(fault.Unsupported, "%s is an image encoder, not a language model.", name).Fix("Choose the model's own file, which lies beside it.")
	case kind == "adapter" || kind == "imatrix":
		return fault.New(fault.Unsupported, "%s is an %s, not a whole model.", name, kind).Fix("Choose the model's own file.")
	case plan.OnlyHead(header):
		return fault.New(fault.Unsupported, "%s is a draft head, not a whole model.", name).Fix("Choose the model's own file, and give this one as its draft model.")
	case stated && !causal:
		return noWriter(name)
	case tokenizer == "no_vocab" || tokenizer == "none":
		return fault.New(fault.Unsupported, "%s has no tokenizer, so it cannot read text.", name).Fix("It can still be measured with `shale bench --model`.")
	}
	return nil
}

func noWriter(name string) error {
	return fault.New(fault.Unsupported, "%s is not a model that continues text.", name).Fix("Choose a chat or instruct model.")
}

// loader holds what the steps of one load share.
type loader struct {
	lib      *llama.Library
	header   *gguf.Model
	needs    plan.Needs
	options  Options
	progress func(Progress)
	card     *runner.Card
	plan     plan.Plan
}

func (l *loader) choose(config Config) error {
	freeRAM, err := config.FreeRAM()
	if err != nil {
		return fmt.Errorf("reading the free RAM: %w", err)
	}
	o := l.options
	if !o.CPUOnly {
		l.card = runner.BestCard(l.lib, o.VRAMBytes)
	}
	undriven := l.needs.Head.Exists() && o.Drafts != DraftsOff && !l.lib.DrivesHeads()
	if undriven {
		l.needs.Head = plan.Head{}
	}
	l.plan, err = plan.Choose(l.needs, l.card.Machine(freeRAM), plan.Wishes{
		ContextTokens: o.ContextTokens, Int8KV: o.KV == KVInt8, CacheBytes: o.CacheBytes, Drafts: o.Drafts != DraftsOff,
	})
	if undriven {
		l.plan.Notes = append(l.plan.Notes, "This build of llama.cpp cannot drive a draft head, so drafts come from earlier text only.")
	}
	return err
}

func (l *loader) load(ctx context.Context, m *model) (err error) {
	total := l.needs.DenseBytes + l.needs.ExpertBytes + l.needs.InputBytes
	reading := func(share float64) {
		l.progress(Progress{Step: "Loading the weights", DoneBytes: int64(share * float64(total)), TotalBytes: total})
	}
	reading(0)
	if m.weights, err = runner.Load(ctx, l.lib, l.header.Paths[0], l.plan, l.card, reading); err != nil {
		return err
	}
	if !m.weights.Writes() {
		return noWriter(filepath.Base(l.header.Paths[0]))
	}
	l.progress(Progress{Step: "Warming up"})
	if err := m.readHeader(l.header); err != nil {
		return err
	}
	if m.runner, err = m.weights.StartOrFallBack(l.plan, runner.Options{Threads: l.options.Threads, Sequences: l.options.Parallel}); err != nil {
		return err
	}
	var head draft.Head
	if l.plan.Head.Exists() {
		head = m.runner.Guess
	}
	largest := 1
	if undo := m.runner.Undo(); l.plan.Drafts && undo > 0 {
		m.drafter, m.clock, largest = draft.New(undo, head, l.lib.Clock), l.lib.Clock, min(undo+1, draft.MostTokens)
	}
	if err := warmUp(m.runner, head, largest); err != nil {
		return err
	}
	return ctx.Err()
}

// warmUp runs a pass of each size. That compiles the card's kernels, and shows now whether the model runs at all.
func warmUp(r *runner.Runner, head draft.Head, largest int) error {
	defer r.Rewind(0)
	for size := 1; size <= largest; size *= 2 {
		if err := r.Read(make([]llama.Token, size), size); err != nil {
			return err
		}
		if head == nil {
			continue
		}
		if err := head(0, make([]llama.Token, 2)); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) describe(r *runner.Runner) Model {
	memory := r.Memory()
	info := Model{
		Path: l.header.Paths[0], Architecture: l.header.Architecture(), ContextTokens: r.Size(), KV: cmp.Or(l.options.KV, KVF16),
		Placement: l.placement(r), Notes: slices.Concat(l.plan.Notes, r.Notes), HostBytes: memory.HostBytes, Parallel: max(l.options.Parallel, 1),
	}
	if l.card == nil && !l.options.CPUOnly {
		info.Notes = append(info.Notes, l.lib.BackendProblems()...)
	}
	if source, _ := l.header.String(templateKey); strings.TrimSpace(source) == "" {
		info.Notes = append(info.Notes, "The model has no chat template, so Shale uses ChatML. A model not trained to chat will ramble.")
	}
	if l.plan.Drafts && r.Undo() == 0 {
		info.Notes = append(info.Notes, "llama.cpp cannot take back this architecture's recurrent state, so the model runs without drafts.")
	}
	if r.Strategy != plan.OnCPU {
		info.Device = Device{
			Name: l.card.Description, Backend: l.card.Backend, PCI: l.card.PCI,
			WeightBytes: memory.WeightBytes, KVBytes: memory.KVBytes, ComputeBytes: memory.ComputeBytes, CacheBytes: memory.CacheBytes,
		}
	}
	return info
}

// placement says where the weights are, and why.
func (l *loader) placement(r *runner.Runner) string {
	switch {
	case l.options.CPUOnly:
		return "The model runs on the CPU, as you asked."
	case l.card == nil:
		return "The model runs on the CPU, since no graphics card is usable."
	}
	card := fmt.Sprintf("%s (%s)", l.card.Description, l.card.Backend)
	free, experts := units.Bytes(l.card.BudgetBytes), units.Bytes(l.needs.ExpertBytes)
	switch r.Strategy {
	case plan.OnCPU:
		return fmt.Sprintf("The model runs on the CPU: %s has only %s free.", card, free)
	case plan.Whole:
		return fmt.Sprintf("The whole model is on %s.", card)
	case plan.SomeLayers:
		return fmt.Sprintf("%d of %d layers fit in the %s free on %s; the CPU runs the others.", min(l.plan.GPULayers, l.needs.Layers), l.needs.Layers, free, card)
	case plan.Tier:
		s := r.Tier.Stats()
		return fmt.Sprintf("The dense weights are on %s, with a cache of %s of the %s experts (%s). All %s of experts are in RAM.",
			card, units.Count(s.Slots), units.Count(s.Layers*s.Experts), units.Bytes(s.CacheBytes), experts)
	case plan.LlamaCache, plan.ExpertsOnCPU:
	}
	return fmt.Sprintf("The dense weights are on %s. All %s of experts are in RAM.", card, experts)
}
