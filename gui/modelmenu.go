package gui

import (
	"context"
	"errors"
	"slices"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/gui/backend"
	"shale/gui/chats"
)

// mostInMenu bounds a menu of models. The Models page has them all.
const mostInMenu = 20

// modelMenu lists the installed models: the default, the loaded ones and the checked one first.
func modelMenu(now snapshot, checkedID string, choose func(backend.Installed)) (items []*fyne.MenuItem) {
	var first, rest []backend.Installed
	for _, m := range now.installed {
		if _, loaded := now.Of(m.Name); loaded || m.Default || m.ID == checkedID {
			first = append(first, m)
		} else if len(rest) < mostInMenu {
			rest = append(rest, m)
		}
	}
	listed := slices.Concat(first, rest)
	for _, m := range listed[:min(len(listed), mostInMenu)] {
		label := now.name(m.Name)
		if slices.ContainsFunc(listed, func(other backend.Installed) bool { return other.ID != m.ID && now.name(other.Name) == label }) {
			label += " (" + m.Name + ")"
		}
		if m.TakesPictures {
			label += " · sees pictures"
		}
		items = append(items, &fyne.MenuItem{Label: label, Checked: m.ID == checkedID, Action: func() { choose(m) }})
	}
	return items
}

// chatModel is the model that answers a chat.
type chatModel struct {
	backend.Installed // zero before the first setup
	stats             engine.Stats
	own               bool // it is not the default model
}

// modelOf gives the default for a chat that has chosen no model, or one that is no longer there.
func (p *chatPage) modelOf(c *conversation) chatModel {
	now := p.window.latest
	if m, ok := now.installedAs(c.options().Model); ok && !m.Default {
		stats, _ := now.Of(m.Name)
		return chatModel{Installed: m, stats: stats, own: true}
	}
	return chatModel{Installed: now.defaultModel(), stats: now.Stats}
}

// name is as the engine's statistics have it. Of a default that is being replaced, they know sooner than the list.
func (m chatModel) name() string {
	if m.stats.Model.ID != "" {
		return m.stats.Model.ID
	}
	return m.Name
}

// requested is the Model of a request. Naming a default that the user has unloaded loads it again.
func (m chatModel) requested() string {
	if m.own || m.stats.State == engine.Unloaded && !m.stats.Suspended {
		return m.Name
	}
	return ""
}

// blind reports that the model takes no pictures. Until it is loaded, that is not known.
func (m chatModel) blind() bool { return m.stats.Loaded() && !m.stats.Vision.Enabled }

func (p *chatPage) blind() bool { return p.modelOf(p.chat).blind() }

// info is the current chat's model as it was last seen loaded.
func (p *chatPage) info() engine.Info { return p.seen[p.modelOf(p.chat).name()] }

func (p *chatPage) modelCaption(now snapshot) string {
	if name := p.modelOf(p.chat).name(); name != "" {
		return now.name(name)
	}
	return "Choose a model"
}

func (p *chatPage) chooseModel() {
	items := modelMenu(p.window.latest, p.modelOf(p.chat).ID, p.useModel)
	if len(items) > 0 {
		items = append(items, fyne.NewMenuItemSeparator())
	}
	p.window.menu(p.picker, append(items, fyne.NewMenuItem("All models…", p.showModels))...)
}

// useModel gives the current chat a model, and loads that at once. The default stays as it is for other chats and the API.
func (p *chatPage) useModel(m backend.Installed) {
	w := p.window
	if w.latest.inEffect.Model == "" { // the first model becomes the default
		w.loader.load(m.ID)
		return
	}
	p.report(nil)
	p.changeOptions(p.chat, func(now *chats.Chat) { now.Options.Model = m.ID })
	w.ask(func() func() {
		err := w.backend.Wake(w.ctx, m.Name)
		return func() {
			// A failure of the default has a card of its own.
			if now := p.modelOf(p.chat); err != nil && now.own && now.ID == m.ID && !errors.Is(err, context.Canceled) && p.cancelled != m.ID {
				p.report(err)
			}
		}
	})
	p.cancelled = ""
}

// cancelLoad ends the load of the current chat's model.
func (p *chatPage) cancelLoad() {
	w, m := p.window, p.modelOf(p.chat)
	if !m.own {
		w.loader.cancel()
		return
	}
	p.cancelled = m.ID
	w.work(func() { w.backend.Unload(m.Name) })
}

// followDefault has the open chat take a model that the user has just loaded on another page.
func (p *chatPage) followDefault() {
	if c := p.chat; c.options().Model != "" {
		c.change(func(now *chats.Chat) { now.Options.Model = "" })
		p.window.work(func() { p.save(c) })
	}
}

func (p *chatPage) showModels() { p.window.open(&p.window.models.page) }
