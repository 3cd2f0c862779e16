package engine

import (
	"cmp"
	"context"
	"slices"

	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/shaders"
)

// The lengths of a warm-up's prefill on a card that compiles its shaders. The first is long enough for those that only a
// prefill uses. The second takes seconds, and so serves only a model's first load: it reaches those of a long context.
const warmPrefill, deepPrefill = 160, 4096

// compileShaders comes before the weights are loaded, while the cards have room.
func (l *loader) compileShaders(ctx context.Context) error {
	for _, part := range l.plan.Parts {
		device := runner.Find(l.cards, part.Card).Device
		if !shaders.Needed(device) {
			continue
		}
		l.progress(Progress{Step: "Preparing the graphics card"})
		threads := cmp.Or(l.options.Threads, llama.Cores())
		if _, err := shaders.Compile(ctx, l.lib.Library, device, l.header, shaders.PassSizes(), threads); err != nil {
			return err
		}
	}
	return nil
}

// warmUp runs a pass of each size up to the largest of a reply. That has the driver load the card's other kernels, and
// shows now whether the model runs at all.
func (l *loader) warmUp(r *runner.Runner, largest int, first bool) error {
	defer r.Rewind(0)
	compiles := slices.ContainsFunc(l.cards, func(c runner.Card) bool { return shaders.Needed(c.Device) })
	if compiles && len(l.plan.Parts) > 0 {
		if err := warmPrefills(r, first); err != nil {
			return err
		}
	}
	if err := l.warmDecode(r, largest); err != nil || !first || !compiles {
		return err
	}
	r.Rewind(0)
	return l.warmDecode(r, largest)
}

func warmPrefills(r *runner.Runner, deep bool) error {
	sizes := []int{warmPrefill}
	if deep {
		sizes = append(sizes, min(deepPrefill, r.Size()/2))
	}
	for _, size := range sizes {
		tokens := make([]llama.Token, min(size, r.Chunk()))
		for i := range tokens {
			tokens[i] = llama.Token(i % 256) // every vocabulary has so many
		}
		if err := r.Read(tokens, 1); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) warmDecode(r *runner.Runner, largest int) error {
	for size := 1; size <= largest; size *= 2 {
		if err := r.Read(make([]llama.Token, size), size); err != nil {
			return err
		}
		if !l.plan.Head.Exists() {
			continue
		}
		if err := r.Guess(0, make([]llama.Token, 2), llama.Likeliest); err != nil {
			return err
		}
	}
	return nil
}
