package runner

import (
	"cmp"
	"fmt"
	"slices"

	"shale/engine/ggml"
	"shale/engine/llama"
	"shale/engine/plan"
)

// Card is a GPU as the planner and as ggml know it.
type Card struct {
	plan.Card
	Device ggml.Device
}

// Cards lists the runtime's GPUs, each once, with their free memory now.
func Cards(lib *llama.Library) []Card {
	var cards []Card
	for _, d := range inLoaderOrder(lib.Devices()) {
		if d.Kind != ggml.DiscreteGPU && d.Kind != ggml.IntegratedGPU {
			continue
		}
		// ggml lists the vendor's own backend first.
		if slices.ContainsFunc(cards, func(c Card) bool { return d.PCI != "" && c.Key == d.PCI && c.Backend != d.Backend }) {
			continue
		}
		c := Card{plan.Card{Name: d.Description, Backend: d.Backend, Unified: d.Kind == ggml.IntegratedGPU, CannotPin: !d.Pins()}, d}
		c.Vendor = c.GuessVendor()
		c.FreeBytes, c.TotalBytes = d.Memory()
		name := d.PCI
		if name == "" {
			name = d.Description
		}
		c.Key = name
		for twin := 2; Find(cards, c.Key) != nil; twin++ {
			c.Key = fmt.Sprintf("%s #%d", name, twin)
		}
		cards = append(cards, c)
	}
	return cards
}

// inLoaderOrder undoes the choice of Vulkan's first device, so that twins without addresses keep their keys.
func inLoaderOrder(devices []ggml.Device) []ggml.Device {
	place := func(d ggml.Device) int {
		if index, named := d.VulkanIndex(); named {
			return index
		}
		return -1
	}
	slices.SortStableFunc(devices, func(a, b ggml.Device) int { return cmp.Compare(place(a), place(b)) })
	return devices
}

// Find returns the card with a key, or nil.
func Find(cards []Card, key string) *Card {
	if i := slices.IndexFunc(cards, func(c Card) bool { return c.Key == key }); i >= 0 {
		return &cards[i]
	}
	return nil
}

// Facts are the cards as the planner takes them.
func Facts(cards []Card) []plan.Card {
	facts := make([]plan.Card, len(cards))
	for i, c := range cards {
		facts[i] = c.Card
	}
	return facts
}
