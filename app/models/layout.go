package models

import (
	"slices"
	"time"

	"shale/engine"
	"shale/engine/plan"
	"shale/internal/options"
	"shale/internal/units"
)

const (
	// mostLoaded bounds how many idle models pile up in a PC with much memory.
	mostLoaded = 4
	// smallBytes is the size up to which a model runs well enough anywhere, so that it need not push out a large one.
	smallBytes = units.GiB
	// A model beside others keeps this share of the expert cache that it would have alone.
	keptBesideOthers = 0.8
	// roomMargin covers what a plan's estimate lacks when a cache makes room for it.
	roomMargin = 64 * units.MiB
)

// tenant is a loaded model, as the layout of another load sees it.
type tenant struct {
	entry    *entry
	model    *engine.Model
	info     engine.Info
	lastUsed time.Time

	promptBytes int64            // of its prompt cache in RAM
	spareBytes  map[string]int64 // by card, what its expert cache can give up
}

func (t tenant) small() bool {
	bytes := t.info.HostBytes
	for _, d := range t.info.Devices {
		bytes += d.WeightBytes
	}
	return bytes <= smallBytes
}

// layout is what a load does to the loaded models.
type layout struct {
	evict  []tenant
	shrink []shrinking
}

type shrinking struct {
	model   *engine.Model
	cardKey string
	bytes   int64
}

// tenants lists the loaded models, without what only they can tell.
func (p *Pool) tenants() (all []tenant) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		if e.model == nil {
			continue
		}
		t := tenant{entry: e, model: e.model, info: e.model.Info(), lastUsed: e.idleSince}
		if e.leases > 0 {
			t.lastUsed = time.Now()
		}
		all = append(all, t)
	}
	return all
}

// layOut plans a load before anything is freed for it. If a model leaves meanwhile, it begins again: the machine's
// reading may or may not have had that model's memory.
func (p *Pool) layOut(e *entry, l *load, spec Spec) (layout, error) {
	for {
		if err := p.lockWhen(l.ctx, func() bool { return p.closing == 0 }); err != nil {
			return layout{}, err
		}
		replaced, retired := p.chosen, p.retired
		p.mu.Unlock()
		result, err := p.layOutNow(e, l, spec, replaced)
		p.mu.Lock()
		holds := p.retired == retired
		p.mu.Unlock()
		if holds {
			return result, err
		}
	}
}

// layOutNow reads the loaded models and the machine. A switch replaces that default model.
func (p *Pool) layOutNow(e *entry, l *load, spec Spec, replaced *entry) (layout, error) {
	tenants := p.tenants()
	if len(tenants) == 0 {
		return layout{}, nil
	}
	for i, t := range tenants {
		tenants[i].promptBytes = t.model.Stats().Prompts.RAMBytes
		tenants[i].spareBytes = map[string]int64{}
		for _, d := range t.info.Devices {
			tenants[i].spareBytes[d.Key] = t.model.SpareBytes(d.Key)
		}
	}
	machine, err := engine.Survey(p.engineConfig(), spec.Files.Runtime, spec.Options)
	if err != nil {
		return layout{}, err
	}
	n := newcomer{files: spec.Files, options: spec.Options, machine: machine, tenants: tenants, own: e}
	if l.purpose == forSwitch {
		n.replaced = replaced
	}
	return n.layOut()
}

// newcomer is a model that is to join the loaded ones. Its layout is arithmetic on plans.
type newcomer struct {
	files    engine.Files
	options  options.Engine
	machine  plan.Machine // as it is now
	tenants  []tenant
	own      *entry // its earlier load, which must go
	replaced *entry // the default that it succeeds, which stays until then only if that costs the newcomer nothing

	alone plan.Plan
}

// layOut keeps as many tenants as it can: the small ones first, and then those that were used last. It fails for a
// model that would not fit even alone.
func (n newcomer) layOut() (result layout, err error) {
	if n.alone, err = engine.Plan(n.files, n.options, n.machineWith(nil)); err != nil {
		return layout{}, err
	}
	candidates := slices.Clone(n.tenants)
	slices.SortFunc(candidates, func(a, b tenant) int {
		switch {
		case a.small() == b.small():
			return b.lastUsed.Compare(a.lastUsed)
		case a.small():
			return -1
		}
		return 1
	})
	var kept []tenant
	for _, t := range candidates {
		shrink, fits := n.fitsBeside(append(slices.Clone(kept), t))
		if fits {
			kept = append(kept, t)
			result.shrink = shrink
		} else {
			result.evict = append(result.evict, t)
		}
	}
	if len(kept) >= mostLoaded {
		result.evict = append(result.evict, cheapestToLose(kept))
	}
	return result, nil
}

// cheapestToLose is the small tenant that was used longest ago, since it soon loads again. Without a small one, it is
// the one that was used longest ago. The tenants are in layOut's order.
func cheapestToLose(tenants []tenant) tenant {
	for _, t := range slices.Backward(tenants) {
		if t.small() {
			return t
		}
	}
	return tenants[len(tenants)-1]
}

// machineWith is the machine as it would be if only these tenants stayed.
func (n newcomer) machineWith(kept []tenant) plan.Machine {
	machine := n.machine
	for _, t := range n.tenants {
		if !holds(kept, t.entry) {
			machine.FreeRAMBytes += t.promptBytes
			machine = t.info.Freed(machine)
		}
	}
	if n.small() {
		return machine
	}
	for _, t := range kept {
		machine = t.info.Grown(machine)
		// Linux counts the pages of a mapped file as free, but a model that loses them reads its experts from the disk.
		if machine.OS != "windows" {
			machine.FreeRAMBytes -= t.info.MappedBytes
		}
	}
	return machine
}

func holds(tenants []tenant, e *entry) bool {
	return slices.ContainsFunc(tenants, func(t tenant) bool { return t.entry == e })
}

func (n newcomer) small() bool {
	bytes := n.alone.RAM.WeightBytes + n.alone.RAM.ExpertBytes + n.alone.Disk.ExpertBytes
	for _, part := range n.alone.Parts {
		bytes += part.WeightBytes
	}
	return bytes <= smallBytes
}

// fitsBeside reports whether the newcomer runs about as well beside these tenants as alone, and what their caches must
// give up for that.
func (n newcomer) fitsBeside(kept []tenant) (shrink []shrinking, fits bool) {
	onCards := slices.ContainsFunc(kept, func(t tenant) bool { return len(t.info.Devices) > 0 })
	overruled := n.options.FreeBytes > 0 && onCards // that setting would hide what the others hold
	if holds(kept, n.own) || overruled {
		return nil, false
	}
	machine := n.machineWith(kept)
	beside, err := engine.Plan(n.files, n.options, machine)
	if holds(kept, n.replaced) {
		return nil, err == nil && n.asGood(beside) && cacheBytes(beside) == 0
	}
	if err == nil && n.asGood(beside) {
		return nil, true
	}
	if shrink, ok := n.fitsInCaches(kept, machine); ok {
		return shrink, true
	}
	return nil, err == nil && n.small() && beside.Verdict == plan.Fits && withinBudget(beside)
}

// fitsInCaches tries a model that runs whole on the cards in the room that the others' expert caches can spare.
func (n newcomer) fitsInCaches(kept []tenant, machine plan.Machine) (shrink []shrinking, fits bool) {
	if n.alone.Strategy != plan.Whole {
		return nil, false
	}
	spare := map[string]int64{}
	machine.Cards = slices.Clone(machine.Cards)
	for i, c := range machine.Cards {
		for _, t := range kept {
			spare[c.Key] += t.spareBytes[c.Key]
		}
		machine.Cards[i].FreeBytes += spare[c.Key] - roomMargin
	}
	p, err := engine.Plan(n.files, n.options, machine)
	if err != nil || !n.asGood(p) {
		return nil, false
	}
	for _, part := range p.Parts {
		needed := spare[part.Card] - (part.BudgetBytes - part.ReserveBytes - part.UsedBytes())
		for _, t := range kept {
			if bytes := min(needed, t.spareBytes[part.Card]); bytes > 0 {
				shrink = append(shrink, shrinking{model: t.model, cardKey: part.Card, bytes: bytes})
				needed -= bytes
			}
		}
	}
	return shrink, true
}

// asGood reports whether a plan has all that the newcomer would have alone, but for a part of the expert cache.
func (n newcomer) asGood(p plan.Plan) bool {
	a := n.alone
	samePlaces := p.Strategy == a.Strategy && p.Experts == a.Experts && p.KVInRAM == a.KVInRAM && p.Encoder.Place == a.Encoder.Place
	sameAbilities := p.Sizes()[0].Tokens == a.Sizes()[0].Tokens && p.Drafts == a.Drafts && p.Head.Exists() == a.Head.Exists()
	return samePlaces && sameAbilities && withinBudget(p) && layersOnCards(p) >= layersOnCards(a) &&
		float64(cacheBytes(p)) >= keptBesideOthers*float64(cacheBytes(a)) &&
		float64(p.RAM.ExpertBytes) >= keptBesideOthers*float64(a.RAM.ExpertBytes)
}

// withinBudget is not a given, since the planner keeps a cache of the user's size even where it does not fit.
func withinBudget(p plan.Plan) bool {
	return !slices.ContainsFunc(p.Parts, func(part plan.Part) bool { return part.UsedBytes()+part.ReserveBytes > part.BudgetBytes })
}

func cacheBytes(p plan.Plan) (bytes int64) {
	for _, part := range p.Parts {
		bytes += part.CacheBytes
	}
	return bytes
}

func layersOnCards(p plan.Plan) (layers int) {
	for _, part := range p.Parts {
		layers += part.Layers
	}
	return layers
}
