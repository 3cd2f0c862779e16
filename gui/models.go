package gui

import (
	"cmp"
	"slices"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/storage"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"

	"shale/assets"
	"shale/engine"
	"shale/fault"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer"
	"shale/units"
)

// modelsPage is the model picker.
type modelsPage struct {
	page
	window   *Window
	cards    *loadCards
	scroller *look.Scroller
	list     *look.Box
	listed   []installer.Model
	active   string // the id of the listed model that is loaded or loading
	name     *widget.Entry
}

func newModelsPage(w *Window) *modelsPage {
	p := &modelsPage{window: w, list: look.Column(0).Card().Pad(0, 0), name: widget.NewEntry()}
	p.cards = newLoadCards(&w.loader, look.NewButton(look.Outlined, "Unload", nil, w.loader.unload))
	p.name.SetPlaceHolder("owner/repository")
	p.name.OnSubmitted = p.loadName

	hub := section("From Hugging Face", "Type a repository's name. Shale downloads it once and keeps it.",
		look.Row(8, look.Grow(p.name),
			look.NewButton(look.Outlined, "Get and load", theme.DownloadIcon(), func() { p.loadName(p.name.Text) })))
	disk := section("Open a GGUF file or folder", "A GGUF file is used where it is. For a model in several parts, choose the first.",
		look.Row(8,
			look.NewButton(look.Outlined, "Choose a file…", theme.FileIcon(), p.chooseFile),
			look.NewButton(look.Outlined, "Choose a folder…", theme.FolderOpenIcon(), p.chooseFolder)))
	body := look.Column(14, append(p.cards.objects(), p.list, hub, disk)...)
	p.scroller = look.NewScroller(body.Pad(pageMargin, pageMargin).Limit(columnWidth))
	p.page = page{
		title: "Models", icon: svg("layers", assets.LayersSVG), update: p.refresh,
		content: look.Grow(look.Column(0, titleBar("Models"), look.Grow(p.scroller))),
	}
	return p
}

func section(title, hint string, controls *look.Box) *look.Box {
	text := look.Column(2, look.NewLabel(title, look.Strong(look.SizeBody)), prose.NewPlain(hint, detailStyle()))
	return look.Column(10, text, controls).Card()
}

func (p *modelsPage) refresh(now snapshot) {
	p.cards.update(now, true)
	look.SetVisible(p.list, len(now.models) > 0)
	active := ""
	if now.loaded() || now.State == engine.Loading {
		active = now.Model.ID
	}
	if active == p.active && slices.Equal(now.models, p.listed) {
		return
	}
	p.active, p.listed = active, now.models
	var rows []fyne.CanvasObject
	for i, m := range now.models {
		if i > 0 {
			rows = append(rows, look.Rule())
		}
		rows = append(rows, p.row(m))
	}
	p.list.SetChildren(rows...)
}

func (p *modelsPage) row(m installer.Model) *look.Box {
	action, icon, where := "Load", fyne.Resource(nil), "on this computer"
	if !m.Installed {
		action, icon, where = "Download", theme.DownloadIcon(), "to download"
	}
	button := look.NewButton(look.Outlined, action, icon, func() { p.load(m.ID) })
	if m.ID == p.active {
		button.Set("Selected", nil)
		button.Disable()
	}
	if m.Bytes > 0 {
		where = units.Bytes(m.Bytes) + " " + where
	}
	title := look.Row(10, look.NewLabel(cmp.Or(m.Name, m.ID), look.Strong(look.SizeBody)), look.NewLabel(where, look.Small()))
	return look.Row(16, look.Grow(look.Column(2, title, prose.NewPlain(m.Description, detailStyle()))), button).Pad(16, 12)
}

// load goes to the top of the page, where the progress is.
func (p *modelsPage) load(ref string) {
	p.window.loader.load(ref)
	p.scroller.Top()
}

// loadName forgives the spaces and quotes that come with pasted text.
func (p *modelsPage) loadName(name string) {
	if name = strings.Trim(name, " \t\r\n\u00a0\ufeff\"'“”"); name == "" {
		p.window.window.Canvas().Focus(p.name)
		return
	}
	p.load(name)
}

func (p *modelsPage) chooseFile() {
	chooser := dialog.NewFileOpen(func(file fyne.URIReadCloser, err error) {
		if err != nil {
			p.showUnreadable(err)
		} else if file != nil {
			_ = file.Close() // only its path is wanted
			p.load(file.URI().Path())
		}
	}, p.window.window)
	chooser.SetFilter(storage.NewExtensionFileFilter([]string{".gguf"}))
	p.showChooser(chooser)
}

func (p *modelsPage) chooseFolder() {
	p.showChooser(dialog.NewFolderOpen(func(folder fyne.ListableURI, err error) {
		if err != nil {
			p.showUnreadable(err)
		} else if folder != nil {
			p.load(folder.Path())
		}
	}, p.window.window))
}

func (p *modelsPage) showChooser(chooser *dialog.FileDialog) {
	chooser.SetView(dialog.ListView) // models' names are too long for the grid
	chooser.Show()
	chooser.Resize(p.window.root.Size().SubtractWidthHeight(120, 100))
}

func (p *modelsPage) showUnreadable(err error) {
	dialog.ShowError(fault.New(fault.Invalid, "That cannot be opened: %w.", err).
		Fix("Check that you may read it, or choose another."), p.window.window)
}
