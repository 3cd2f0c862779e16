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

func (s *setup) modelList() *look.Box {
	if len(s.offers) == 0 {
		return waiting("Seeing which models fit…")
	}
	var rows []fyne.CanvasObject
	for _, f := range families(s.offers) {
		rows = append(rows, s.familyRow(f))
	}
	return listCard(rows...)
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
	head := look.NewTile(look.Quiet, look.Row(12, look.Radio(at >= 0), look.Grow(text), fitBadge(shown.Fit)).Pad(12, 8), func() { s.choose(shown) })
	if at < 0 {
		return look.Column(0, head).Pad(3, 3)
	}
	about := prose.NewPlain(strings.TrimSpace(shown.Description+" "+shown.Reason), detailStyle())
	details := []fyne.CanvasObject{about}
	if len(f) > 1 {
		var sizes []fyne.CanvasObject
		for _, offer := range f {
			sizes = append(sizes, s.sizeTile(offer))
		}
		details = append(details, look.Grid(6, 150, sizes...))
	}
	indented := look.Row(0, look.Column(0).Wide(28), look.Grow(look.Column(10, details...))).Pad(12, 0)
	return look.Column(0, head, indented, look.Column(0).Pad(0, 5)).Pad(3, 3)
}

func (s *setup) sizeTile(offer installer.Offer) *look.Button {
	kind := look.Outlined
	if offer.ID == s.draft.Model {
		kind = look.Selected
	}
	verdict, ink, _ := fitLook(offer.Fit)
	variant := cmp.Or(strings.Trim(strings.TrimPrefix(nameOf(offer.Model), offer.Family), " ,·"), nameOf(offer.Model))
	here := look.NewIcon(theme.StorageIcon(), look.Muted, 14)
	look.SetVisible(here, offer.Installed)
	text := look.Column(1, look.Row(6, look.NewLabel(variant, look.Strong(13)), here),
		look.NewLabel(joinFacts(units.Bytes(offer.Bytes), quality(offer.Model)), look.Small()),
		look.NewLabel(verdict, look.Style{Size: look.SizeSmall, Color: ink}))
	return look.NewTile(kind, text.Pad(10, 7), func() { s.choose(offer) })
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

func fitLook(fit installer.Fit) (text string, ink, tint fyne.ThemeColorName) {
	switch fit {
	case installer.Fits:
		return "Fits", theme.ColorNamePrimary, look.PrimaryTint
	case installer.FitsLowRAM:
		return "Fits in low-RAM mode", theme.ColorNameWarning, look.WarningTint
	case installer.TooLarge:
		return "Too large", theme.ColorNameError, look.ErrorTint
	}
	return "Fit unknown", look.Muted, look.Inset
}

func fitBadge(fit installer.Fit) *look.Box { return look.Badge(fitLook(fit)) }

func quality(m installer.Model) string {
	if m.Quality == 0 {
		return ""
	}
	return fmt.Sprintf("quality %.1f", m.Quality)
}

func modelFacts(m installer.Model) string {
	size, images := units.Bytes(m.Bytes), ""
	switch {
	case m.Partial && m.MissingBytes > 0:
		size = fmt.Sprintf("%s of %s still to download", units.Bytes(m.MissingBytes), size)
	case m.Partial:
		size = "Unfinished download"
	case m.Installed:
		size += " on this computer"
	case m.Bytes == 0:
		size = ""
	}
	if m.Images {
		images = "reads images"
	}
	return joinFacts(size, quality(m), images, m.Licence)
}
