package app

import (
	"testing"

	"shale/app/hardware"
	"shale/app/watch"
	"shale/engine"
	"shale/engine/plan"
	"shale/installer/settings"
	"shale/internal/options"
)

func TestSaferFlagsGiveSoundSettings(t *testing.T) {
	stored := settings.Default()
	stored.Pack, stored.Engine.Cards, stored.Engine.Vision = "cuda", []string{"0", "1"}, options.VisionGPU
	for _, flags := range []overrides{nil, {"engine.gpus": "0,1", "engine.split": "3,4", "engine.vision": "gpu", "engine.vision_gpu": "1"}} {
		if got := flags.safer(watch.Vulkan).onto(stored); got.Pack != "vulkan" || len(got.Engine.Cards) != 2 {
			t.Errorf("%v: got %+v, want both cards on Vulkan", flags, got)
		}
		got := flags.safer(watch.CPU).onto(stored)
		if e := got.Engine; checkSettings(got) != nil || !e.CPUOnly || e.Cards != nil || e.Split != nil || e.Vision != options.VisionCPU {
			t.Errorf("%v: got %+v, want nothing on a card", flags, got)
		}
	}
}

func TestMissingCard(t *testing.T) {
	card := func(name string, usable, unified bool) hardware.Card {
		return hardware.Card{Card: plan.Card{Name: name, Unified: unified}, Usable: usable}
	}
	for name, c := range map[string]struct {
		cards  []hardware.Card
		wanted []engine.Device
		want   string
	}{
		"no card":                 {},
		"a late driver":           {cards: []hardware.Card{card("A", false, false), card("iGPU", true, true)}, want: "A does not answer."},
		"one of two works":        {cards: []hardware.Card{card("A", false, false), card("B", true, false)}},
		"back from sleep":         {cards: []hardware.Card{card("A", true, false)}, wanted: []engine.Device{{Name: "A"}}},
		"not back from its sleep": {cards: []hardware.Card{card("A", true, false)}, wanted: []engine.Device{{Name: "A"}, {Name: "B"}}, want: "B does not answer."},
	} {
		if got := missingCard(hardware.Survey{Cards: c.cards, Backends: []string{"Vulkan"}}, c.wanted); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
