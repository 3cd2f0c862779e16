package cli

import (
	"slices"
	"testing"

	"shale/app/apptest"
	"shale/app/hardware"
	"shale/engine/bench"
)

func TestTheBenchmarkLeavesAFencedCardAlone(t *testing.T) {
	small, large := apptest.Card(apptest.FirstSlot, "NVIDIA", 12), apptest.Card(apptest.SecondSlot, "NVIDIA", 32)
	fenced := large
	fenced.FencedBy = "CUDA_VISIBLE_DEVICES"
	for name, c := range map[string]struct {
		cards       []hardware.Card
		named, want []string
		first       string
	}{
		"no fence":  {[]hardware.Card{small, large}, nil, []string{apptest.SecondSlot}, apptest.SecondSlot},
		"a fence":   {[]hardware.Card{small, fenced}, nil, []string{apptest.FirstSlot}, apptest.FirstSlot},
		"named":     {[]hardware.Card{small, fenced}, []string{apptest.SecondSlot}, []string{apptest.SecondSlot}, apptest.SecondSlot},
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
