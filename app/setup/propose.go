package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"shale/app/hardware"
	"shale/engine/gguf"
	"shale/engine/plan"
	"shale/installer"
	"shale/installer/settings"
	"shale/installer/strata"
	"shale/internal/fault"
	"shale/internal/options"
)

// Propose starts a setup from the stored choices, as far as today's PC allows; changes says where it does not. Without
// a stored model it proposes an unfinished download, or else the recommendation.
func (s *Setup) Propose(ctx context.Context) (draft settings.Settings, changes []string, err error) {
	draft = s.settings.Settings()
	changes = keepCards(&draft.Engine, s.Survey(ctx))
	if filepath.IsAbs(draft.Model) {
		if _, err := s.library.Store().Describe(ctx, draft.Model); err != nil {
			changes = append(changes, fmt.Sprintf("The model %s is no longer there.", draft.Model))
			draft = draft.For("")
		}
	}
	if draft.Model == "" {
		draft = draft.For(FirstChoice(s.Offers(ctx, draft)))
	}
	return draft, changes, ctx.Err()
}

// FirstChoice is the model to propose of some offers.
func FirstChoice(offers []installer.Offer) string {
	for _, wanted := range []func(installer.Offer) bool{
		func(o installer.Offer) bool {
			return o.Partial && o.MissingBytes < o.Bytes && o.Fit != installer.TooLarge
		},
		func(o installer.Offer) bool { return o.Recommended },
	} {
		if i := slices.IndexFunc(offers, wanted); i >= 0 {
			return offers[i].ID
		}
	}
	return Starter
}

// keepCards drops the chosen cards that are gone or unusable, and names the others by their keys.
func keepCards(e *options.Engine, pc hardware.Survey) (changes []string) {
	var kept []string
	for _, card := range e.Cards {
		keys, change := usableKeys(card, pc)
		if change != "" {
			changes = append(changes, change)
		}
		kept = append(kept, slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(kept, key) })...)
	}
	switch {
	case len(changes) > 0 && len(kept) == 0:
		changes = append(changes, "Shale chooses the cards again.")
		e.Split = nil
	case len(changes) > 0:
		changes = append(changes, fmt.Sprintf("The model now goes on %s.", cardNames(kept, pc)))
		e.Split = nil
	}
	e.Cards = kept
	if e.VisionCard != "" {
		if keys, _ := usableKeys(e.VisionCard, pc); len(keys) > 0 {
			e.VisionCard = keys[0]
		} else {
			changes = append(changes, fmt.Sprintf("The picture encoder leaves the card %s, which cannot be used.", e.VisionCard))
			e.VisionCard = ""
		}
	}
	return changes
}

// usableKeys resolves a card's name, or says what has become of the card.
func usableKeys(card string, pc hardware.Survey) (keys []string, change string) {
	keys, err := pc.Resolve([]string{card})
	if err != nil {
		change, _ = fault.Explain(err)
		return nil, change
	}
	for _, key := range keys {
		switch i := slices.IndexFunc(pc.Cards, func(c hardware.Card) bool { return c.Key == key }); {
		case i < 0:
			return nil, fmt.Sprintf("The card at %s is no longer in this PC.", key)
		case !pc.Cards[i].Usable:
			return nil, strings.TrimSpace(fmt.Sprintf("%s cannot be used. %s", pc.Cards[i].Name, pc.Cards[i].Problem))
		}
	}
	return keys, ""
}

func cardNames(keys []string, pc hardware.Survey) string {
	var names []string
	for _, key := range keys {
		if i := slices.IndexFunc(pc.Cards, func(c hardware.Card) bool { return c.Key == key }); i >= 0 {
			names = append(names, pc.Cards[i].Name)
		}
	}
	return strings.Join(names, " and ")
}

// StrataFiles lists the configurations of Strata that are in its usual folder or by the user's model folders.
func (s *Setup) StrataFiles() []string {
	folders := s.settings.InEffect().ModelFolders
	if home, err := os.UserHomeDir(); err == nil {
		folders = append(folders, filepath.Join(home, "Strata"))
	}
	return strata.Find(folders)
}

// ImportStrata starts a setup from a strata-*.json. It stores nothing, and leaves Strata's files as they are.
func (s *Setup) ImportStrata(ctx context.Context, path string) (draft settings.Settings, notes []string, err error) {
	got, err := strata.Read(installer.TypedPath(path), s.settings.Settings())
	if err != nil {
		return draft, nil, err
	}
	draft = got.Settings
	d, err := s.library.Store().Describe(ctx, draft.Model)
	if err != nil {
		return draft, nil, err
	}
	model, err := gguf.Open(d.Path)
	if err != nil {
		return draft, nil, err
	}
	draft.Model, notes = d.ID, got.Notes
	if len(got.FirstLayers) > 0 {
		draft.Engine.Split = splitAt(got.FirstLayers, plan.Measure(model).Layers)
		if len(draft.Engine.Split) != len(draft.Engine.Cards) {
			draft.Engine.Split = nil
			notes = append(notes, "Strata's split does not suit its cards and this model, so Shale makes its own.")
		}
	}
	notes = append(notes, keepCards(&draft.Engine, s.Survey(ctx))...)
	return draft, notes, s.settings.Check(draft)
}

// splitAt turns the first layer of each later card into counts of layers. It returns nil unless each card gets some.
func splitAt(firstLayers []int, layers int) (split []int) {
	from := 0
	for _, to := range append(slices.Clone(firstLayers), layers) {
		if to <= from {
			return nil
		}
		split, from = append(split, to-from), to
	}
	return split
}
