package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"shale/app/hardware"
	"shale/app/models"
	"shale/engine"
	"shale/engine/plan"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

// Plan places draft.Model on this PC. A model that is not downloaded is planned from what the catalog says of it. One
// that is too large gives a fault and the plan that was tried.
func (s *Setup) Plan(ctx context.Context, draft settings.Settings) (plan.Plan, error) {
	d, err := s.library.Store().Describe(ctx, s.library.Resolve(draft.Model))
	if err != nil {
		return plan.Plan{}, err
	}
	return s.planWithPack(d, s.settings.Over(draft), s.Survey(ctx))
}

// planWithPack leaves the cards out if the draft asks for a pack that has none.
func (s *Setup) planWithPack(d installer.Details, draft settings.Settings, pc hardware.Survey) (plan.Plan, error) {
	draft.Engine.CPUOnly = draft.Engine.CPUOnly || draft.Pack == "cpu" && !s.runtimes.IsFixed()
	return planFor(d, draft, pc)
}

func planFor(d installer.Details, draft settings.Settings, pc hardware.Survey) (plan.Plan, error) {
	o, err := pc.ResolveOptions(draft.Engine)
	if err != nil {
		return plan.Plan{}, err
	}
	return engine.Plan(models.FilesOf(d, draft), o, pc.Machine())
}

// Offers lists every model with how it suits this PC under the draft's other choices, and recommends one.
func (s *Setup) Offers(ctx context.Context, draft settings.Settings) []installer.Offer {
	pc := s.Survey(ctx)
	var offers []installer.Offer
	grades := map[string]grade{}
	for _, d := range s.library.Store().Details() {
		offer, g := s.offer(d, s.settings.Over(draft.For(d.ID)), pc)
		offers = append(offers, offer)
		grades[d.ID] = g
	}
	best := recommend(s.catalog.Ranked(), grades)
	for i := range offers {
		offers[i].Recommended = offers[i].ID == best
	}
	return offers
}

// Inspect is Offers for draft.Model, which may be any path or Hugging Face name. It downloads nothing.
func (s *Setup) Inspect(ctx context.Context, draft settings.Settings) (installer.Offer, error) {
	d, err := s.describe(ctx, draft.Model)
	if err != nil {
		return installer.Offer{}, err
	}
	offer, _ := s.offer(d, s.settings.Over(draft), s.Survey(ctx))
	return offer, nil
}

// grade says whether a model is worth recommending.
type grade int

const (
	unfit  grade = iota // too large for memory or disk, or so slow that it reads experts from the disk
	mapped              // in low-RAM mode, with RAM for all that the cards do not hold
	roomy
)

func recommend(ranked []string, grades map[string]grade) string {
	for _, want := range []grade{roomy, mapped} {
		if i := slices.IndexFunc(ranked, func(id string) bool { return grades[id] == want }); i >= 0 {
			return ranked[i]
		}
	}
	return Starter
}

func (s *Setup) offer(d installer.Details, draft settings.Settings, pc hardware.Survey) (installer.Offer, grade) {
	offer, g := installer.Offer{Model: d.Model}, unfit
	p, err := s.planWithPack(d, draft, pc)
	guessed := d.Outline.Guessed && !d.Installed
	switch {
	case err == nil && p.Verdict == plan.Fits:
		offer.Fit = installer.Fits
		offer.Reason = p.Why("placement")
		g = roomy
	case err == nil:
		offer.Fit = installer.FitsLowRAM
		offer.Reason = p.Why("experts")
		if p.Experts != plan.OnDisk {
			g = mapped
		}
	case errors.Is(err, fault.TooLarge) && !guessed:
		offer.Fit, offer.Reason = installer.TooLarge, err.Error()
	default:
		offer.Reason = err.Error()
	}
	if guessed {
		offer.Reason += " This is judged by the size of the download alone."
	}
	need := diskBytes(d, draft)
	if free, err := s.DiskBytes(); err == nil && need > free {
		g = unfit
		offer.Reason += fmt.Sprintf(" It needs %s of disk space, but %s is free.", units.Bytes(need), units.Bytes(free))
	}
	return offer, g
}
