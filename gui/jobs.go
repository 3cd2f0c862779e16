package gui

import (
	"cmp"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer"
	"shale/internal/units"
)

// sideCards show what goes on beside the default model: the downloads, and the other models that are loaded.
type sideCards struct {
	window  *Window
	content *look.Box
	jobs    map[int64]*jobCard
	others  map[string]*otherCard // by name
	shown   []fyne.CanvasObject
}

func newSideCards(w *Window) *sideCards {
	return &sideCards{window: w, content: look.Column(16), jobs: map[int64]*jobCard{}, others: map[string]*otherCard{}}
}

func (c *sideCards) update(now snapshot) {
	var cards []fyne.CanvasObject
	jobs, others := map[int64]*jobCard{}, map[string]*otherCard{}
	for _, m := range now.Others {
		card := c.others[m.Model.ID]
		if card == nil {
			card = newOtherCard(c.window, m.Model.ID)
		}
		card.update(now.name(m.Model.ID), m)
		others[m.Model.ID] = card
		cards = append(cards, card.content)
	}
	for _, job := range now.backgroundJobs() {
		card := c.jobs[job.ID]
		if card == nil {
			card = newJobCard(c.window, job.ID)
		}
		card.update(now.name(job.Ref), job)
		jobs[job.ID] = card
		cards = append(cards, card.content)
	}
	c.jobs, c.others = jobs, others
	if !slices.Equal(cards, c.shown) {
		c.shown = cards
		c.content.SetChildren(cards...)
	}
	look.SetVisible(c.content, len(cards) > 0)
}

// backgroundJobs are the downloads, but for the one that the default model's load shows as its own.
func (s snapshot) backgroundJobs() []installer.JobStatus {
	jobs := s.jobs
	if awaited := s.State == engine.Loading && s.Files == nil; awaited && len(jobs) > 0 {
		jobs = jobs[:len(jobs)-1] // the latest choice is the one that requests wait for
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(job installer.JobStatus) bool { return job.Step.Name == "" })
}

func jobProgress(job installer.JobStatus) engine.Progress {
	return engine.Progress{Step: job.Step.Name, DoneBytes: job.Step.DoneBytes, TotalBytes: job.Step.TotalBytes}
}

// jobCard is a download, which can be paused and cancelled.
type jobCard struct {
	content           *look.Box
	title, step, size *look.Label
	meter             *look.Meter
	pause             *look.Button
	paused            bool
}

func newJobCard(w *Window, id int64) *jobCard {
	c := &jobCard{
		title: look.NewLabel("", look.Strong(look.SizeBody)), step: look.NewLabel("", look.Small()), size: look.NewLabel("", look.Small()),
		meter: look.NewMeter(),
	}
	c.pause = look.NewButton(look.Outlined, "Pause", theme.MediaPauseIcon(), func() { w.togglePause(id, c.paused) })
	cancel := look.NewButton(look.Outlined, "Cancel", nil, func() { w.work(func() { w.backend.CancelJob(id) }) })
	progress := look.Column(8, c.title, c.meter, look.Row(12, look.Grow(c.step), c.size))
	c.content = look.Row(20, look.Grow(progress), look.Row(8, c.pause, cancel)).Card()
	return c
}

func (c *jobCard) update(name string, job installer.JobStatus) {
	p, transfer := jobProgress(job), job.Transfer
	c.paused = transfer.Paused
	c.title.SetText("Getting " + name)
	if transfer.Err != nil {
		c.step.SetText(transfer.Err.Error())
	} else {
		c.step.SetText(cmp.Or(pace(transfer), p.Step))
	}
	c.size.SetText(progressText(p))
	look.SetVisible(c.pause, transfer.Name != "")
	c.meter.Set(p.DoneBytes, p.TotalBytes, showPaused(c.pause, c.paused))
}

// showPaused words a download's button, and returns the colour of its meter.
func showPaused(button *look.Button, paused bool) fyne.ThemeColorName {
	if paused {
		button.Set("Resume", theme.MediaPlayIcon())
		return theme.ColorNameDisabled
	}
	button.Set("Pause", theme.MediaPauseIcon())
	return theme.ColorNamePrimary
}

func (w *Window) togglePause(id int64, paused bool) {
	w.work(func() {
		if paused {
			w.backend.ResumeJob(id)
		} else {
			w.backend.PauseJob(id)
		}
	})
}

// otherCard is a model that a request has had loaded beside the default.
type otherCard struct {
	content     *look.Box
	dot         *look.Dot
	name, facts *look.Label
	placement   *prose.View
	unload      *look.Button
}

func newOtherCard(w *Window, name string) *otherCard {
	c := &otherCard{
		dot: look.NewDot(), name: look.NewLabel("", look.Strong(look.SizeBody)), facts: look.NewLabel("", look.Small()),
		placement: prose.NewPlain("", look.Style{Size: 13}),
	}
	c.unload = look.NewButton(look.Outlined, "Unload", nil, func() { w.work(func() { w.backend.Unload(name) }) })
	c.content = look.Column(6, look.Row(8, look.Row(0, c.dot).Pad(5, 0), c.name, look.Grow(c.facts), c.unload), c.placement).Card()
	return c
}

func (c *otherCard) update(title string, m engine.Stats) {
	c.dot.SetColor(stateColor(m.Shown()))
	c.name.SetText(title)
	if !m.Loaded() {
		c.facts.SetText(stateText(m))
		c.placement.SetText(m.Progress.Step)
		return
	}
	c.facts.SetText(joinFacts(stateText(m), units.Count(m.Model.ContextTokens)+" tokens of context"))
	c.placement.SetText("A request has named it. " + m.Model.Placement)
}
