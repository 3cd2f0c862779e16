package gui

import (
	"context"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
	"shale/installer/hub"
	"shale/internal/units"
)

// finder is the ways to a model that is not in a list: a search of Hugging Face, a file and a folder.
type finder struct {
	window  *Window
	words   *textEntry
	results *look.Box
	outcome remark
	cancel  context.CancelFunc // ends the search under way, whose answer is then dropped

	onHub    func(ref string)
	onLocal  func(ref string)
	onListed func() // a folder's models have joined the list
}

func newFinder(w *Window, onHub, onLocal func(ref string), onListed func()) *finder {
	f := &finder{
		window: w, words: newTextEntry(w, "Search Hugging Face, or paste a link"), results: listCard(), outcome: newRemark(),
		cancel: func() {}, onHub: onHub, onLocal: onLocal, onListed: onListed,
	}
	f.words.OnSubmitted = func(string) { f.submit() }
	f.results.Hide()
	return f
}

// content has more buttons after those for a file and a folder. Call it once.
func (f *finder) content(more ...fyne.CanvasObject) *look.Box {
	w := f.window
	local := []fyne.CanvasObject{
		look.NewButton(look.Outlined, "Choose a file…", theme.FileIcon(), func() { w.pickFile(".gguf", f.onLocal) }),
		look.NewButton(look.Outlined, "Choose a folder…", theme.FolderOpenIcon(), func() { w.pickFolder(f.openFolder) }),
	}
	search := look.Row(8, look.Grow(f.words), look.NewButton(look.Outlined, "Search", theme.SearchIcon(), f.submit))
	return look.Column(8, search, f.outcome.Box, f.results, look.Wrap(8, 8, append(local, more...)...))
}

// submit forgives the spaces and quotes that come with pasted text.
func (f *finder) submit() {
	text := strings.Trim(f.words.Text, " \t\r\n\u00a0\ufeff\"'“”")
	f.clear()
	switch {
	case text == "":
		f.window.window.Canvas().Focus(f.words)
	case strings.ContainsAny(text, `/\`): // a repository, a link or a path
		f.onHub(text)
	default:
		f.search(text)
	}
	f.window.redraw()
}

func (f *finder) clear() {
	f.cancel()
	f.outcome.say("", "")
	f.results.Hide()
}

func (f *finder) search(words string) {
	w := f.window
	ctx, cancel := context.WithCancel(w.ctx)
	f.cancel = cancel
	f.outcome.say("Searching…", look.Muted)
	w.ask(func() func() {
		hits, err := w.backend.SearchHub(ctx, words)
		return func() {
			switch {
			case ctx.Err() != nil:
			case err != nil:
				f.outcome.say(plainSentences(err), theme.ColorNameError)
			case len(hits) == 0:
				f.outcome.say("No model has that name. Try fewer words.", look.Muted)
			default:
				f.show(hits)
			}
		}
	})
}

func (f *finder) show(hits []hub.Hit) {
	var rows []fyne.CanvasObject
	for _, hit := range hits {
		owner, name, _ := strings.Cut(hit.Repo, "/")
		facts := joinFacts("by "+owner, units.Counted(hit.Downloads, "download")+" a month")
		text := look.Column(2, look.NewLabel(name, look.Strong(13)), look.NewLabel(facts, look.Small()))
		row := look.Row(12, look.Grow(text), look.NewLabel("See what fits", look.Small()), look.NewIcon(theme.NavigateNextIcon(), look.Muted, 16))
		rows = append(rows, look.Column(0, look.NewTile(look.Quiet, row.Pad(12, 6), func() { f.onHub(hit.Repo) })).Pad(3, 3))
	}
	f.outcome.say("", "")
	f.results.SetChildren(ruled(rows)...)
	f.results.Show()
}

func (f *finder) openFolder(folder string) {
	w := f.window
	f.clear()
	w.ask(func() func() {
		model, count, err := w.backend.OpenFolder(folder)
		return func() {
			switch {
			case err != nil:
				f.outcome.say(plainSentences(err), theme.ColorNameError)
			case count > 0:
				f.outcome.say("The "+units.Counted(count, "model")+" in "+folder+" are now listed.", theme.ColorNameSuccess)
				f.onListed()
			default:
				f.onLocal(model)
			}
		}
	})
}
