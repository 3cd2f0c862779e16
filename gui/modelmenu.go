package gui

import (
	"fyne.io/fyne/v2"

	"shale/engine"
)

// modelID names the model that answers the current chat, or is empty if there is none.
func (p *chatPage) modelID() string { return p.window.latest.Model.ID }

// answers reports whether the current chat's model is loaded.
func (p *chatPage) answers(now snapshot) bool { return now.loaded() && now.Model.ID == p.modelID() }

// blind reports that the chat's model takes no pictures. Until it is loaded, that is not known.
func (p *chatPage) blind() bool { return p.answers(p.window.latest) && !p.window.latest.Vision.Enabled }

func (p *chatPage) modelCaption(now snapshot) string {
	if now.loaded() || now.State == engine.Loading || now.Suspended {
		return now.modelName()
	}
	return "Choose a model"
}

// chooseModel lists the models that are on the disk.
func (p *chatPage) chooseModel() {
	var items []*fyne.MenuItem
	for _, m := range p.window.latest.models {
		if m.Installed {
			items = append(items, &fyne.MenuItem{Label: nameOf(m), Checked: m.ID == p.modelID(), Action: func() { p.useModel(m.ID) }})
		}
	}
	if len(items) > 0 {
		items = append(items, fyne.NewMenuItemSeparator())
	}
	p.window.menu(p.picker, append(items, fyne.NewMenuItem("All models…", p.showModels))...)
}

func (p *chatPage) useModel(id string) {
	if id != p.modelID() || !p.window.latest.loaded() {
		p.window.loader.load(id)
	}
}

func (p *chatPage) showModels() { p.window.open(&p.window.models.page) }
