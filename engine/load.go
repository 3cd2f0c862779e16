package engine

import (
	"cmp"
	"context"
	"path/filepath"

	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/plan"
	"shale/internal/fault"
	"shale/internal/options"
)

// load goes from a source to a model that has answered once.
func (e *Engine) load(ctx context.Context, source Source, o options.Engine, progress func(Progress)) (*model, error) {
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
	needs, err := measure(header, cmp.Or(o.DraftModel, files.Head))
	if err != nil {
		return nil, err
	}
	encoder, blind, err := openEncoder(files.Encoder, header, o)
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

	l := loader{config: e.config, lib: lib, encoder: encoder, header: header, needs: needs, options: o, progress: progress}
	if err := l.choose(); err != nil {
		return nil, err
	}
	m := newModel()
	if err := l.load(ctx, m); err != nil {
		m.close()
		return nil, err
	}
	m.info = l.describe(m.runner)
	m.info.ID, m.info.Notes = files.ID, append(m.info.Notes, blind...)
	m.info.TrainedTokens = l.needs.TrainedTokens
	abilities := m.template.Abilities()
	m.info.Efforts = abilities.Efforts
	if abilities.Note != "" {
		m.info.Notes = append(m.info.Notes, abilities.Note)
	}
	m.mapped = l.plan.Mapped()
	e.tend(m, l.plan, o)
	return m, nil
}

// measure sums up a model, with the head in draftModel, if that names a file, in place of its own.
func measure(header *gguf.Model, draftModel string) (plan.Footprint, error) {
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
		return fault.New(fault.Unsupported, "%s has no tokenizer, so it cannot read text.", name).Fix("Choose the file of a chat or instruct model.")
	}
	return nil
}

func noWriter(name string) error {
	return fault.New(fault.Unsupported, "%s is not a model that continues text.", name).Fix("Choose a chat or instruct model.")
}
