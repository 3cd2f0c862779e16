package gui

import (
	"context"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
)

// sources are the ways to a model that is not in the list. Each leads straight to its plan.
type sources struct {
	content *look.Box
	setup   *setup
	finder  *finder
	err     error // why the last import failed
}

func newSources(s *setup) *sources {
	w := s.window
	o := &sources{setup: s}
	o.finder = newFinder(w, o.use, o.use, func() { s.revise(s.draft) })
	strata := look.NewButton(look.Outlined, "Import from Strata…", theme.LoginIcon(), func() { w.pickFile(".json", o.importStrata) })
	o.content = section("Another model", "", o.finder.content(strata))
	return o
}

// found offers the configs of Strata that are on this PC.
func (o *sources) found() *look.Box {
	var rows []fyne.CanvasObject
	for _, path := range o.setup.strata {
		rows = append(rows, question("Take over your Strata setup?", path+" names a model that Shale can use where it is.",
			look.NewButton(look.Outlined, "Import", theme.LoginIcon(), func() { o.importStrata(path) })))
	}
	card := listCard(rows...)
	look.SetVisible(card, len(rows) > 0)
	return card
}

func (o *sources) reset() { o.err = nil }

func (o *sources) typing() bool {
	return o.setup.step == choosing && o.setup.window.window.Canvas().Focused() == o.finder.words
}

func (o *sources) use(ref string) {
	o.reset()
	o.setup.revise(o.setup.draft.For(ref))
	o.setup.show(planning)
}

func (o *sources) importStrata(path string) {
	s := o.setup
	s.ask(func(ctx context.Context) func() {
		draft, notes, err := s.window.backend.ImportStrata(ctx, path)
		return func() {
			if err != nil {
				o.err = err
				s.revise(s.draft) // the import may have cut a review short
				s.scroller.Top()
				return
			}
			o.reset()
			s.notes = notes
			s.revise(draft)
			s.show(planning)
		}
	})
}
