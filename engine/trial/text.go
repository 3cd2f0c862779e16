package trial

import (
	"context"
	"math"
	"slices"

	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/sample"
)

// opening starts the text that the model writes.
const opening = "The following long article covers history, science, cooking, law and programming in turn.\n\nIn the autumn of 1854,"

// Writer has a model write a text of its own, which never ends its turn. Routing depends on the text, so every way of
// running the model is then timed on the same one.
type Writer struct {
	Text []llama.Token

	runner     *runner.Runner
	vocabulary llama.Vocabulary
	sampler    *sample.Sampler
}

// NewWriter begins a text, on a runner that is empty.
func NewWriter(r *runner.Runner, v llama.Vocabulary) *Writer {
	text := v.Encode(nil, opening)
	if opener, needed := v.Opener(); needed {
		text = slices.Insert(text, 0, opener)
	}
	settings := sample.Settings{Temperature: 1, TopP: 0.95, TopK: 40, RepeatPenalty: 1}
	return &Writer{text, r, v, sample.New(settings, sample.Options{Seed: new(int64(1))})}
}

// Write adds one token.
func (w *Writer) Write(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.runner.Read(w.Text[w.runner.Len():], 1); err != nil {
		return err
	}
	logits, err := w.runner.Logits(0)
	if err != nil {
		return err
	}
	token, err := w.sampler.Draw(logits)
	for err == nil && w.vocabulary.Ends(token) {
		logits[token] = float32(math.Inf(-1))
		token, err = w.sampler.Draw(logits)
	}
	w.Text = append(w.Text, token)
	return err
}
