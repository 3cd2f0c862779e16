package shaders

import (
	"testing"

	"shale/engine/enginetest"
	"shale/engine/gguf"
	"shale/engine/synth"
)

func TestEachKindOfProductRunsOnceInEachSize(t *testing.T) {
	card := enginetest.Card(t)
	m, err := gguf.Open(enginetest.Generate(t, synth.TinyGateless()))
	if err != nil {
		t.Fatal(err)
	}
	// Queries and attention's output, keys and values, the router, the logits, and the experts' up and down.
	const kinds = 6
	got, err := Compile(t.Context(), enginetest.Library(t).Library, card.Device, m, []int64{1, 2}, 2)
	if err != nil || got != 2*kinds {
		t.Errorf("ran %d products with the error %v, want %d", got, err, 2*kinds)
	}
}
