package chat

import (
	"context"
	"slices"
)

// Efforts lists, from the least, the efforts that the template tells apart. For a model whose thinking is only on or
// off, that is EffortOff and EffortHigh. It is empty where no effort changes the prompt.
func (t *Template) Efforts(ctx context.Context) (efforts []Effort) {
	var prompts [][]Piece
	// Of efforts that give the same prompt, the first one here names it best.
	for _, effort := range []Effort{EffortHigh, EffortLow, EffortMedium, EffortOff} {
		p, err := t.Prepare(ctx, []Message{{Role: User, Text: "Hello"}}, Options{Effort: effort})
		same := func(other []Piece) bool {
			return slices.EqualFunc(p.Pieces, other, func(a, b Piece) bool { return a.Text == b.Text })
		}
		if err == nil && !slices.ContainsFunc(prompts, same) {
			prompts = append(prompts, p.Pieces)
			efforts = append(efforts, effort)
		}
	}
	if len(efforts) < 2 {
		return nil
	}
	slices.Sort(efforts)
	return efforts
}
