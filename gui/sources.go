package gui

import (
	"context"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
)

// sources are the ways to a model that is not in the list. Each leads straight to its plan.
type sources struct {
	content *look.Box
	setup   *setup
	name    *textEntry
	err     error // why the last import failed
}

func newSources(s *setup) *sources {
	w := s.window
	o := &sources{setup: s}
	var hub *look.Box
	o.name, hub = hubRow(w, o.use)
	o.content = section("Another model", "Any GGUF on Hugging Face, or one on this computer, which is used where it is.", hub,
		look.Wrap(8, 8,
			look.NewButton(look.Outlined, "Choose a file…", theme.FileIcon(), func() { w.pickFile(".gguf", o.use) }),
			look.NewButton(look.Outlined, "Choose a folder…", theme.FolderOpenIcon(), func() { w.pickFolder(o.use) }),
			look.NewButton(look.Outlined, "Import from Strata…", theme.LoginIcon(), func() { w.pickFile(".json", o.importStrata) })))
	return o
}

// hubRow takes a Hugging Face name, and forgives the spaces and quotes that come with pasted text.
func hubRow(w *Window, use func(name string)) (*textEntry, *look.Box) {
	entry := newTextEntry(w, "owner/repository, or a link to a file")
	submit := func() {
		if name := strings.Trim(entry.Text, " \t\r\n\u00a0\ufeff\"'“”"); name != "" {
			use(name)
		} else {
			w.window.Canvas().Focus(entry)
		}
	}
	entry.OnSubmitted = func(string) { submit() }
	return entry, look.Row(8, look.Grow(entry), look.NewButton(look.Outlined, "Look up", theme.SearchIcon(), submit))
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
	return o.setup.step == choosing && o.setup.window.window.Canvas().Focused() == o.name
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
