package bench

import (
	"context"
	"slices"

	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/sample"
)

// opening starts the text that a real model writes for the benchmark.
const opening = "The following long article covers history, science, cooking, law and programming in turn.\n\nIn the autumn of 1854,"

// walkTokens is the length of the generated model's walk through its embeddings.
const walkTokens = 1 << 14

// workload returns the tokens that every contender reads, over and over if need be. Routing depends on the text, so
// a real model gets one that it wrote itself. The generated model routes realistically on 0, 1, 2 and so on.
func workload(ctx context.Context, r *runner.Runner, v llama.Vocabulary, length int) ([]llama.Token, error) {
	if !v.HasText() {
		text := make([]llama.Token, min(walkTokens, v.Size()))
		for i := range text {
			text[i] = llama.Token(i)
		}
		return text, nil
	}
	w := newWriter(r, v)
	for len(w.text) < length {
		if err := w.write(ctx); err != nil {
			return nil, err
		}
	}
	return w.text, nil
}

// writer has a model write a text of its own.
type writer struct {
	runner  *runner.Runner
	sampler *sample.Sampler
	text    []llama.Token
}

func newWriter(r *runner.Runner, v llama.Vocabulary) *writer {
	text := v.Encode(nil, opening)
	if opener, needed := v.Opener(); needed {
		text = slices.Insert(text, 0, opener)
	}
	settings := sample.Settings{Temperature: 1, TopP: 0.95, TopK: 40, RepeatPenalty: 1}
	return &writer{r, sample.New(settings, sample.Options{Seed: new(int64(1))}), text}
}

// write adds one token.
func (w *writer) write(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := w.runner.Read(w.text[w.runner.Len():], 1); err != nil {
		return err
	}
	logits, err := w.runner.Logits(0)
	if err != nil {
		return err
	}
	token, err := w.sampler.Pick(logits)
	w.text = append(w.text, token)
	return err
}

// reader feeds a runner the workload.
type reader struct {
	*runner.Runner
	text []llama.Token
	at   int
	pass []llama.Token
}

// read takes the next tokens in passes of a width, fetching logits as a reply or a prompt would.
func (r *reader) read(ctx context.Context, tokens, width int, prompt bool) error {
	for left := tokens; left > 0; left -= len(r.pass) {
		if err := ctx.Err(); err != nil {
			return err
		}
		r.pass = r.pass[:0]
		for ; len(r.pass) < min(width, left); r.at++ {
			r.pass = append(r.pass, r.text[r.at%len(r.text)])
		}
		outputs := len(r.pass)
		if prompt {
			if outputs = 0; len(r.pass) == left {
				outputs = 1
			}
		}
		if err := r.Read(r.pass, outputs); err != nil {
			return err
		}
		if outputs > 0 {
			if _, err := r.Logits(0); err != nil {
				return err
			}
		}
	}
	return nil
}
