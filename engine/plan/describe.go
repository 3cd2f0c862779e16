package plan

import (
	"fmt"
	"slices"
	"strings"

	"shale/internal/options"
	"shale/internal/units"
)

// describe gives the reasons for what follows from the choices: the placement, the experts' home and the reserves.
func (pl *planner) describe(p Plan) {
	earlier := pl.reasons
	pl.reasons = nil
	pl.describePlacement(p)
	pl.describeExperts(p)
	pl.describeCards(p)
	pl.reasons = append(pl.reasons, earlier...)
	for _, part := range p.Parts {
		pl.describeReserve(part)
	}
	if p.Disk.TableBytes > 0 {
		pl.explain("table", "The n-gram table (%s) stays on disk: a token reads only a few rows of it.", units.Bytes(p.Disk.TableBytes))
	}
}

func (pl *planner) describePlacement(p Plan) {
	var names []string
	for _, part := range p.Parts {
		names = append(names, part.Name)
	}
	cards, n := strings.Join(names, " and "), pl.n
	say := func(format string, args ...any) { pl.explain("placement", format, args...) }
	switch {
	case pl.o.CPUOnly:
		say("The model runs on the CPU, as you asked.")
	case p.Strategy == OnCPU && pl.m.allFenced():
		say("The model runs on the CPU, since no graphics card is usable.")
	case p.Strategy == OnCPU:
		say("The model runs on the CPU, since no card has room for a layer of it.")
	case p.Strategy == Whole:
		say("The whole model is on %s.", cards)
	case p.Strategy == SomeLayers:
		say("%d of %d layers fit on %s; the CPU runs the others.", n.Layers-p.Parts[0].FirstLayer, n.Layers, cards)
	case p.Strategy == Tier:
		slots := int(min(p.cacheBytes(), n.ExpertBytes) / max(n.SlotBytes(), 1))
		say("The dense weights are on %s, with a cache of about %s of the %s experts.", cards, units.Count(slots), units.Count(n.ExpertLayers*n.Experts))
	case pl.unified():
		say("The dense weights and the experts of %d of %d layers are on %s; the CPU computes the other experts.", p.CardExpertLayers, n.Layers, cards)
	default:
		say("The dense weights are on %s, with no room left for an expert cache, so the CPU computes the experts.", cards)
	}
	if pl.unified() && p.Strategy != OnCPU && p.Strategy != Tier && n.ExpertBytes > 0 {
		say("The GPU shares the PC's memory, so each expert is held once.")
	}
}

func (pl *planner) describeExperts(p Plan) {
	held, free := units.Bytes(p.RAM.ExpertBytes), units.Bytes(pl.m.FreeRAMBytes)
	why := fmt.Sprintf("since %s of RAM is free for %s of experts", free, units.Bytes(pl.n.ExpertBytes))
	if p.RAM.shortOfCommit {
		why = "since Windows' page file is too small to hold the experts beside all else"
	}
	if pl.o.LowRAM == options.On {
		why = "as you asked"
	}
	switch {
	case p.Verdict == TooLarge && p.Experts == OnDisk:
		pl.explain("experts", "Even in low-RAM mode, RAM would have to keep %s of the experts.", held)
	case p.Experts == InRAM && p.Strategy == Tier:
		pl.describePinning(p)
	case p.Experts == InRAM || p.Experts == Mapped && p.Verdict == Fits:
		pl.explain("experts", "RAM holds the %s of experts that the CPU computes.", held)
	case p.Experts == Mapped:
		pl.explain("experts", "Low-RAM mode is on, %s. The experts stay in their file, and RAM keeps the %s that no card holds.", why, held)
	case p.Experts == OnDisk:
		pl.explain("experts", "Low-RAM mode is on, %s. The experts stay in their file, and RAM keeps the %s that are used most.", why, held)
		pl.warn("%s of experts are read from disk when they are needed, which is slow unless it is an NVMe SSD.", units.Bytes(p.Disk.ExpertBytes))
	}
}

func (pl *planner) describeCards(p Plan) {
	if len(p.Parts) == 0 {
		return
	}
	for _, c := range pl.cards[len(p.Parts):] {
		if p.Strategy == Whole {
			pl.explain("cards", "%s is not needed: the model fits without it.", c.Name)
		} else {
			pl.explain("cards", "%s is left out: it has too little memory free to help.", c.Name)
		}
	}
	switch {
	case pl.split != nil && len(p.Parts) > 1:
		pl.explain("cards", "The layers are divided as you asked.")
	case len(p.Parts) > 1 && p.Strategy == Tier:
		pl.explain("cards", "The layers are divided so that each card caches about the same share of its experts.")
	case len(p.Parts) > 1:
		pl.explain("cards", "The layers are divided by the cards' free memory.")
	case pl.namedCards:
		pl.explain("cards", "%s is used, as you asked.", p.Parts[0].Name)
	}
	if p.Strategy == Tier && slices.ContainsFunc(pl.cards, func(c Card) bool { return c.Unified }) {
		pl.warn("An expert cache on an integrated GPU holds second copies in the same RAM.")
	}
}

func (pl *planner) describeReserve(part Part) {
	c := pl.card(part.Card)
	bytes, why := pl.reserve(c)
	if part.EncoderBytes > 0 {
		why += ", and " + units.Bytes(encoderReserveBytes) + " more for reading pictures"
	}
	pl.explain("reserve", "%s stays free on %s, %s.", units.Bytes(bytes), c.Name, why)
	if usual := UsualReserveBytes(pl.m.OS, c); bytes < usual {
		pl.warn("A reserve of %s on %s is less than the usual %s. If replies slow down or fail, raise it.", units.Bytes(bytes), c.Name, units.Bytes(usual))
	}
	if int64(pl.o.FreeBytes) > c.FreeBytes {
		pl.warn("%s is taken to have %s free, as you asked, though its driver reports %s.", c.Name, units.Bytes(int64(pl.o.FreeBytes)), units.Bytes(c.FreeBytes))
	}
	if pl.o.CacheBytes > 0 && part.spareBytes() < 0 {
		pl.warn("The expert cache that you asked for leaves %s short by %s, counting its reserve.", c.Name, units.Bytes(-part.spareBytes()))
	}
}
