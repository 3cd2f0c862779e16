package setup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"shale/app/hardware"
	"shale/installer"
	"shale/installer/download"
	"shale/installer/runtime"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
)

const testingStep = "Testing the runtime"

// runtimeChoice is a pack that has passed its self-test.
type runtimeChoice struct {
	dir   string
	pc    hardware.Survey
	notes []string // why better packs were passed over
}

// choosePack takes the first pack that can be had and computes right on the cards that the model would use.
func (s *Setup) choosePack(ctx context.Context, d installer.Details, draft settings.Settings, t *download.Tracker) (runtimeChoice, error) {
	if s.runtimes.IsFixed() {
		dir, err := s.runtimes.Present()
		if err != nil {
			return runtimeChoice{}, err
		}
		return s.testPack(ctx, dir, false, d, draft, t)
	}
	before := s.Survey(ctx)
	needsCard := !draft.Engine.CPUOnly && slices.ContainsFunc(before.Cards, func(c hardware.Card) bool { return c.Usable || c.Driver != "" })
	var notes []string
	var first error
	for _, k := range s.packOrder(draft, before) {
		var chosen runtimeChoice
		dir, err := s.GetPack(ctx, k.Backend, cudaCards(draft, before), t)
		if err == nil {
			chosen, err = s.testPack(ctx, dir, needsCard && k.Backend != "cpu", d, draft, t)
		}
		switch {
		case ctx.Err() != nil:
			return chosen, ctx.Err()
		case err == nil:
			if len(notes) > 0 {
				notes = append(notes, fmt.Sprintf("Shale uses the %s runtime. %s", k.Backend, k.Reason))
				chosen.notes = notes
			}
			return chosen, s.runtimes.Select(dir)
		}
		why, _ := fault.Explain(err)
		if errors.Is(err, fault.Unsupported) { // the PC lacks something, which the user can mend
			why = err.Error()
		}
		notes = append(notes, fmt.Sprintf("The %s runtime is passed over. %s", k.Backend, why))
		if first == nil {
			first = err
		}
	}
	_, remedy := fault.Explain(first)
	return runtimeChoice{}, fault.New(fault.Runtime, "No runtime works. %s", strings.Join(notes, " ")).Fix("%s", remedy)
}

// packOrder puts the user's choice first.
func (s *Setup) packOrder(draft settings.Settings, pc hardware.Survey) []hardware.Pack {
	keys, _ := pc.Resolve(draft.Engine.Cards) // a card that today's pack lacks may work with another
	if draft.Engine.CPUOnly {
		pc.Cards = nil
	}
	order := pc.Packs(keys...)
	if order[0].Backend == "cuda" && s.runtimes.FitOf("cuda", cudaCards(draft, pc)).Compiles {
		order[0], order[1] = order[1], order[0]
		order[0].Reason = "Vulkan starts at once on this card, for which CUDA would first compile its kernels for minutes."
	}
	if draft.Pack != "" && draft.Pack != options.Auto {
		order = slices.DeleteFunc(order, func(k hardware.Pack) bool { return k.Backend == draft.Pack })
		order = slices.Insert(order, 0, hardware.Pack{Backend: draft.Pack})
	}
	return order
}

// bestPack is the first of packOrder that could run on this PC.
func (s *Setup) bestPack(draft settings.Settings, pc hardware.Survey) (hardware.Pack, runtime.PackFit) {
	order, cards := s.packOrder(draft, pc), cudaCards(draft, pc)
	for _, k := range order {
		if fit := s.runtimes.FitOf(k.Backend, cards); fit.Err == nil {
			return k, fit
		}
	}
	return order[0], s.runtimes.FitOf(order[0].Backend, cards)
}

// cudaCards lists the NVIDIA cards that the draft names, or else those that the automatic choice may take.
func cudaCards(draft settings.Settings, pc hardware.Survey) (cards []runtime.CUDACard) {
	keys, _ := pc.Resolve(draft.Engine.Cards) // a card that today's pack lacks may work with another
	for _, c := range pc.Cards {
		if c.Vendor == "NVIDIA" && (slices.Contains(keys, c.Key) || len(keys) == 0 && c.FencedBy == "") {
			card := runtime.CUDACard{Name: c.Name, Capability: c.Capability}
			if c.Capability != 0 { // else the version is not NVIDIA's own, but Windows' or the kernel's
				card.Driver = c.Driver
			}
			cards = append(cards, card)
		}
	}
	return cards
}

func (s *Setup) testPack(ctx context.Context, dir string, needsCard bool, d installer.Details, draft settings.Settings, t *download.Tracker) (runtimeChoice, error) {
	t.Begin(testingStep)
	chosen := runtimeChoice{dir: dir, pc: s.surveyWith(ctx, dir)}
	var keys []string
	if len(chosen.pc.Machine().Cards) > 0 {
		p, err := place(s.size(d, draft), draft, chosen.pc)
		if err != nil && !errors.Is(err, fault.TooLarge) {
			return chosen, err
		}
		for _, part := range p.Parts {
			keys = append(keys, part.Card)
		}
	} else if needsCard {
		why := slices.Clone(chosen.pc.Problems)
		for _, c := range chosen.pc.Cards {
			why = append(why, c.Problem)
		}
		return chosen, fault.New(fault.Runtime, "%s", strings.TrimSpace("It can use none of the cards. "+strings.Join(why, " "))).Fix("Update the graphics driver.")
	}
	return chosen, s.SelfTest(ctx, dir, keys)
}
