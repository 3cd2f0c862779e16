package engine

import (
	"cmp"
	"context"
	"slices"

	"shale/engine/llama"
	"shale/engine/runner"
	"shale/engine/shaders"
)

// warmPrefill is long enough for the kernels that only a prefill uses.
const warmPrefill = 160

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
func (l *loader) warmUp(r *runner.Runner, largest int) error {
	defer r.Rewind(0)
	compiles := slices.ContainsFunc(l.cards, func(c runner.Card) bool { return shaders.Needed(c.Device) })
	if compiles && len(l.plan.Parts) > 0 {
		if err := r.Read(make([]llama.Token, min(warmPrefill, r.Chunk())), 1); err != nil {
			return err
		}
	}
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
