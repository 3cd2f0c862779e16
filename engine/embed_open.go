package engine

import (
	"context"

	"shale/engine/embed"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/runner"
)

// Embeds reports whether a file is an embedding model. One that cannot be read is not: its load says why.
func Embeds(path string) bool {
	header, err := gguf.Open(path)
	if err != nil {
		return false
	}
	_, embeds := header.Embedding()
	return embeds
}

// loadEmbedder is the rest of a load for an embedding model, which has no template, no drafts and no calibration.
func (l *loader) loadEmbedder(ctx context.Context, m *Model) (err error) {
	if err := l.loadWeights(ctx, m); err != nil {
		return err
	}
	l.progress(Progress{Step: "Warming up"})
	if m.runner, err = m.weights.StartOrFallBack(ctx, l.plan, runner.Options{Threads: l.options.Threads}); err != nil {
		return err
	}
	if _, err := m.runner.Embed(ctx, [][]llama.Token{make([]llama.Token, 2)}); err != nil {
		return err
	}
	m.embedder = embed.New(l.header, m.weights.Model, m.runner.Size())
	m.info = l.describe(m.runner)
	m.info.EmbeddingWidth = m.embedder.Width
	return ctx.Err()
}
