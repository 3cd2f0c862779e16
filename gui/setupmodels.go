package gui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer"
	"shale/internal/units"
)

// family is the sizes of one model.
type family []installer.Offer

// families puts the recommended model first, then what can run here, and keeps the catalog's order otherwise.
func families(offers []installer.Offer) (all []family) {
	for _, offer := range offers {
		i := slices.IndexFunc(all, func(f family) bool { return offer.Family != "" && f[0].Family == offer.Family })
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], offer)
	}
	slices.SortStableFunc(all, func(a, b family) int { return cmp.Compare(suitability(b.best()), suitability(a.best())) })
	return all
}

func suitability(o installer.Offer) int {
	switch {
	case o.Recommended:
		return 4
	case o.Fit == installer.TooLarge:
		return 0
	case o.Installed:
		return 3
	case o.Fit == installer.Fits:
		return 2
	}
	return 1
}

// best is the size that a click on the family chooses: the largest that fits, or else the smallest.
func (f family) best() installer.Offer {
	return slices.MaxFunc(f, func(a, b installer.Offer) int {
		bySize := cmp.Compare(b.Bytes, a.Bytes)
		if a.Fit == installer.Fits {
			bySize = -bySize
		}
		return cmp.Or(cmp.Compare(suitability(a), suitability(b)), bySize)
	})
}

// mostOwnShown is how many of the models that are used in place the first screen shows unasked.
const mostOwnShown = 3

// modelLists are the models that the user has already, and then the catalog.
func (s *setup) modelLists() []fyne.CanvasObject {
	if len(s.offers) == 0 {
		return []fyne.CanvasObject{section("Model", "", waiting("Seeing which models fit…"))}
	}
	var own, others []installer.Offer
	for _, offer := range s.offers {
		if offer.Own {
			own = append(own, offer)
		} else {
			others = append(others, offer)
		}
	}
	var rows []fyne.CanvasObject
	for _, f := range families(others) {
		rows = append(rows, s.familyRow(f))
	}
	if len(own) == 0 {
		return []fyne.CanvasObject{section("Model", "", listCard(rows...))}
	}
	return []fyne.CanvasObject{s.ownList(own), section("Shale's catalog", "", listCard(rows...))}
}

func (s *setup) ownList(own []installer.Offer) *look.Box {
	slices.SortStableFunc(own, func(a, b installer.Offer) int { return cmp.Compare(suitability(b), suitability(a)) })
	var rows []fyne.CanvasObject
	for i, offer := range own {
		if i < s.ownShown || offer.ID == s.draft.Model {
			rows = append(rows, s.familyRow(family{offer}))
		}
	}
	more := look.Row(0, look.NewSmallButton(units.Count(len(own)-len(rows))+" more", theme.MenuExpandIcon(), func() {
		s.ownShown += mostRows
		s.rebuild()
	}))
	look.SetVisible(more, len(rows) < len(own))
	return section("Already on this computer", "Shale uses these where they are, with no download.", listCard(rows...), more)
}

// familyRow is one line of facts, and unfolds when it is chosen.
func (s *setup) familyRow(f family) *look.Box {
	shown := f.best()
	at := slices.IndexFunc(f, isModel(s.draft.Model))
	if at >= 0 {
		shown = f[at]
	}
	name := nameOf(shown.Model)
	if len(f) > 1 {
		name = shown.Family
	}
	title := look.Row(8, look.NewLabel(name, look.Strong(look.SizeBody)), recommendation(shown))
	facts := modelFacts(shown.Model)
	if len(f) > 1 && at < 0 {
		facts = joinFacts(units.Counted(len(f), "size"), facts)
	}
	text := look.Column(2, title, prose.NewPlain(facts, look.Small()))
	head := look.NewTile(look.Quiet, look.Row(12, look.Radio(at >= 0), look.Grow(text), fitBadge(shown)).Pad(12, 8), func() { s.choose(shown) })
	if at < 0 {
		return look.Column(0, head).Pad(3, 3)
	}
	details := []fyne.CanvasObject{prose.NewPlain(about(shown), detailStyle())}
	if len(f) > 1 {
		details = append(details, s.sizeChoice(f))
	}
	indented := look.Row(0, look.Column(0).Wide(28), look.Grow(look.Column(10, details...))).Pad(12, 0)
	return look.Column(0, head, indented, look.Column(0).Pad(0, 5)).Pad(3, 3)
}

// about leaves the reasons for a model that fits to the plan's details.
func about(o installer.Offer) string {
	switch speed := o.Speed.String(); {
	case speed != "":
		return o.Description + " Estimated speed on this PC: " + speed + " tokens a second."
	case o.Fit == installer.TooLarge:
		return o.Description + " It needs more memory than this PC has free."
	case o.Fit == installer.FitUnknown:
		return strings.TrimSpace(o.Description + " " + o.Reason)
	}
	return o.Description
}

func (s *setup) choose(offer installer.Offer) {
	if offer.ID != s.draft.Model {
		s.revise(s.draft.For(offer.ID))
	}
}

func recommendation(offer installer.Offer) *look.Box {
	if offer.Recommended {
		return look.Badge("Recommended", theme.ColorNameForegroundOnPrimary, theme.ColorNamePrimary)
	}
	badge := look.Badge("Starter", look.Muted, look.Inset)
	look.SetVisible(badge, offer.Starter)
	return badge
}

func fitLook(o installer.Offer) (text string, ink, tint fyne.ThemeColorName) {
	switch guessed := o.Basis == installer.BySize; {
	case o.Fit == installer.FitUnknown || guessed && o.Fit == installer.TooLarge:
		return "Fit unknown", look.Muted, look.Inset
	case guessed:
		return "Probably fits", look.Muted, look.Inset
	case o.Fit == installer.Fits:
		return "Fits", theme.ColorNamePrimary, look.PrimaryTint
	case o.Fit == installer.FitsLowRAM:
		return "Tight fit", theme.ColorNameWarning, look.WarningTint
	}
	return "Too large", theme.ColorNameError, look.ErrorTint
}

func fitBadge(o installer.Offer) *look.Box { return look.Badge(fitLook(o)) }

func quality(m installer.Model) string {
	if m.Quality == 0 {
		return ""
	}
	return fmt.Sprintf("quality %.0f of 100", m.Quality)
}

func modelFacts(m installer.Model) string {
	size, pictures := units.Bytes(m.Bytes), ""
	switch {
	case m.Partial && m.MissingBytes > 0:
		size = fmt.Sprintf("%s of %s still to download", units.Bytes(m.MissingBytes), size)
	case m.Partial:
		size = "Unfinished download"
	case m.App != "":
		size = joinFacts(size, "from "+m.App)
	case m.Own:
		size = joinFacts(size, "your own file")
	case m.Installed:
		size += " on this computer"
	case m.Bytes == 0:
		size = ""
	}
	if m.Images {
		pictures = "reads pictures"
	}
	return joinFacts(size, quality(m), pictures, m.Licence)
}
