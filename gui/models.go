package gui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/assets"
	"shale/engine"
	"shale/gui/look"
	"shale/installer"
	"shale/installer/download"
	"shale/internal/units"
)

const (
	mostUnfiltered = 8  // models that need no filter
	mostRows       = 30 // that a list builds at once
)

// modelsPage lists the models on this computer.
type modelsPage struct {
	page
	window   *Window
	cards    *loadCards
	side     *sideCards
	scroller *look.Scroller
	setUp    *look.Button
	speed    *speedCard
	finder   *finder
	filter   *textEntry
	list     *look.Box
	listed   []installer.Model
	active   []string              // the short names of the models that are loaded or loading
	jobs     map[string]*modelJobs // by id; they outlive the rows
}

// modelJobs is what is being done to a model, or how that ended.
type modelJobs struct {
	outcome remark
	verify  *look.Button
	stop    context.CancelFunc // nil unless it is being verified
	percent atomic.Int64
}

func newModelsPage(w *Window) *modelsPage {
	p := &modelsPage{window: w, list: listCard(), jobs: map[string]*modelJobs{}}
	p.cards = newLoadCards(&w.loader, look.NewButton(look.Outlined, "Unload", nil, w.loader.unload))
	p.side = newSideCards(w)
	p.setUp = look.NewButton(look.Outlined, "Set up a model", theme.ContentAddIcon(), func() { w.setup.start("") })
	p.speed = newSpeedCard(w)
	p.finder = newFinder(w, w.setup.start, p.load, func() {})
	p.filter = newTextEntry(w, "Filter by name or app")
	p.filter.OnChanged = func(string) {
		p.relist()
		w.redraw()
	}
	p.scroller = scrolled(append(p.cards.objects(),
		p.speed.content, p.side.content,
		section("Get a model", "Shale shows what fits this PC before it downloads anything.", p.finder.content()),
		section("On this computer", "Those of LM Studio, Ollama, Jan and the Hugging Face cache are used where they are.", p.filter, p.list))...)
	p.page = page{
		title: "Models", icon: svg("layers", assets.LayersSVG), update: p.refresh,
		drop:    func(files []fyne.URI) { p.dropped(files[0].Path()) },
		content: look.Grow(look.Column(0, titleBar("Models", p.setUp), look.Grow(p.scroller))),
	}
	return p
}

func (p *modelsPage) refresh(now snapshot) {
	p.cards.update(now, true)
	p.speed.update(now)
	p.side.update(now)
	if p.window.setup.install.running {
		p.setUp.Set("Show the download", theme.DownloadIcon())
	} else {
		p.setUp.Set("Set up a model", theme.ContentAddIcon())
	}
	for _, jobs := range p.jobs {
		if jobs.stop != nil {
			jobs.verify.Set(fmt.Sprintf("Stop · %d%%", jobs.percent.Load()), nil)
		}
	}
	var active []string
	for _, m := range now.All() {
		if m.Loaded() || m.State == engine.Loading {
			active = append(active, m.Model.ID)
		}
	}
	if p.listed == nil || !slices.Equal(active, p.active) || !slices.Equal(now.models, p.listed) {
		p.active, p.listed = active, now.models
		p.relist()
	}
}

func (p *modelsPage) relist() {
	here := slices.DeleteFunc(slices.Clone(p.listed), func(m installer.Model) bool { return !m.Installed && !m.Partial })
	look.SetVisible(p.filter, len(here) > mostUnfiltered || p.filter.Text != "")
	matches := slices.DeleteFunc(slices.Clone(here), func(m installer.Model) bool { return !hasWords(m, p.filter.Text) })
	var rows []fyne.CanvasObject
	for i, m := range matches {
		if active := slices.Contains(p.active, cmp.Or(m.ShortName, m.ID)); i < mostRows || active {
			rows = append(rows, p.row(m, active))
		}
	}
	note := func(text string) { rows = append(rows, look.Row(0, look.NewLabel(text, detailStyle())).Pad(16, 12)) }
	switch {
	case len(here) == 0:
		rows = append(rows, question("No model yet", "Setup lists those that fit this PC.",
			look.NewButton(look.Primary, "Choose a model", nil, func() { p.window.setup.start("") })))
	case len(matches) == 0:
		note("No model has that name.")
	case len(matches) > len(rows):
		note(units.Count(len(matches)-len(rows)) + " more. Type in the filter to find one.")
	}
	p.list.SetChildren(ruled(rows)...)
}

func hasWords(m installer.Model, words string) bool {
	text := strings.ToLower(m.Name + " " + m.ShortName + " " + m.App)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), func(word string) bool { return !strings.Contains(text, word) })
}

func (p *modelsPage) row(m installer.Model, active bool) *look.Box {
	jobs := p.jobs[m.ID]
	if jobs == nil {
		jobs = &modelJobs{outcome: newRemark()}
		jobs.verify = look.NewButton(look.Quiet, "Verify", nil, func() { p.verify(m.ID) }).Inset(8, 8)
		p.jobs[m.ID] = jobs
	}
	use := look.NewButton(look.Outlined, "Load", nil, func() { p.load(m.ID) })
	switch {
	case active:
		use.Set("In use", nil)
		use.Disable()
	case !m.Installed:
		use = look.NewButton(look.Outlined, "Resume", theme.DownloadIcon(), func() { p.window.setup.start(m.ID) })
	}
	remove := look.NewButton(look.Quiet, "Delete", nil, func() { p.askDelete(m, active) }).Inset(8, 8)
	look.SetVisible(remove, !m.Own)
	look.SetVisible(jobs.verify, m.Installed)
	facts := modelFacts(m)
	if m.Own && m.App == "" {
		facts = joinFacts(facts, m.Path)
	}
	text := look.Column(2, look.NewLabel(nameOf(m), look.Strong(look.SizeBody)), look.NewLabel(facts, look.Small()))
	return look.Column(6, look.Row(4, look.Grow(text), remove, jobs.verify, use), jobs.outcome.Box).Pad(16, 12)
}

func (p *modelsPage) dropped(path string) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		p.finder.openFolder(path)
	} else {
		p.window.setup.start(path)
	}
}

// load goes to the top of the page, where the progress is.
func (p *modelsPage) load(ref string) {
	p.window.loader.load(ref)
	p.scroller.Top()
}

// verify starts checking a model's files, or stops the check under way.
func (p *modelsPage) verify(id string) {
	w, jobs := p.window, p.jobs[id]
	if jobs.stop != nil {
		jobs.stop()
		return
	}
	ctx, stop := context.WithCancel(w.ctx)
	jobs.stop = stop
	jobs.percent.Store(0)
	jobs.outcome.say("", "")
	w.ask(func() func() {
		defer stop()
		err := w.backend.VerifyModel(ctx, id, download.NewTracker(func(_ string, done, total int64) { jobs.percent.Store(100 * done / max(1, total)) }))
		return func() {
			jobs.stop = nil
			jobs.verify.Set("Verify", nil)
			if err == nil {
				jobs.outcome.say("No damage was found.", theme.ColorNameSuccess)
			} else if !errors.Is(err, context.Canceled) {
				jobs.outcome.say(plainSentences(err), theme.ColorNameError)
			}
		}
	})
	w.redraw()
}

func (p *modelsPage) askDelete(m installer.Model, active bool) {
	text := "This frees " + units.Bytes(m.Bytes-m.MissingBytes) + ". To use the model again, you would have to download it again."
	if active {
		text = "It is in use, and will be unloaded first. " + text
	}
	w, jobs := p.window, p.jobs[m.ID]
	w.confirm("Delete "+nameOf(m)+"?", text, "Delete", func() {
		if jobs.stop != nil {
			jobs.stop()
		}
		jobs.outcome.say("", "")
		w.ask(func() func() {
			err := w.backend.DeleteModel(w.ctx, m.ID)
			return func() {
				if err != nil {
					jobs.outcome.say(plainSentences(err), theme.ColorNameError)
				}
			}
		})
	})
}
