package gui

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// modelsPage lists the models on this computer.
type modelsPage struct {
	page
	window   *Window
	cards    *loadCards
	side     *sideCards
	scroller *look.Scroller
	setUp    *look.Button
	name     *textEntry
	list     *look.Box
	listed   []installer.Model
	active   string                // the id of the listed model that is loaded or loading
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
	p := &modelsPage{window: w, list: listCard(), jobs: map[string]*modelJobs{}, active: "none yet"}
	p.cards = newLoadCards(&w.loader, look.NewButton(look.Outlined, "Unload", nil, w.loader.unload))
	p.side = newSideCards(w)
	p.setUp = look.NewButton(look.Outlined, "Set up a model", theme.ContentAddIcon(), func() { w.setup.start("") })
	var hub *look.Box
	p.name, hub = hubRow(w, w.setup.start)
	p.scroller = scrolled(append(p.cards.objects(),
		p.side.content,
		section("On this computer", "", p.list),
		section("From Hugging Face", "Shale shows whether the model fits before it downloads anything.", hub),
		section("From a file or folder", "A GGUF file is used where it is. For a model in several parts, choose the first.", look.Row(8,
			look.NewButton(look.Outlined, "Choose a file…", theme.FileIcon(), func() { w.pickFile(".gguf", p.load) }),
			look.NewButton(look.Outlined, "Choose a folder…", theme.FolderOpenIcon(), func() { w.pickFolder(p.load) }))))...)
	p.page = page{
		title: "Models", icon: svg("layers", assets.LayersSVG), update: p.refresh,
		drop:    func(files []fyne.URI) { w.setup.start(files[0].Path()) },
		content: look.Grow(look.Column(0, titleBar("Models", p.setUp), look.Grow(p.scroller))),
	}
	return p
}

func (p *modelsPage) refresh(now snapshot) {
	p.cards.update(now, true)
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
	active := ""
	if now.loaded() || now.State == engine.Loading {
		active = now.Model.ID
	}
	if active == p.active && slices.Equal(now.models, p.listed) {
		return
	}
	p.active, p.listed = active, now.models
	var rows []fyne.CanvasObject
	for _, m := range now.models {
		if m.Installed || m.Partial {
			rows = append(rows, p.row(m, m.ID == active || m.Path != "" && m.Path == now.Model.Path))
		}
	}
	if len(rows) == 0 {
		rows = append(rows, question("No model yet", "Setup lists those that fit this PC.",
			look.NewButton(look.Primary, "Choose a model", nil, func() { p.window.setup.start("") })))
	}
	p.list.SetChildren(ruled(rows)...)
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
	if m.Own {
		facts = joinFacts(units.Bytes(m.Bytes), "your own file", m.Path)
	}
	text := look.Column(2, look.NewLabel(nameOf(m), look.Strong(look.SizeBody)), look.NewLabel(facts, look.Small()))
	return look.Column(6, look.Row(4, look.Grow(text), remove, jobs.verify, use), jobs.outcome.Box).Pad(16, 12)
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
				jobs.outcome.say(err.Error(), theme.ColorNameError)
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
					jobs.outcome.say(err.Error(), theme.ColorNameError)
				}
			}
		})
	})
}
