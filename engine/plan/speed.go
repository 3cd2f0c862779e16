package plan

import (
	"math"

	"shale/internal/units"
)

// Rates are how fast a PC moves bytes, each in bytes a second.
type Rates struct {
	RAM  float64 // all cores reading it
	Link float64 // from RAM to the card
}

// The figures of Speed. docs/models.md says where they come from.
const (
	cardRatePerGiB = 25e9 // the cards with more memory have wider buses
	cpuEfficiency  = 0.6  // the share of the RAM's rate at which the CPU multiplies
	diskRate       = 2e9  // an NVMe SSD
	hitExponent    = 0.2  // a cache with a share s of the experts serves s^0.2 of the routes

	wholeLayerSeconds  = 50e-6  // the launches of a layer that needs nothing from the CPU
	cudaLayerSeconds   = 160e-6 // the round trip of a layer whose experts are in RAM
	vulkanLayerSeconds = 370e-6
)

// Speed estimates the tokens a second of a reply in a short chat, without drafts. A token takes as long as the weights
// that it needs take to arrive from where the plan puts them, and a fixed time for each layer.
func (p Plan) Speed(n Footprint, m Machine, r Rates) float64 {
	cpuRate := cpuEfficiency * r.RAM
	used := min(1, float64(n.shape.expertsUsed)/float64(max(n.Experts, 1)))
	seconds, denseInRAM, expertsInRAM := 0.0, float64(n.DenseBytes), float64(n.ExpertBytes)
	for i, part := range p.Parts {
		card := cardOf(m, part.Card)
		span := n.Span(part.FirstLayer, part.Layers)
		dense, experts := float64(span.DenseBytes), float64(span.ExpertBytes)
		if i == len(p.Parts)-1 {
			dense += float64(n.OutputBytes)
		}
		rate, layerSeconds := cardRatePerGiB*float64(card.TotalBytes)/units.GiB, roundTripSeconds(card)
		if card.Unified || rate == 0 {
			rate = r.RAM
		}
		switch p.Strategy {
		case Tier, LlamaCache:
			misses := 1 - hitRate(float64(part.CacheBytes), experts)
			seconds += used * experts * misses / min(r.RAM, r.Link+cpuRate) // the link and the CPU share them
			expertsInRAM -= experts * misses
			experts *= 1 - misses
		case ExpertsOnCPU:
			experts *= float64(p.CardExpertLayers) / float64(n.Layers)
		default:
			layerSeconds = wholeLayerSeconds
		}
		seconds += (dense+used*experts)/rate + float64(part.Layers)*layerSeconds
		denseInRAM -= dense
		expertsInRAM -= experts
	}
	seconds += (max(denseInRAM, 0) + used*max(expertsInRAM, 0)) / cpuRate
	if all := float64(n.ExpertBytes); p.Disk.ExpertBytes > 0 {
		seconds += used * all * (1 - hitRate(all-float64(p.Disk.ExpertBytes), all)) / diskRate
	}
	return 1 / seconds
}

func hitRate(heldBytes, allBytes float64) float64 {
	return math.Pow(min(1, max(heldBytes, 0)/max(allBytes, 1)), hitExponent)
}

// roundTripSeconds takes CUDA for an NVIDIA card that has no runtime yet.
func roundTripSeconds(c Card) float64 {
	if c.Backend == "CUDA" || c.Backend == "ROCm" || c.Backend == "" && c.Vendor == "NVIDIA" {
		return cudaLayerSeconds
	}
	return vulkanLayerSeconds
}

func cardOf(m Machine, key string) Card {
	for _, c := range m.Cards {
		if c.Key == key {
			return c
		}
	}
	return Card{}
}
