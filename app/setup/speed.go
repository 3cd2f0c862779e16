package setup

import (
	"math"
	"slices"

	"shale/app/hardware"
	"shale/engine/plan"
	"shale/installer"
)

const (
	// speedMargin is the factor by which the range reaches to either side of the estimate.
	speedMargin = 1.5
	// usualLinkRate is that of PCIe 3 x16, for a card whose slot is not known.
	usualLinkRate = 12.5e9
	// linkEfficiency is the share of a slot's rate that copies reach.
	linkEfficiency = 0.8
)

// estimateSpeed gives a range, since no PC's rates are known well enough for a figure.
func (s *Setup) estimateSpeed(p plan.Plan, n plan.Footprint, pc hardware.Survey) installer.Speed {
	rates := plan.Rates{RAM: s.RAMRate(), Link: usualLinkRate}
	if len(p.Parts) > 0 {
		i := slices.IndexFunc(pc.Cards, func(c hardware.Card) bool { return c.Key == p.Parts[0].Card })
		if i >= 0 && pc.Cards[i].SlotRate() > 0 {
			rates.Link = linkEfficiency * pc.Cards[i].SlotRate()
		}
	}
	speed := p.Speed(n, pc.Machine(), rates)
	least := rounded(speed/speedMargin, math.Floor)
	return installer.Speed{Least: least, Most: rounded(speed*speedMargin, math.Ceil)}
}

// rounded drops the digits that an estimate cannot vouch for.
func rounded(speed float64, round func(float64) float64) int {
	step := 1.0
	switch {
	case speed > 200:
		step = 50
	case speed > 20:
		step = 5
	}
	return int(step * round(min(speed, 1e6)/step))
}
