package gui

import (
	"cmp"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/installer"
	"shale/internal/units"
)

// titles names up to three of a family's sizes, by their ids: the smallest, the best that this PC can run, and the one midway.
func (f family) titles() map[string]string {
	sizes := slices.SortedStableFunc(slices.Values(f), func(a, b installer.Offer) int { return cmp.Compare(a.Bytes, b.Bytes) })
	for _, passOver := range []func(installer.Offer) bool{
		func(o installer.Offer) bool { return o.Fit == installer.TooLarge },
		func(o installer.Offer) bool {
			return strings.HasSuffix(o.Variant, "16") || strings.HasSuffix(o.Variant, "F32")
		}, // no better than eight bits
	} {
		if rest := slices.DeleteFunc(slices.Clone(sizes), passOver); len(rest) > 0 {
			sizes = rest
		}
	}
	titles := map[string]string{sizes[len(sizes)/2].ID: "Balanced"}
	titles[sizes[len(sizes)-1].ID] = "Best"
	titles[sizes[0].ID] = "Smallest"
	return titles
}

// sizeChoice has a tile for each size with a title, and a button for the others.
func (s *setup) sizeChoice(f family) *look.Box {
	titles := f.titles()
	var tiles []fyne.CanvasObject
	for _, offer := range f {
		if s.allSizes || titles[offer.ID] != "" || offer.ID == s.draft.Model || offer.Recommended || offer.Installed {
			tiles = append(tiles, s.sizeTile(offer, titles[offer.ID]))
		}
	}
	more := look.NewSmallButton("All "+units.Counted(len(f), "size"), theme.MenuExpandIcon(), func() {
		s.allSizes = true
		s.rebuild()
	})
	row := look.Row(0, more)
	look.SetVisible(row, len(tiles) < len(f))
	return look.Column(4, look.Grid(6, 128, tiles...), row)
}

func (s *setup) sizeTile(offer installer.Offer, title string) *look.Button {
	kind := look.Outlined
	if offer.ID == s.draft.Model {
		kind = look.Selected
	}
	facts := joinFacts(units.Bytes(offer.Bytes), offer.Variant)
	if title == "" {
		title, facts = cmp.Or(offer.Variant, nameOf(offer.Model)), units.Bytes(offer.Bytes)
	}
	verdict, ink, _ := fitLook(offer)
	here := look.NewIcon(theme.StorageIcon(), look.Muted, 14)
	look.SetVisible(here, offer.Installed)
	text := look.Column(1, look.Row(6, look.NewLabel(title, look.Strong(13)), here), look.NewLabel(facts, look.Small()),
		look.NewLabel(verdict, look.Style{Size: look.SizeSmall, Color: ink}))
	return look.NewTile(kind, text.Pad(10, 7), func() { s.choose(offer) })
}
