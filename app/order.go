package app

import (
	"cmp"
	"context"
	"slices"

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
	if opened || l.settings.Engine.CPUOnly || installer.BackendOf(l.runtime) != "vulkan" || !s.meter.MayHaveSeveralCards(ctx) {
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

// chooseBenchCards does for the benchmark, which plans from the runtime's own list of cards, what a load does.
func chooseBenchCards(ctx context.Context, o *bench.Options) {
	meter := hardware.NewMeter()
	defer meter.Close()
	if len(hardware.Hidden()) == 0 && !meter.MayHaveSeveralCards(ctx) {
		return
	}
	pc := hardware.Find(ctx, o.Runtime)
	pc.PinFor(benchCards(pc, o))
}

// benchCards names the cards that are not fenced off, if any are, and returns the key of the one that gets the first layers.
func benchCards(pc hardware.Survey, o *bench.Options) (first string) {
	if keys, _ := pc.Resolve(o.Wishes.Cards); len(o.Wishes.Cards) > 0 {
		return append(keys, "")[0] // the plan warns of a name that is no card's
	}
	all := pc.Machine().Cards
	cards := slices.DeleteFunc(slices.Clone(all), func(c plan.Card) bool { return c.FencedBy != "" })
	fenced := len(cards) < len(all)
	if len(cards) == 0 {
		o.Wishes.CPUOnly = fenced
		return ""
	}
	if slices.ContainsFunc(cards, func(c plan.Card) bool { return !c.Unified }) {
		cards = slices.DeleteFunc(cards, func(c plan.Card) bool { return c.Unified })
	}
	slices.SortStableFunc(cards, func(a, b plan.Card) int { return cmp.Compare(b.FreeBytes, a.FreeBytes) })
	if o.Peer { // llama.cpp's cache serves one card only
		cards = cards[:1]
	}
	for i := 0; fenced && i < len(cards); i++ {
		o.Wishes.Cards = append(o.Wishes.Cards, cards[i].Key)
	}
	return cards[0].Key
}
