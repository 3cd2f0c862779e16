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
	details   *look.Button
	detailed  bool
	findings  *look.Box
}

func newDoctorPage(w *Window) *doctorPage {
	p := &doctorPage{window: w, outcome: look.Column(0), findings: look.Column(20)}
	p.run = look.NewButton(look.Primary, "Run the checks", nil, p.toggle)
	p.copy = look.NewCopyButton("Copy findings", p.text)
	p.details = look.NewSmallButton("Details", theme.MenuExpandIcon(), p.toggleDetails)
	p.say("Is something slow or broken?", "Shale tests each graphics card and the processor, and says what to change. Close games first.")
	body := scrolled(look.Row(16, look.Grow(p.outcome), p.run).Card(), p.findings, newReportCard(w))
	p.page = page{
		title: "Doctor", icon: glyph("doctor", doctorIcon), minor: true,
		update: func(snapshot) {
			look.SetVisible(p.copy, len(p.checks) > 0)
			look.SetVisible(p.details, len(p.checks) > 0)
			look.SetVisible(p.findings, len(p.checks) > 0)
		},
		content: look.Grow(look.Column(0, titleBar("Doctor", p.details, p.copy), look.Grow(body))),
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
			w.answers.add(func() {
				p.checks = append(p.checks, check)
				p.show()
			})
			w.requestFrame()
		})
		return func() { p.ended(err) }
	})
}

func (p *doctorPage) ended(err error) {
	p.stop = nil
	p.run.Set("Run again", nil)
	failed, warned, _ := p.sorted()
	switch {
	case err != nil:
		p.say("Stopped", "Not every check has run.")
	case len(failed) > 0:
		p.say("Shale found "+units.Counted(len(failed), "problem"), "")
	case len(warned) > 0:
		p.say("Shale works, with "+units.Counted(len(warned), "warning"), "")
	default:
		p.say("Nothing is wrong", "")
	}
}

func (p *doctorPage) sorted() (failed, warned, passed []backend.Check) {
	for _, c := range p.checks {
		switch {
		case c.Failed:
			failed = append(failed, c)
		case c.Warns:
			warned = append(warned, c)
		default:
			passed = append(passed, c)
		}
	}
	return failed, warned, passed
}

// show puts what is wrong first, the worst at the top.
func (p *doctorPage) show() {
	failed, warned, passed := p.sorted()
	var sections []fyne.CanvasObject
	add := func(title string, checks []backend.Check) {
		var rows []fyne.CanvasObject
		for _, c := range checks {
			rows = append(rows, p.row(c))
		}
		if len(rows) > 0 {
			sections = append(sections, section(title, "", listCard(rows...)))
		}
	}
	add("What is wrong", append(failed, warned...))
	add("What works", passed)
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

func (p *doctorPage) row(c backend.Check) *look.Box {
	_, icon, color := checkLook(c)
	text := []fyne.CanvasObject{prose.NewPlain(c.Summary, look.Style{Size: 13})}
	if c.Failed || c.Warns {
		text = []fyne.CanvasObject{prose.NewPlain(c.Summary, look.Strong(look.SizeBody)), prose.NewPlain(c.Advice, detailStyle())}
	}
	if p.detailed {
		text = append(text, prose.NewPlain(c.Section+", "+c.Name+": "+c.Detail, look.Small()))
	}
	if c.Action.Button != "" {
		text = append(text, p.remedy(c.Action))
	}
	return look.Row(10, atTop(look.NewIcon(icon, color, 16)), look.Grow(look.Column(3, text...))).Stretch().Pad(16, 10)
}

// remedy is the button of an action, and what came of it.
func (p *doctorPage) remedy(a backend.Action) *look.Box {
	w, outcome := p.window, newRemark()
	button := look.NewButton(look.Outlined, a.Button, nil, func() {
		if a.Setting == "" {
			w.setup.start("")
			return
		}
		w.ask(func() func() {
			err := w.backend.SetSetting(a.Setting, a.Value)
			return func() {
				switch {
				case err != nil:
					outcome.say(plainSentences(err), theme.ColorNameError)
				case a.Setting == "pack": // the setup gets and tests it
					w.setup.start(w.latest.stored.Model)
				default:
					outcome.say("Saved. It counts from the model's next load.", theme.ColorNameSuccess)
				}
			}
		})
	})
	return look.Column(4, look.Row(0, button), outcome.Box).Pad(0, 3)
}

func (p *doctorPage) toggleDetails() {
	p.detailed = !p.detailed
	if p.detailed {
		p.details.Set("Hide details", theme.MenuDropDownIcon())
	} else {
		p.details.Set("Details", theme.MenuExpandIcon())
	}
	p.show()
	p.window.redraw()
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
					outcome.say(plainSentences(err), theme.ColorNameError)
				}
			}
		})
	})
	about := titled("Reporting a bug", "One zip with versions, checks, logs and crashes. It has no key, prompt or user name, and is sent nowhere.")
	card := look.Column(6, look.Row(16, look.Grow(about), look.Column(4, save, reveal)), outcome.Box).Card()
	look.SetVisible(card, w.options.Report != nil)
	return card
}
