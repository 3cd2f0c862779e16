package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"shale/app/hardware"
	"shale/engine/plan"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/units"
)

const guessNote = "This is a guess from the size of the download alone."

// Plan places draft.Model on this PC. A model that is not downloaded is planned from the catalog, or else from its header
// on the hub. One that is too large gives a fault and the plan that was tried.
func (s *Setup) Plan(ctx context.Context, draft settings.Settings) (plan.Plan, error) {
	d, err := s.library.Store().Describe(ctx, s.library.Resolve(draft.Model))
	if err != nil {
		return plan.Plan{}, err
	}
	draft = s.settings.Over(draft)
	return s.planWithPack(s.sizeWithHub(ctx, d, draft), draft, s.Survey(ctx))
}

// planWithPack leaves the cards out if the draft asks for a pack that has none.
func (s *Setup) planWithPack(model sized, draft settings.Settings, pc hardware.Survey) (plan.Plan, error) {
	draft.Engine.CPUOnly = draft.Engine.CPUOnly || draft.Pack == "cpu" && !s.runtimes.IsFixed()
	return place(model, draft, pc)
}

func place(model sized, draft settings.Settings, pc hardware.Survey) (plan.Plan, error) {
	o, err := pc.ResolveOptions(draft.Engine)
	if err == nil {
		err = o.Validate()
	}
	if err == nil {
		err = model.err
	}
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Choose(model.footprint, pc.Machine(), o)
}

// mostJudged bounds the headers of the user's files that one list reads. Inspect judges any other.
const mostJudged = 100

// Offers lists every model with how it suits this PC under the draft's other choices, and recommends one.
func (s *Setup) Offers(ctx context.Context, draft settings.Settings) []installer.Offer {
	pc := s.Survey(ctx)
	var offers []installer.Offer
	grades, copies := map[string]grade{}, map[string]string{}
	judged := 0
	for _, d := range s.library.Details() {
		if d.Own && d.CopyOf == "" && d.ID != draft.Model {
			if judged++; judged > mostJudged || ctx.Err() != nil {
				offers = append(offers, installer.Offer{Model: d.Model})
				continue
			}
		}
		own := s.settings.Over(draft.For(d.ID))
		offer, g := s.offer(d, s.size(d, own), own, pc)
		offers = append(offers, offer)
		grades[d.ID] = g
		copies[d.CopyOf] = d.ID
	}
	ranked := s.catalog.Ranked()
	for i, id := range ranked { // a copy that another app has downloaded saves the download
		if copies[id] != "" && !slices.ContainsFunc(offers, func(o installer.Offer) bool { return o.ID == id && o.Installed }) {
			ranked[i] = copies[id]
		}
	}
	best := recommend(ranked, grades)
	for i := range offers {
		offers[i].Recommended = offers[i].ID == best
	}
	return offers
}

// Inspect is Offers for draft.Model, which may be any path or Hugging Face name. It downloads no weights.
func (s *Setup) Inspect(ctx context.Context, draft settings.Settings) (installer.Offer, error) {
	d, err := s.describe(ctx, draft.Model)
	if err != nil {
		return installer.Offer{}, err
	}
	draft = s.settings.Over(draft)
	offer, _ := s.offer(d, s.sizeWithHub(ctx, d, draft), draft, s.Survey(ctx))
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

func (s *Setup) offer(d installer.Details, model sized, draft settings.Settings, pc hardware.Survey) (installer.Offer, grade) {
	offer, g := installer.Offer{Model: d.Model, Basis: model.basis, TrainedTokens: model.footprint.TrainedTokens}, unfit
	p, err := s.planWithPack(model, draft, pc)
	guessed := model.basis == installer.BySize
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
		offer.Reason += " " + guessNote
	} else if err == nil {
		offer.Speed = s.estimateSpeed(p, model.footprint, pc)
	}
	need := diskBytes(d, draft)
	if free, err := s.DiskBytes(); err == nil && need > free {
		g = unfit
		offer.Reason += fmt.Sprintf(" It needs %s of disk space, but %s is free.", units.Bytes(need), units.Bytes(free))
	}
	return offer, g
}
