package gui

import (
	"fmt"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine/plan"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/installer"
	"shale/internal/units"
)

const tokenHint = "A token is about three quarters of a word."

// drive is where downloads go.
type drive struct {
	folder    string
	freeBytes int64
	known     bool
}

// forecast says what to expect of the chosen model: its speed, and what it takes of the disk.
func (s *setup) forecast(offer installer.Offer) (rows []fyne.CanvasObject) {
	if speed := offer.Speed.String(); speed != "" && s.planErr == nil {
		hint := tokenHint + " The Models page measures the real speed once the model runs."
		rows = append(rows, question("Speed: "+speed+" tokens a second", hint, look.Badge("Estimate", look.Muted, look.Inset)))
	}
	if bytes := s.downloadBytes(); bytes > 0 {
		hint := "It goes to " + s.drive.folder
		if s.drive.known {
			hint = units.Bytes(s.drive.freeBytes) + " is free in " + s.drive.folder
		}
		rows = append(rows, question("Download: "+units.Bytes(bytes), hint, s.driveButton(look.Outlined)))
	}
	return rows
}

func (s *setup) driveButton(kind look.Kind) *look.Button {
	return look.NewButton(kind, "Another drive…", theme.StorageIcon(), func() { s.window.pickFolder(s.downloadTo) })
}

// picture is hidden while there is no plan. One that is a guess has no figures to show.
func (s *setup) picture() *look.Box {
	offer, _ := s.chosen()
	offer.Fit = fitOf(s.plan.Verdict)
	title := look.Row(8, look.NewLabel("Where "+nameOf(offer.Model)+" goes", look.Strong(look.SizeBody)), fitBadge(offer))
	parts := []fyne.CanvasObject{look.Column(2, title, prose.NewPlain(planInWords(s.plan, offer.Basis), detailStyle())).Pad(2, 0)}
	if offer.Basis != installer.BySize {
		parts = append(parts, placement(s.plan, s.cardName, s.detailed), warnings(s.plan.Notes), s.details())
	}
	picture := look.Column(8, parts...)
	look.SetVisible(picture, s.plan.Verdict != "")
	return picture
}

// details are the planner's own reasons.
func (s *setup) details() *look.Box {
	var reasons []fyne.CanvasObject
	add := func(text string) {
		reasons = append(reasons, look.Row(8, atTop(look.NewIcon(theme.NavigateNextIcon(), look.Muted, 14)), look.Grow(prose.NewPlain(text, detailStyle()))).Stretch())
	}
	for _, reason := range s.plan.Reasons {
		add(reason.Text)
	}
	if s.plan.Remedy != "" {
		add(s.plan.Remedy)
	}
	fold := look.NewFold("Details", look.Column(6, reasons...), func() {
		s.detailed = !s.detailed
		s.rebuild()
	})
	fold.SetOpen(s.detailed)
	return fold.Box
}

func planInWords(p plan.Plan, basis installer.Basis) string {
	if basis == installer.BySize {
		return "Shale knows only the size of its files, so that is a guess. It plans again once the model is here."
	}
	cards := "the graphics card"
	if len(p.Parts) > 1 {
		cards = "the graphics cards"
	}
	var text string
	switch {
	case p.Verdict == plan.TooLarge:
		text = "It needs more memory than is free."
	case p.Strategy == plan.OnCPU:
		text = "It runs on the processor."
	case p.Strategy == plan.Whole:
		text = fmt.Sprintf("All of it fits on %s.", cards)
	case p.Experts == plan.OnDisk:
		text = fmt.Sprintf("Its busiest parts go on %s and in RAM. The rest is read from the disk, which is slower.", cards)
	default:
		text = fmt.Sprintf("Its busiest parts go on %s, and the rest in RAM.", cards)
	}
	if basis == installer.ByOutline {
		text += " The sizes are estimates until it is downloaded."
	}
	return text
}
