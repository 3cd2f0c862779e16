package hardware

import (
	"testing"

	"shale/engine"
	"shale/engine/plan"
)

func TestMissingCard(t *testing.T) {
	card := func(name string, usable, unified bool) Card {
		return Card{Card: plan.Card{Key: name, Name: name, Unified: unified}, Usable: usable}
	}
	for name, c := range map[string]struct {
		cards  []Card
		wanted []engine.Device
		want   string
	}{
		"no card":                 {},
		"a late driver":           {cards: []Card{card("A", false, false), card("iGPU", true, true)}, want: "A does not answer."},
		"one of two works":        {cards: []Card{card("A", false, false), card("B", true, false)}},
		"back from sleep":         {cards: []Card{card("A", true, false)}, wanted: []engine.Device{{Key: "A", Name: "A"}}},
		"not back from its sleep": {cards: []Card{card("A", true, false)}, wanted: []engine.Device{{Key: "A", Name: "A"}, {Key: "B", Name: "B"}}, want: "B does not answer."},
	} {
		if got := missingCard(Survey{Cards: c.cards, Backends: []string{"Vulkan"}}, c.wanted); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
