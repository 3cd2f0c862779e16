package gui

import (
	"context"
	"strings"

	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
)

// sources are the ways to a model that is not in the list. Each leads straight to its plan.
type sources struct {
	content *look.Box
	setup   *setup
	name    *lineEntry
	problem remark
}

func newSources(s *setup) *sources {
	w := s.window
	o := &sources{setup: s, problem: newRemark()}
	var hub *look.Box
	o.name, hub = hubRow(w, o.use)
	o.content = section("Another model", "Any GGUF on Hugging Face, or one on this computer, which is used where it is.", hub,
		look.Wrap(8, 8,
			look.NewButton(look.Outlined, "Choose a file…", theme.FileIcon(), func() { w.pickFile(".gguf", o.use) }),
			look.NewButton(look.Outlined, "Choose a folder…", theme.FolderOpenIcon(), func() { w.pickFolder(o.use) }),
			look.NewButton(look.Outlined, "Import from Strata…", theme.LoginIcon(), func() { w.pickFile(".json", o.importStrata) })),
		o.problem.Box)
	return o
}

// hubRow takes a Hugging Face name, and forgives the spaces and quotes that come with pasted text.
func hubRow(w *Window, use func(name string)) (*lineEntry, *look.Box) {
	entry := newLineEntry(w, "owner/repository, or a link to a file")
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

func (o *sources) reset() { o.problem.say("", "") }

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
				o.problem.say(err.Error(), theme.ColorNameError)
				s.revise(s.draft) // the import may have cut a review short
				s.scroller.Page(1)
				return
			}
			o.reset()
			s.notes = notes
			s.revise(draft)
			s.show(planning)
		}
	})
}
