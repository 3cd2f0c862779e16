package gui

import (
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/gui/monitor"
	"shale/gui/prose"
	"shale/installer"
)

const railWidth = 224

// rail is the window's left side: the pages, the engine's state and the API's address.
type rail struct {
	content          *look.Box
	entries          map[*page]*look.Button
	dot              *look.Dot
	state, model     *look.Label
	beside, download *look.Label // the other models, and the downloads
	brand, apiRow    *look.Box
	api, noAPI       *look.Box
	address          *look.Label
	trouble          *look.Label
	why              *prose.View
}

func newRail(w *Window) *rail {
	r := &rail{
		entries:  map[*page]*look.Button{},
		dot:      look.NewDot(),
		state:    look.NewLabel("", look.Strong(13)),
		model:    look.NewLabel("", look.Small()),
		beside:   look.NewLabel("", look.Small()),
		download: look.NewLabel("", look.Small()),
		address:  look.NewLabel("", look.Small()),
		trouble:  look.NewLabel("", look.Strong(13)),
		why:      prose.NewPlain("", look.Small()),
	}
	var entries, minor []fyne.CanvasObject
	aside := look.Column(0)
	for _, p := range w.pages {
		if p.aside != nil {
			aside = p.aside
		}
		if p.minor {
			r.entries[p] = look.NewStackedButton(p.title, p.icon, func() { w.open(p) })
			minor = append(minor, look.Grow(r.entries[p]).Wide(1))
		} else {
			r.entries[p] = look.NewButton(look.Quiet, p.title, p.icon, func() { w.open(p) }).Inset(12, 8)
			entries = append(entries, r.entries[p])
		}
	}
	r.api = look.Column(0,
		look.Row(0, look.NewLabel("API", look.Strong(13)), look.Spacer(), look.NewCopyButton("Copy address", func() string { return w.latest.apiURL })),
		r.address).Pad(12, 7)
	r.noAPI = look.Column(4,
		look.Row(6, look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 14), r.trouble),
		r.why).Pad(12, 8)
	r.apiRow = look.Column(0, look.Rule(), r.api, r.noAPI)
	status := listCard(look.Column(0, look.Column(1, look.Row(8, r.dot, r.state), r.model, r.beside, r.download).Pad(12, 8), r.apiRow))
	r.brand = brand(w.options.Version)
	r.content = railColumn(r.brand, look.Column(2, entries...), look.Grow(aside), look.Column(6, look.Row(2, minor...), status))
	return r
}

// railFrame puts the app's name above children.
func railFrame(version string, children ...fyne.CanvasObject) *look.Box {
	return railColumn(append([]fyne.CanvasObject{brand(version)}, children...)...)
}

func railColumn(children ...fyne.CanvasObject) *look.Box {
	return look.Column(12, children...).Pad(12, 12).Wide(railWidth).Paint(look.Rail, "", 0)
}

func brand(version string) *look.Box {
	return look.Row(8, logo(30), look.NewLabel("Shale", look.Strong(look.SizeTitle)), look.Spacer(), look.NewLabel(version, look.Small())).Pad(4, 0)
}

func (r *rail) highlight(front *page) {
	for p, entry := range r.entries {
		if p == front {
			entry.SetKind(look.Selected)
		} else {
			entry.SetKind(look.Quiet)
		}
	}
}

// update leaves a low window's room to the chats. The Connect page has the API's address too.
func (r *rail) update(now snapshot, low bool) {
	look.SetVisible(r.brand, !low)
	look.SetVisible(r.api, now.apiURL != "" && !low)
	look.SetVisible(r.apiRow, r.api.Visible() || now.apiErr != nil)
	look.SetVisible(r.noAPI, now.apiErr != nil)
	r.address.SetText(now.apiURL)
	if now.apiURL == "" {
		r.trouble.SetText("The API is not running")
	} else {
		r.trouble.SetText("The API has not moved")
	}
	if now.apiErr != nil {
		r.why.SetText(plainSentences(now.apiErr))
	}
	background := now.backgroundJobs()
	now = now.featured()
	r.dot.SetColor(stateColor(now.Shown()))
	if len(now.jobs) > len(background) && now.jobs[len(now.jobs)-1].Transfer.Paused {
		r.state.SetText("Download paused")
	} else {
		r.state.SetText(stateText(now.Stats))
	}
	if now.loaded() || now.State == engine.Loading || now.Suspended {
		r.model.SetText(now.modelName())
	} else {
		r.model.SetText("No model loaded")
	}
	r.beside.SetText(besideText(now))
	look.SetVisible(r.beside, len(now.Others) > 0)
	r.download.SetText(downloadText(background))
	look.SetVisible(r.download, len(background) > 0)
}

func besideText(now snapshot) string {
	switch {
	case len(now.Others) != 1:
		return fmt.Sprintf("%d other models", len(now.Others))
	case now.Others[0].State == engine.Loading:
		return "Loading " + now.name(now.Others[0].Model.ID)
	case now.loaded():
		return "Also loaded: " + now.name(now.Others[0].Model.ID)
	}
	return "Loaded: " + now.name(now.Others[0].Model.ID)
}

func downloadText(jobs []installer.JobStatus) string {
	if len(jobs) != 1 {
		return fmt.Sprintf("%d downloads", len(jobs))
	}
	switch t := jobs[0].Transfer; {
	case t.Paused:
		return "Download paused"
	case t.Name != "" && jobs[0].Step.TotalBytes > 0:
		return fmt.Sprintf("Downloading · %d%%", 100*jobs[0].Step.DoneBytes/jobs[0].Step.TotalBytes)
	}
	return jobs[0].Step.Name
}

func stateText(stats engine.Stats) string {
	if stats.Outage != nil {
		return "Cannot answer"
	}
	switch stats.State {
	case engine.Loading:
		if p := stats.Progress; p.TotalBytes > 0 {
			return fmt.Sprintf("Loading · %d%%", 100*p.DoneBytes/p.TotalBytes)
		}
		return "Loading"
	case engine.Ready:
		return "Ready"
	case engine.Working:
		if stats.Vision.Reading > 0 {
			return monitor.ReadingPictures(stats.Vision.Reading)
		}
		if stats.Queued > 0 {
			return fmt.Sprintf("Working · %d waiting", stats.Queued)
		}
		return "Working"
	case engine.Failed:
		return "Load failed"
	default:
		if stats.Suspended {
			return "Suspended"
		}
		return "Idle"
	}
}

func stateColor(state engine.State) fyne.ThemeColorName {
	switch state {
	case engine.Loading:
		return theme.ColorNameWarning
	case engine.Ready:
		return theme.ColorNameSuccess
	case engine.Working:
		return look.Busy
	case engine.Failed:
		return theme.ColorNameError
	default:
		return theme.ColorNameDisabled
	}
}
