package app

import (
	"slices"
	"testing"

	"shale/app/hardware"
	"shale/engine/bench"
)

func TestTheBenchmarkLeavesAFencedCardAlone(t *testing.T) {
	small, large := cardIn(firstSlot, "NVIDIA", 12), cardIn(secondSlot, "NVIDIA", 32)
	fenced := large
	fenced.FencedBy = "CUDA_VISIBLE_DEVICES"
	for name, c := range map[string]struct {
		cards       []hardware.Card
		named, want []string
		first       string
	}{
		"no fence":  {[]hardware.Card{small, large}, nil, []string{secondSlot}, secondSlot},
		"a fence":   {[]hardware.Card{small, fenced}, nil, []string{firstSlot}, firstSlot},
		"named":     {[]hardware.Card{small, fenced}, []string{secondSlot}, []string{secondSlot}, secondSlot},
		"none left": {[]hardware.Card{fenced}, nil, nil, ""},
	} {
		o := bench.Options{Peer: true}
		o.Load.Cards = c.named
		first := chooseBenchCard(hardware.Survey{Cards: c.cards}, &o)
		if first != c.first || !slices.Equal(o.Load.Cards, c.want) {
			t.Errorf("%s: got %q with %q first", name, o.Load.Cards, first)
		}
	}
}
