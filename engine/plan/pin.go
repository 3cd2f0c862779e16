package plan

import (
	"math"

	"shale/internal/units"
)

const (
	// Of what a driver lets a card map, this much is left for staging, for the desktop and for what leaves the VRAM.
	// On Windows a full budget makes later allocations fail, those of VRAM too.
	linuxPinMarginBytes   = 2 * units.GiB
	windowsPinMarginBytes = 4 * units.GiB
)

// pinLimit is how much RAM may be pinned for a card.
func (pl *planner) pinLimit(c Card) int64 {
	// Half of the RAM is the usual limit, for a driver that does not tell its own.
	half := max(pl.m.TotalRAMBytes, pl.m.FreeRAMBytes)/2 - pl.m.PinnedBytes
	// A card's own reading lacks what other models have pinned for another card.
	shared := min(c.Shared.FreeBytes, c.Shared.TotalBytes-pl.m.PinnedBytes)
	switch {
	case pl.m.OS == "windows" && c.Shared.Known():
		return shared - windowsPinMarginBytes
	case pl.m.OS == "windows":
		return half - 2*windowsPinMarginBytes // nothing says how much other programs have taken
	case c.Shared.Known():
		return shared - linuxPinMarginBytes
	case c.Vendor == "AMD" || c.Vendor == "Intel":
		return half - 2*linuxPinMarginBytes
	}
	return math.MaxInt64 // NVIDIA's Linux driver pins what RAM holds
}

// pin divides each part's experts in RAM into those that are pinned and those that are not.
func (pl *planner) pin(p *Plan) {
	if p.Experts != InRAM || p.Strategy != Tier && p.Strategy != ExpertsOnCPU {
		return
	}
	// The cards draw on one RAM, so the lowest limit holds for all of them together.
	room, pinnable := int64(math.MaxInt64), int64(0)
	experts := make([]int64, len(p.Parts))
	pins := pl.pinningParts(p)
	for i, part := range p.Parts {
		experts[i] = pl.n.Span(part.FirstLayer, part.Layers).ExpertBytes
		if pins[i] {
			room = min(room, pl.pinLimit(pl.card(part.Card)))
			pinnable += experts[i]
		}
	}
	room -= p.RAM.WeightBytes + p.RAM.ComputeBytes + p.RAM.CardBytes // llama.cpp pins these too
	room = min(max(room, 0), pinnable)
	if pl.m.PinLess {
		room /= 2
	}
	for i := range p.Parts {
		part := &p.Parts[i]
		if pins[i] {
			part.PinnedBytes = min(experts[i], room)
			room -= part.PinnedBytes
		}
		part.UnpinnedBytes = experts[i] - part.PinnedBytes
	}
}

// pinningParts says for which parts' cards the runtime pins memory. Vulkan does for one card only.
func (pl *planner) pinningParts(p *Plan) []bool {
	pins := make([]bool, len(p.Parts))
	vulkanTaken := false
	for i, part := range p.Parts {
		c := pl.card(part.Card)
		pins[i] = !c.CannotPin && (!c.onVulkan() || !vulkanTaken)
		vulkanTaken = vulkanTaken || pins[i] && c.onVulkan()
	}
	return pins
}

// describePinning explains the experts of a tier that RAM holds.
func (pl *planner) describePinning(p Plan) {
	var pinned, unpinned int64
	for _, part := range p.Parts {
		pinned += part.PinnedBytes
		unpinned += part.UnpinnedBytes
	}
	if unpinned == 0 {
		pl.explain("experts", "All %s of experts are pinned in RAM, from where they reach a card fastest.", units.Bytes(pinned))
		return
	}
	why := "which is what the graphics driver can spare"
	switch first := p.Parts[0]; {
	case pl.m.PinLess:
		why = "which is half as much as before the crash"
	case len(p.Parts) == 1 && pl.card(first.Card).CannotPin:
		why = "since Vulkan pins memory only for the card that Shale began with. Start Shale again to pin for this one"
	case first.UnpinnedBytes == 0 && pl.card(first.Card).onVulkan() || pl.card(first.Card).CannotPin:
		why = "since Vulkan pins memory for one card only"
	}
	pl.explain("experts", "RAM holds all %s of experts, and %s of them are pinned, %s. The others reach a card more slowly.",
		units.Bytes(pinned+unpinned), units.Bytes(pinned), why)
}
