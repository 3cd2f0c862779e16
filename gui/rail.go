package gui

import (
	"fmt"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/fault"
	"shale/gui/look"
	"shale/gui/prose"
)

const railWidth = 224

// rail is the window's left side: the pages, the engine's state and the API's address.
type rail struct {
	content      *look.Box
	entries      map[*page]*look.Button
	dot          *look.Dot
	state, model *look.Label
}

func newRail(pages []*page, options Options, open func(*page)) *rail {
	r := &rail{
		entries: map[*page]*look.Button{},
		dot:     look.NewDot(),
		state:   look.NewLabel("", look.Strong(13)),
		model:   look.NewLabel("", look.Small()),
	}
	var entries []fyne.CanvasObject
	aside := look.Column(0)
	for _, p := range pages {
		if p.aside != nil {
			aside = p.aside
		}
		r.entries[p] = look.NewButton(look.Quiet, p.title, p.icon, func() { open(p) }).Inset(12, 10)
		entries = append(entries, r.entries[p])
	}
	brand := look.Row(8, logo(30), look.NewLabel("Shale", look.Strong(look.SizeTitle)), look.Spacer(),
		look.NewLabel(options.Version, look.Small()))
	status := look.Column(0,
		look.Column(2, look.Row(8, r.dot, r.state), r.model).Pad(12, 10),
		look.Rule(),
		apiStatus(options).Pad(12, 10),
	).Card().Pad(0, 0)
	r.content = look.Column(14, brand.Pad(4, 0), look.Column(2, entries...), look.Grow(aside), status).
		Pad(12, 12).Wide(railWidth).Paint(look.Rail, "", 0)
	return r
}

func apiStatus(options Options) *look.Box {
	if options.APIErr == nil && options.APIURL != "" {
		return look.Column(0,
			look.Row(0, look.NewLabel("API", look.Strong(13)), look.Spacer(),
				look.NewCopyButton("Copy address", func() string { return options.APIURL })),
			prose.NewPlain(options.APIURL, look.Small()))
	}
	var why string
	if options.APIErr != nil {
		cause, remedy := fault.Explain(options.APIErr)
		why = strings.TrimSpace(cause + " " + remedy)
	}
	return look.Column(4,
		look.Row(6, look.NewIcon(theme.WarningIcon(), theme.ColorNameWarning, 14), look.NewLabel("The API is not running", look.Strong(13))),
		prose.NewPlain(why, look.Small()))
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

func (r *rail) update(now snapshot) {
	r.dot.SetColor(stateColor(now.State))
	r.state.SetText(stateText(now.Stats))
	if now.loaded() || now.State == engine.Loading {
		r.model.SetText(now.modelName())
	} else {
		r.model.SetText("No model loaded")
	}
}

func stateText(stats engine.Stats) string {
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
			return "Reading pictures"
		}
		if stats.Queued > 0 {
			return fmt.Sprintf("Working · %d waiting", stats.Queued)
		}
		return "Working"
	case engine.Failed:
		return "Load failed"
	default:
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
