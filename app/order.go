package app

import (
	"cmp"
	"context"
	"slices"

	packs "shale/installer/runtime"

	"shale/app/hardware"
	"shale/engine/bench"
	"shale/engine/plan"
	"shale/installer"
)

// putCardFirst has Vulkan pin memory for the model's card, and not for whichever the drivers list first. It must come
// before this process opens the runtime.
func (l *loading) putCardFirst(ctx context.Context) {
	s := l.service
	s.mu.Lock()
	opened := s.runtime != ""
	s.mu.Unlock()
	if opened || l.settings.Engine.CPUOnly || packs.BackendOf(l.runtime) != "vulkan" || !s.meter.MayHaveSeveralCards(ctx) {
		return
	}
	pc := s.findCards(ctx, l.runtime)
	// Without a plan the first discrete card is taken, and the load says what is wrong.
	p, _ := planFor(installer.Details{Model: installer.Model{Installed: true, Path: l.model.Path}}, l.settings, pc)
	var key string
	if len(p.Parts) > 0 {
		key = p.Parts[0].Card
	}
	pc.PinFor(key)
}

// chooseBenchCard returns the key of the card that gets the benchmark's first layers. Beside the peer, whose cache
// serves one card only, it keeps the benchmark to that card.
func chooseBenchCard(pc hardware.Survey, o *bench.Options) string {
	if keys, _ := pc.Resolve(o.Load.Cards); len(o.Load.Cards) > 0 {
		return append(keys, "")[0] // the plan warns of a name that is no card's
	}
	cards := slices.DeleteFunc(pc.Machine().Cards, func(c plan.Card) bool { return c.FencedBy != "" })
	if len(cards) == 0 {
		return ""
	}
	if slices.ContainsFunc(cards, func(c plan.Card) bool { return !c.Unified }) {
		cards = slices.DeleteFunc(cards, func(c plan.Card) bool { return c.Unified })
	}
	largest := slices.MaxFunc(cards, func(a, b plan.Card) int { return cmp.Compare(a.FreeBytes, b.FreeBytes) })
	if o.Peer {
		o.Load.Cards = []string{largest.Key}
	}
	return largest.Key
}
