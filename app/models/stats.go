package models

import (
	"cmp"
	"slices"

	"shale/engine"
)

// view is an entry as the pool's lock shows it. Its model adds the rest, outside that lock.
type view struct {
	engine.Stats
	model *engine.Model // nil unless State is Ready or Working
	notes []string
}

// Stats describes the default model, and lists the others. It never waits for a model, a driver or the disk.
func (p *Pool) Stats() engine.Stats {
	p.mu.Lock()
	front := p.front()
	views := []view{p.view(front)}
	for _, e := range p.entries {
		if e != front && (e.model != nil || e.load != nil) {
			views = append(views, p.view(e))
		}
	}
	failure, totals, history := p.failure, p.totals, slices.Clone(p.history)
	p.mu.Unlock()

	stats := views[0].complete()
	stats.Err = failure.err
	stats.Totals = totals
	stats.History = history
	for _, v := range views[1:] {
		stats.Others = append(stats.Others, v.complete())
	}
	slices.SortFunc(stats.Others, func(a, b engine.Stats) int { return cmp.Compare(a.Model.ID, b.Model.ID) })
	return stats
}

// view takes nil for a default that is not chosen yet. The caller holds p.mu.
func (p *Pool) view(e *entry) view {
	v := view{Stats: engine.Stats{State: p.state(e)}}
	if e == nil {
		return v
	}
	v.Queued = len(e.waiters)
	v.Outage = e.repair.outage
	v.Suspended = e == p.chosen && p.wakes && e.model == nil && e.load == nil
	switch {
	case v.Loaded():
		v.model = e.model
		v.notes = e.spec.Notes
		return v
	case v.State == engine.Loading:
		v.Progress = p.progress(e)
		v.Files = e.load.files
	case !v.Suspended:
		return v
	}
	// A model that comes back is described as it was, but for the memory that it has given up.
	if e.load == nil || e.load.purpose != forSwitch {
		v.Model = e.info
		v.Model.Notes = slices.Clone(e.info.Notes)
		v.Model.Devices = nil
		v.Model.HostBytes = 0
	}
	v.Model.ID = e.Name
	return v
}

func (v view) complete() engine.Stats {
	if v.model == nil {
		return v.Stats
	}
	stats := v.model.Stats()
	stats.Queued += v.Queued
	stats.Model.Notes = slices.Concat(v.notes, stats.Model.Notes)
	return stats
}

// state needs p.mu held.
func (p *Pool) state(e *entry) engine.State {
	switch {
	case e != nil && e.load != nil && (e.model == nil || e.load.purpose == forSwitch):
		return engine.Loading
	case e != nil && e.model != nil && e.running > 0:
		return engine.Working
	case e != nil && e.model != nil:
		return engine.Ready
	case e != p.chosen || p.failure.err == nil:
		return engine.Unloaded
	case e != nil && p.wakes && p.failure.ref != e.ID: // another model has failed, and this one still answers
		return engine.Unloaded
	}
	return engine.Failed
}

// progress needs p.mu held.
func (p *Pool) progress(e *entry) engine.Progress {
	if s := p.switching; s != nil && e == s.awaited {
		step := s.job.Step()
		return engine.Progress{Step: cmp.Or(step.Name, "Finding the model"), DoneBytes: step.DoneBytes, TotalBytes: step.TotalBytes}
	}
	return e.load.progress
}

// Default describes the model that a request gets if it names none, loaded or not. Like Stats, it never waits. Its Name
// is empty before the first setup.
func (p *Pool) Default() Installed {
	p.mu.Lock()
	defer p.mu.Unlock()
	e := p.front()
	if e == nil {
		return Installed{}
	}
	known := Installed{Ref: e.Ref, Title: e.Name}
	if e.ID == p.choice.ID {
		known = p.choice.Installed
	}
	return p.describe(known, e)
}

// describe adds what a model's loads have shown. The caller holds p.mu.
func (p *Pool) describe(m Installed, e *entry) Installed {
	m.Ref = e.Ref
	m.Default = e == p.front()
	m.Loaded = e.model != nil
	if m.Loaded || m.ContextTokens == 0 {
		m.ContextTokens = e.info.ContextTokens
	}
	if e.info.ID != "" {
		m.TakesPictures = e.info.TakesPictures
	}
	return m
}

// List returns the models that a request can name, the default first. It reads the disk.
func (p *Pool) List() []Installed {
	all := p.config.Source.List()
	p.FollowSettings()
	first := p.Default()
	all = slices.DeleteFunc(all, func(m Installed) bool { return m.ID == first.ID || m.Name == first.Name })

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		i := slices.IndexFunc(all, func(m Installed) bool { return m.ID == e.ID })
		if i >= 0 {
			all[i] = p.describe(all[i], e)
		} else if e.model != nil && e.ID != first.ID { // a file that is in none of the user's folders
			all = append(all, p.describe(Installed{Title: e.Name}, e))
		}
	}
	if first.Name == "" {
		return all
	}
	return slices.Insert(all, 0, first)
}

// Describe returns the model of List that a name means. Unlike a request, it takes no other name for the default.
func (p *Pool) Describe(name string) (Installed, bool) {
	ref, found := p.config.Source.Find(name)
	for _, m := range p.List() {
		if m.Name == name || found && m.ID == ref.ID {
			return m, true
		}
	}
	return Installed{}, false
}

// Heat returns the map of experts of the model with that name, or the zero Heat if it is not loaded on the expert tier.
func (p *Pool) Heat(name string) engine.Heat {
	p.mu.Lock()
	e, _ := p.resolveLoaded(name)
	model := p.view(e).model
	p.mu.Unlock()
	if model == nil {
		return engine.Heat{}
	}
	return model.Heat()
}

// AddNote shows a sentence beside each loaded model until it is loaded again.
func (p *Pool) AddNote(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, e := range p.entries {
		e.spec.Notes = append(slices.Clone(e.spec.Notes), text)
	}
}
