package gui

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/backend"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer/settings"
	"shale/internal/fault"
)

// settingsPage saves each value as it is changed.
type settingsPage struct {
	page
	window   *Window
	fields   []*field
	scroller *look.Scroller
	broken   *faultCard
	reload   *look.Box
	lan      *field
	data     *dataRows
	games    *field
	// model is the id of the one whose own settings are shown, or empty for the default.
	model  string
	picker *look.Button
	// stale says that the loaded model runs on settings that have changed since.
	stale bool
	// staleOther is the id of such a model beside the default, or empty.
	staleOther string
	last       engine.Stats // as the last frame saw it
	// saved is closed once the latest change has been saved or refused.
	saved chan struct{}
}

func newSettingsPage(w *Window) *settingsPage {
	p := &settingsPage{window: w, saved: make(chan struct{}), data: newDataRows(w)}
	close(p.saved)
	path := w.backend.SettingsPath()
	openFile := func() *look.Button {
		return look.NewButton(look.Outlined, "Open the file", theme.FileTextIcon(), func() { openPath(path) })
	}
	p.broken = newFaultCard(openFile())
	p.reload = look.Column(0, callout(prose.NewPlain("The loaded model still runs on the earlier settings.", look.Style{Size: 13}),
		look.NewButton(look.Primary, "Reload now", theme.ViewRefreshIcon(), p.reloadModel))).Pad(pageMargin, 10).Limit(columnWidth)
	parts := []fyne.CanvasObject{p.broken.content}
	parts = append(parts, section("Appearance", "", listCard(w.appearance.rows...)))
	for _, g := range p.groups() {
		parts = append(parts, p.section(g))
	}
	p.scroller = scrolled(append(parts, listCard(question("Rarer settings are in the file", path, openFile())))...)
	again := look.NewButton(look.Outlined, "Run setup again", nil, func() { w.setup.start("") })
	p.page = page{
		title: "Settings", icon: theme.SettingsIcon(), minor: true, update: p.refresh,
		tick:    p.followLoads,
		content: look.Grow(look.Column(0, titleBar("Settings", again), look.Grow(p.scroller), p.reload)),
	}
	return p
}

// section keeps a group's rarer fields behind Details.
func (p *settingsPage) section(g fieldGroup) *look.Box {
	rows := slices.Clone(g.rows)
	for _, f := range g.fields {
		rows = append(rows, f.content)
	}
	p.fields = slices.Concat(p.fields, g.fields, g.details)
	if len(g.details) == 0 {
		return section(g.title, g.hint, listCard(rows...))
	}
	var rarer []fyne.CanvasObject
	for _, f := range g.details {
		rarer = append(rarer, f.content)
	}
	fold := look.NewFold("Details", listCard(rarer...), p.window.redraw)
	for _, f := range g.details {
		f.fold = fold
	}
	return section(g.title, g.hint, listCard(rows...), fold.Box)
}

// reveal goes to the field of a setting. From the chat, that is for the chat's model.
func (p *settingsPage) reveal(key string) {
	w := p.window
	p.model = ""
	if m := w.chat.modelOf(w.chat.chat); m.own && w.front == &w.chat.page {
		p.model = m.ID
	}
	f := p.fields[slices.IndexFunc(p.fields, func(f *field) bool { return f.key == key })]
	if f.fold != nil {
		f.fold.SetOpen(true)
	}
	w.open(&p.page)
	p.scroller.Reveal(f.content)
	if f.entry != nil {
		w.window.Canvas().Focus(f.entry)
	}
}

// shownModel is the model whose own settings the page shows and changes. It is zero before the first setup.
func (p *settingsPage) shownModel() backend.Installed {
	if m, ok := p.window.latest.installedAs(p.model); ok {
		return m
	}
	return p.window.latest.defaultModel()
}

func (p *settingsPage) chooseModel() {
	w := p.window
	w.menu(p.picker, modelMenu(w.latest, p.shownModel().ID, func(m backend.Installed) {
		p.model = m.ID
		w.redraw()
	})...)
}

// openPath hands a file or a folder to the desktop.
func openPath(path string) {
	_ = fyne.CurrentApp().OpenURL(&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}) // the page shows the path too
}

// followLoads ends stale when a new load begins.
func (p *settingsPage) followLoads() {
	now := p.window.latest.Stats
	if now.Model.ID == "" || now.State == engine.Loading && p.last.State != engine.Loading {
		p.stale = false
	}
	p.last = now
	other, _ := p.window.latest.installedAs(p.staleOther)
	if stats, _ := now.Of(other.Name); other.Name == "" || !stats.Loaded() {
		p.staleOther = ""
	}
}

func (p *settingsPage) refresh(now snapshot) {
	p.broken.show(cmp.Or(now.settingsErr, unknownKeys(now.unknownSettings)))
	p.data.update(now)
	look.SetVisible(p.reload, p.stale && now.loaded() || p.staleOther != "")
	model := p.shownModel()
	p.picker.Set(cmp.Or(now.name(model.Name), "Every model"), theme.MenuDropDownIcon())
	setEnabled(p.picker, len(now.installed) > 0)
	p.games.note = gamesNote(now.stored)
	if p.lan.note = ""; len(now.lanURLs) > 0 {
		p.lan.note = "They reach it at " + strings.Join(now.lanURLs, " or ")
	}
	stored := now.stored
	if model.ID != "" && !model.Default {
		stored = stored.For(model.ID)
	}
	for _, f := range p.fields {
		f.update(f.value(stored), now.inEffect.Get(f.key) != now.stored.Get(f.key))
	}
}

func unknownKeys(sentences []string) error {
	if len(sentences) == 0 {
		return nil
	}
	return fault.New(fault.Invalid, "Shale passes over a part of the settings file.").Fix("%s", strings.Join(sentences, "\n"))
}

// inTurn is Window.ask, in the order of the clicks.
func (p *settingsPage) inTurn(question func() (answer func())) {
	before, saved := p.saved, make(chan struct{})
	p.saved = saved
	p.window.ask(func() func() {
		defer close(saved)
		<-before
		return question()
	})
}

func (p *settingsPage) save(f *field, text string) {
	f.saving++
	service, shown := p.window.backend, p.shownModel()
	isOwn := settings.IsForOneModel(f.key)
	isOthers := isOwn && shown.ID != "" && !shown.Default
	model := p.window.latest.stored.Model
	if isOthers {
		model = shown.ID
	}
	p.inTurn(func() func() {
		var err error
		if isOwn && model != "" {
			err = service.SetModelSetting(model, f.key, text)
		} else {
			err = service.SetSetting(f.key, text)
		}
		if err == nil && f.replaces != "" {
			err = service.SetSetting(f.replaces, "")
		}
		return func() {
			f.saving--
			f.err = err
			switch {
			case err != nil:
			case isOthers:
				p.staleOther = model
			case isOwn || strings.HasPrefix(f.key, "engine."):
				p.stale = p.window.latest.Model.ID != ""
			}
		}
	})
}

// reloadModel waits for the value that the same click has just committed.
func (p *settingsPage) reloadModel() {
	w := p.window
	p.inTurn(func() func() {
		return func() {
			if other, ok := w.latest.installedAs(p.staleOther); ok {
				w.loader.start(func(context.Context) error { return w.reload(other) })
			}
			if p.stale {
				w.loader.load("")
			}
			p.stale = false
			w.open(&w.models.page)
		}
	})
}
