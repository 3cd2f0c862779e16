package gui

import (
	"errors"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/backend"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/internal/options"
	"shale/internal/units"
)

// choices is the first screen.
func (s *setup) choices() []fyne.CanvasObject {
	if s.surveying {
		return []fyne.CanvasObject{waiting("Looking at this computer's graphics cards and memory…")}
	}
	problem := s.surveyErr
	if problem == nil && !errors.Is(s.lack, fault.TooLarge) { // no choice mends it, and it may be why a card is not usable
		problem = s.lack
	}
	top := []fyne.CanvasObject{failure(problem, s.lookAgain()), failure(s.sources.err), warnings(s.notes), s.sources.found(), s.cardSection()}
	return append(append(top, s.modelLists()...), s.sources.content)
}

func (s *setup) lookAgain() *look.Button {
	return look.NewButton(look.Outlined, "Look again", theme.ViewRefreshIcon(), func() { s.start("") })
}

func (s *setup) cardSection() *look.Box {
	used := s.usedCards()
	var tiles, problems []fyne.CanvasObject
	for _, card := range s.cards {
		if card.Usable {
			tiles = append(tiles, s.cardTile(card, slices.Contains(used, card.Key)))
		} else {
			problems = append(problems, callout(titled(card.Name+" cannot be used", card.Problem)))
		}
	}
	if len(tiles) == 0 {
		cpu := titled("No usable card was found", "Models will run on the processor, which is slower. If this PC has a card, install its driver.")
		return section("Graphics cards", "", append(problems, look.Row(16, look.Grow(cpu), s.lookAgain()).Card())...)
	}
	hint := "Shale chose the cards that suit the model. Click one to change that."
	automatic := look.NewSmallButton("Let Shale choose", theme.ViewRefreshIcon(), func() { s.useCards(nil, false) })
	switch {
	case s.draft.Engine.CPUOnly:
		hint = "With no card ticked, the model runs on the processor."
	case len(s.draft.Engine.Cards) > 0:
		hint = "The model is divided among the ticked cards."
	default:
		automatic.Hide()
	}
	title := look.Row(8, look.Grow(titled("Graphics cards", hint)), automatic).Pad(2, 0)
	return look.Column(8, title, look.Grid(8, 230, tiles...), look.Column(8, problems...))
}

func (s *setup) cardTile(card backend.Card, used bool) *look.Button {
	memory := "memory unknown"
	if card.TotalBytes > 0 {
		memory = units.Bytes(card.FreeBytes) + " of " + units.Bytes(card.TotalBytes) + " free"
	}
	kind := ""
	if card.Unified {
		kind = "shared with the processor"
	}
	problem := prose.NewPlain(card.Problem, look.Style{Size: look.SizeSmall, Color: theme.ColorNameWarning})
	look.SetVisible(problem, card.Problem != "")
	text := look.Column(2, look.NewLabel(card.Name, look.Strong(13)), look.NewLabel(joinFacts(memory, kind), look.Small()), problem)
	return look.NewTile(look.Outlined, look.Row(10, atTop(look.Tick(used)), look.Grow(text)).Stretch().Pad(12, 10), func() {
		keys := s.usedCards()
		if used {
			keys = slices.DeleteFunc(keys, func(key string) bool { return key == card.Key })
		} else {
			keys = append(keys, card.Key)
		}
		s.useCards(keys, len(keys) == 0)
	})
}

// usedCards returns the keys of the cards that the user ticked, or else of those that the plan took.
func (s *setup) usedCards() (keys []string) {
	if s.draft.Engine.CPUOnly {
		return nil
	}
	asked := s.draft.Engine.Cards
	if len(asked) > 0 && !slices.ContainsFunc(asked, func(key string) bool { return s.cardName(key) == "" }) {
		return slices.Clone(asked)
	}
	// Cards that were typed into the settings may go by a name, which the planner has resolved.
	for _, part := range s.plan.Parts {
		keys = append(keys, part.Card)
	}
	return keys
}

func (s *setup) useCards(keys []string, cpuOnly bool) {
	s.alter(func(to *settings.Settings) {
		to.Engine.Cards, to.Engine.Split, to.Engine.CPUOnly = keys, nil, cpuOnly
		if cpuOnly && to.Engine.Vision == options.VisionGPU {
			to.Engine.Vision = ""
		}
	})
}

// cardName is empty for a key that is no card's.
func (s *setup) cardName(key string) string {
	if i := slices.IndexFunc(s.cards, func(c backend.Card) bool { return c.Key == key }); i >= 0 {
		return s.cards[i].Name
	}
	return ""
}
