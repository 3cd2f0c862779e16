package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	packs "shale/installer/runtime"

	"shale/app/hardware"
	"shale/engine"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/installer"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// surveyLife is how long one look at the cards serves the dialogs' many plans.
const surveyLife = 20 * time.Second

// Cards looks at the PC anew.
func (s *service) Cards(ctx context.Context) ([]hardware.Card, error) {
	return s.survey(ctx, 0).Cards, ctx.Err()
}

// survey returns the PC as the next load would find it, from a look no older than age.
func (s *service) survey(ctx context.Context, age time.Duration) hardware.Survey {
	s.surveying.Lock()
	defer s.surveying.Unlock()
	runtime, _ := s.store.Runtimes.Present() // a wrong SHALE_RUNTIME is reported by the load
	if time.Since(s.surveyedAt) < age && s.surveyedWith == runtime {
		return s.surveyed
	}
	found := s.look(ctx, runtime)
	if runtime != "" && !s.store.Runtimes.IsFixed() && hidesCards(packs.BackendOf(runtime), s.Settings().Pack, found) {
		found = s.look(ctx, "")
	}
	if ctx.Err() == nil {
		s.surveyed, s.surveyedWith, s.surveyedAt = found, runtime, time.Now()
	}
	return found
}

// hidesCards reports whether the pack in use says nothing of cards for which setup can get another. The CPU's pack does
// say something if the user did not ask for it: setup takes it when the cards have failed with every other.
func hidesCards(backend, wished string, pc hardware.Survey) bool {
	if backend == "vulkan" || backend == "cpu" && wished != "cpu" {
		return false
	}
	return slices.ContainsFunc(pc.Cards, func(c hardware.Card) bool {
		return !c.Usable && c.Driver != "" && (!c.Unified || len(pc.Machine().Cards) == 0)
	})
}

// look counts what the loaded model holds as free, since it makes way for the next.
func (s *service) look(ctx context.Context, runtime string) hardware.Survey {
	found := s.findCards(ctx, runtime)
	if stats := s.Stats(); stats.State == engine.Ready || stats.State == engine.Working {
		return without(stats.Model, found)
	}
	return found
}

// without returns the PC as it will be once the model is unloaded.
func without(m engine.Info, pc hardware.Survey) hardware.Survey {
	allocated := m.HostBytes - m.MappedBytes
	freed := allocated // Linux counts the pages of a mapped file as free already
	if pc.OS == "windows" {
		freed = m.HostBytes
	}
	pc.FreeRAMBytes = min(pc.FreeRAMBytes+freed, pc.TotalRAMBytes)
	pc.Commit = pc.Commit.With(allocated)
	pc.Cards = slices.Clone(pc.Cards)
	for _, d := range m.Devices {
		held := d.HeldBytes()
		pc.Commit = pc.Commit.With(held)
		if i := slices.IndexFunc(pc.Cards, func(c hardware.Card) bool { return c.Key == d.Key }); i >= 0 {
			c := &pc.Cards[i]
			c.FreeBytes = min(c.FreeBytes+held, c.TotalBytes)
			c.Shared = c.Shared.With(m.PinnedBytes)
		}
	}
	return pc
}

// Plan places draft.Model on this PC. A model that is not downloaded is planned from what the catalog says of it. One
// that is too large gives a fault and the plan that was tried.
func (s *service) Plan(ctx context.Context, draft settings.Settings) (plan.Plan, error) {
	d, err := s.models().Describe(ctx, draft.Model)
	if err != nil {
		return plan.Plan{}, err
	}
	return s.planWithPack(d, s.over(draft), s.survey(ctx, surveyLife))
}

// planWithPack leaves the cards out if the draft asks for a pack that has none.
func (s *service) planWithPack(d installer.Details, draft settings.Settings, pc hardware.Survey) (plan.Plan, error) {
	draft.Engine.CPUOnly = draft.Engine.CPUOnly || draft.Pack == "cpu" && !s.store.Runtimes.IsFixed()
	return planFor(d, draft, pc)
}

func planFor(d installer.Details, draft settings.Settings, pc hardware.Survey) (plan.Plan, error) {
	o, err := resolveCards(draft.Engine, pc)
	if err = cmp.Or(err, o.Validate()); err != nil {
		return plan.Plan{}, err
	}
	needs, err := needsOf(d, draft)
	if err != nil {
		return plan.Plan{}, err
	}
	if needs.EncoderBytes = d.Outline.EncoderBytes; draft.MMProj != "" && draft.Engine.Vision != options.VisionOff {
		if needs.EncoderBytes, err = encoderBytes(installer.TypedPath(draft.MMProj)); err != nil {
			return plan.Plan{}, err
		}
	}
	return plan.Choose(needs, pc.Machine(), o)
}

// encoderBytes refuses a file that a load would, so that a setup does not store it.
func encoderBytes(path string) (int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return 0, fault.New(fault.NotFound, "There is no image encoder %s.", path).Fix("Check --mmproj, or the setting mmproj.")
	}
	_, err = gguf.Open(path)
	return info.Size(), err
}

func needsOf(d installer.Details, draft settings.Settings) (plan.Footprint, error) {
	o := d.Outline
	needs := plan.Estimate(plan.Outline{
		Family: o.Architecture, Experts: o.Experts,
		ExpertBytes: o.ExpertBytes, OtherBytes: o.OtherBytes, TableBytes: o.TableBytes, HeadBytes: o.HeadBytes,
	})
	if !d.Installed {
		return needs, nil
	}
	model, err := gguf.Open(d.Path)
	if err != nil {
		return needs, err
	}
	estimated := needs.Head
	if needs = plan.Measure(model); !needs.Head.Exists() {
		needs.Head = estimated
	}
	if path := cmp.Or(draft.Engine.DraftModel, d.Head); path != "" {
		head, err := gguf.Open(path)
		if err != nil {
			return needs, err
		}
		needs.Head, err = plan.MeasureHead(head, model)
		return needs, err
	}
	return needs, nil
}

// resolveCards turns cards as people name them into the keys that the engine knows.
func resolveCards(o options.Engine, pc hardware.Survey) (_ options.Engine, err error) {
	if len(o.Cards) > 0 {
		if o.Cards, err = pc.Resolve(o.Cards); err != nil {
			return o, err
		}
	}
	if o.VisionCard != "" {
		keys, err := pc.Resolve([]string{o.VisionCard})
		if err != nil || len(keys) == 0 {
			return o, err
		}
		o.VisionCard = keys[0]
	}
	return o, nil
}

// Offers lists every model with how it suits this PC under the draft's other choices, and recommends one.
func (s *service) Offers(ctx context.Context, draft settings.Settings) []installer.Offer {
	pc, draft := s.survey(ctx, surveyLife), s.over(draft)
	var offers []installer.Offer
	grades := map[string]grade{}
	for _, d := range s.models().Details() {
		offer, g := s.offer(d, draft.For(d.ID), pc)
		offers, grades[d.ID] = append(offers, offer), g
	}
	best := recommend(s.catalog.Ranked(), grades)
	for i := range offers {
		offers[i].Recommended = offers[i].ID == best
	}
	return offers
}

// Inspect is Offers for draft.Model, which may be any path or Hugging Face name. It downloads nothing.
func (s *service) Inspect(ctx context.Context, draft settings.Settings) (installer.Offer, error) {
	d, err := s.models().Describe(ctx, draft.Model)
	if err == nil && d.Installed {
		_, err = gguf.Open(d.Path)
	}
	if err != nil {
		return installer.Offer{}, err
	}
	offer, _ := s.offer(d, s.over(draft), s.survey(ctx, surveyLife))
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
	return starter
}

func (s *service) offer(d installer.Details, draft settings.Settings, pc hardware.Survey) (installer.Offer, grade) {
	offer, g := installer.Offer{Model: d.Model}, unfit
	p, err := s.planWithPack(d, draft, pc)
	guessed := d.Outline.Guessed && !d.Installed
	switch {
	case err == nil && p.Verdict == plan.Fits:
		offer.Fit, offer.Reason, g = installer.Fits, p.Why("placement"), roomy
	case err == nil:
		if offer.Fit, offer.Reason = installer.FitsLowRAM, p.Why("experts"); p.Experts != plan.OnDisk {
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
	if free, err := s.diskBytes(); err == nil && need > free {
		g = unfit
		offer.Reason += fmt.Sprintf(" It needs %s of disk space, but %s is free.", units.Bytes(need), units.Bytes(free))
	}
	return offer, g
}
