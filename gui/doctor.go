package gui

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/backend"
	"shale/gui/look"
	"shale/gui/prose"
	"shale/internal/units"
)

const doctorIcon = "M9 3 H15 V9 H21 V15 H15 V21 H9 V15 H3 V9 H9 Z"

// doctorPage runs the checks only when asked, since they take the cards for a while.
type doctorPage struct {
	page
	window *Window
	checks []backend.Check
	stop   context.CancelFunc // nil unless the checks are running

	outcome   *look.Box
	run, copy *look.Button
	findings  *look.Box
}

func newDoctorPage(w *Window) *doctorPage {
	p := &doctorPage{window: w, outcome: look.Column(0), findings: look.Column(20)}
	p.run = look.NewButton(look.Primary, "Run the checks", nil, p.toggle)
	p.copy = look.NewCopyButton("Copy findings", p.text)
	p.say("Is something slow or broken?", "Shale tests the runtime, each graphics card and the processor, and says what to change.")
	body := scrolled(look.Row(16, look.Grow(p.outcome), p.run).Card(), newReportCard(w), p.findings)
	p.page = page{
		title: "Doctor", icon: glyph("doctor", doctorIcon), minor: true,
		update:  func(snapshot) { look.SetVisible(p.copy, len(p.checks) > 0) },
		content: look.Grow(look.Column(0, titleBar("Doctor", p.copy), look.Grow(body))),
	}
	return p
}

func (p *doctorPage) say(title, text string) { p.outcome.SetChildren(titled(title, text)) }

func (p *doctorPage) toggle() {
	if p.stop != nil {
		p.stop()
		return
	}
	w := p.window
	ctx, stop := context.WithCancel(w.ctx)
	p.stop, p.checks = stop, nil
	p.findings.SetChildren()
	p.say("Checking…", "Findings appear below as they come.")
	p.run.Set("Stop", nil)
	p.run.SetKind(look.Outlined)
	w.redraw()
	w.ask(func() func() {
		defer stop()
		err := w.backend.Examine(ctx, func(check backend.Check) {
			w.answers.add(func() { p.add(check) })
			w.requestFrame()
		})
		return func() { p.ended(err) }
	})
}

func (p *doctorPage) ended(err error) {
	p.stop = nil
	p.run.Set("Run again", nil)
	var failed, warned int
	for _, check := range p.checks {
		if check.Failed {
			failed++
		} else if check.Warns {
			warned++
		}
	}
	switch {
	case err != nil:
		p.say("Stopped", "Not every check has run.")
	case failed > 0:
		p.say(units.Counted(failed, "check")+" failed", "Each verdict names the setting to change.")
	case warned > 0:
		p.say("No check failed, with "+units.Counted(warned, "warning"), "Each verdict names the setting that it is about.")
	default:
		p.say("Every check passed", "")
	}
}

func (p *doctorPage) add(check backend.Check) {
	p.checks = append(p.checks, check)
	var sections, rows []fyne.CanvasObject
	for i, c := range p.checks {
		if rows = append(rows, checkRow(c)); i+1 == len(p.checks) || p.checks[i+1].Section != c.Section {
			sections, rows = append(sections, section(c.Section, "", listCard(rows...))), nil
		}
	}
	p.findings.SetChildren(sections...)
}

func checkLook(c backend.Check) (word string, icon fyne.Resource, color fyne.ThemeColorName) {
	switch {
	case c.Failed:
		return "FAIL", theme.ErrorIcon(), theme.ColorNameError
	case c.Warns:
		return "WARN", theme.WarningIcon(), theme.ColorNameWarning
	}
	return "OK", theme.ConfirmIcon(), theme.ColorNameSuccess
}

func checkRow(c backend.Check) *look.Box {
	_, icon, color := checkLook(c)
	verdict := look.Style{Size: 13}
	if c.Failed || c.Warns {
		verdict.Color = color
	}
	initial := min(1, len(c.Name)) // the names are ASCII, in lower case
	text := look.Column(3, titled(strings.ToUpper(c.Name[:initial])+c.Name[initial:], c.Detail), prose.NewPlain("Verdict: "+c.Verdict, verdict))
	return look.Row(10, atTop(look.NewIcon(icon, color, 16)), look.Grow(text)).Stretch().Pad(16, 10)
}

func (p *doctorPage) text() string {
	var all strings.Builder
	for _, c := range p.checks {
		word, _, _ := checkLook(c)
		fmt.Fprintf(&all, "%s %s, %s: %s\nVERDICT %s\n", word, c.Section, c.Name, c.Detail, c.Verdict)
	}
	return all.String()
}

// newReportCard is hidden if the app cannot write a report.
func newReportCard(w *Window) *look.Box {
	outcome := newRemark()
	var path string
	reveal := look.NewButton(look.Quiet, "Open its folder", theme.FolderOpenIcon(), func() { openPath(filepath.Dir(path)) })
	reveal.Hide()
	var save *look.Button
	save = look.NewButton(look.Outlined, "Save a report", theme.DocumentSaveIcon(), func() {
		save.Disable()
		reveal.Hide()
		outcome.say("Running the checks and collecting the logs…", look.Muted)
		w.redraw()
		w.ask(func() func() {
			written, err := w.options.Report(w.ctx)
			return func() {
				save.Enable()
				look.SetVisible(reveal, err == nil)
				if path = written; err == nil {
					outcome.say("Saved as "+path, theme.ColorNameSuccess)
				} else {
					outcome.say(err.Error(), theme.ColorNameError)
				}
			}
		})
	})
	about := titled("Reporting a fault", "One zip with versions, checks, logs and crashes. It has no key, prompt or user name, and is sent nowhere.")
	card := look.Column(6, look.Row(16, look.Grow(about), look.Column(4, save, reveal)), outcome.Box).Card()
	look.SetVisible(card, w.options.Report != nil)
	return card
}
