package gui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/engine"
	"shale/gui/look"
	"shale/installer"
	"shale/installer/download"
	"shale/internal/units"
)

// installView is the third screen: the download, the self-test and the load, one step after another.
type installView struct {
	content *look.Box
	setup   *setup
	running bool
	attempt int                 // counts the installs, since a later one ends the one before
	ref     string              // the model that is being installed
	job     installer.JobStatus // its download as last seen; zero once that has ended
	passed  []string            // the steps seen so far

	progress, log         *look.Box
	step, percent, amount *look.Label
	pace                  *look.Label
	meter                 *look.Meter
	pause                 *look.Button
	stalled, failed       *faultCard
}

func newInstallView(s *setup) *installView {
	v := &installView{
		setup: s, log: look.Column(8).Pad(16, 0), meter: look.NewMeter(),
		step: look.NewLabel("", look.Strong(15)), percent: look.NewLabel("", look.Strong(look.SizeDisplay)),
		amount: look.NewLabel("", detailStyle()), pace: look.NewLabel("", detailStyle()),
	}
	v.pause = look.NewButton(look.Outlined, "Pause", theme.MediaPauseIcon(), v.togglePause)
	v.stalled = newFaultCard(look.NewButton(look.Outlined, "Resume", theme.MediaPlayIcon(), v.togglePause))
	v.failed = newFaultCard(look.NewButton(look.Primary, "Try again", theme.ViewRefreshIcon(), v.begin),
		look.NewButton(look.Outlined, "Change the choices", nil, func() { s.show(choosing); s.revise(s.draft) }))
	actions := look.Row(8, v.pause, look.NewButton(look.Outlined, "Cancel", nil, v.cancel),
		look.Grow(look.NewLabel("What has been downloaded is kept.", look.Small())))
	v.progress = look.Column(12, look.Row(12, look.Grow(v.step), v.percent), v.meter, look.Row(12, look.Grow(v.amount), v.pace), actions).
		Card().Pad(20, 18)
	v.content = look.Column(16, v.log, v.progress, v.stalled.content, v.failed.content)
	return v
}

func (v *installView) begin() {
	s, w := v.setup, v.setup.window
	v.attempt++
	v.running, v.passed = true, nil
	v.log.Hide()
	v.failed.show(nil)
	v.step.SetText("Starting")
	s.show(installing)
	v.ref = s.draft.Model
	draft, attempt := s.draft.Clone(), v.attempt
	w.ask(func() func() {
		err := w.backend.Install(w.ctx, draft)
		return func() {
			if attempt == v.attempt {
				v.ended(err)
			}
		}
	})
}

// ended leaves a user who has gone elsewhere alone: the other pages show how a load ends.
func (v *installView) ended(err error) {
	s := v.setup
	v.running = false
	switch {
	case s.window.front != &s.page || s.step != installing:
	case err == nil:
		s.leave()
	case errors.Is(err, context.Canceled):
		s.show(planning)
		s.revise(s.draft) // less is left to download
	default:
		v.failed.show(err)
		s.rebuild()
	}
}

func (v *installView) togglePause() { v.setup.window.togglePause(v.job.ID, v.job.Transfer.Paused) }

// cancel ends the download, or after it the load. The model from before goes on.
func (v *installView) cancel() {
	w, id := v.setup.window, v.job.ID
	if id == 0 {
		w.loader.cancel()
		return
	}
	w.work(func() { w.backend.CancelJob(id) })
}

func (v *installView) update(now snapshot) {
	v.job = installer.JobStatus{}
	p := now.Progress
	for _, job := range now.jobs {
		if job.Ref == v.ref {
			v.job = job
			p = jobProgress(job)
		}
	}
	transfer := v.job.Transfer
	look.SetVisible(v.progress, v.running)
	look.SetVisible(v.pause, transfer.Name != "" && transfer.Err == nil)
	v.stalled.show(nil)
	if v.running {
		v.stalled.show(transfer.Err)
	}
	color := showPaused(v.pause, transfer.Paused)
	if v.running && (v.job.ID != 0 || now.State == engine.Loading) {
		v.reach(cmp.Or(p.Step, "Starting"))
	}
	v.meter.Set(p.DoneBytes, p.TotalBytes, color)
	look.SetVisible(v.percent, p.TotalBytes > 0)
	v.percent.SetText(fmt.Sprintf("%d%%", 100*p.DoneBytes/max(1, p.TotalBytes)))
	v.amount.SetText(progressText(p))
	v.pace.SetText(pace(transfer))
}

// reach ticks off the steps before this one.
func (v *installView) reach(step string) {
	v.step.SetText(step)
	if step == "Starting" || len(v.passed) > 0 && v.passed[len(v.passed)-1] == step {
		return
	}
	v.passed = append(slices.DeleteFunc(v.passed, func(earlier string) bool { return earlier == step }), step)
	var rows []fyne.CanvasObject
	for _, done := range v.passed[:len(v.passed)-1] {
		rows = append(rows, look.Row(8, look.NewIcon(theme.ConfirmIcon(), theme.ColorNameSuccess, 16), look.NewLabel(done, detailStyle())))
	}
	v.log.SetChildren(rows...)
	look.SetVisible(v.log, len(rows) > 0)
}

func pace(t download.Transfer) string {
	switch {
	case t.Paused:
		return "Paused"
	case t.Waiting != "":
		return joinFacts("Waiting for "+t.Waiting, "next try in "+t.RetryIn.Round(time.Second).String())
	case t.BytesPerSecond == 0:
		return ""
	}
	return joinFacts(units.Bytes(t.BytesPerSecond)+"/s", timeLeft(t.Left))
}

func timeLeft(left time.Duration) string {
	minutes := int(left.Round(time.Minute).Minutes())
	switch {
	case left <= 0:
		return ""
	case left < time.Minute:
		return "under a minute left"
	case minutes < 60:
		return fmt.Sprintf("%d min left", minutes)
	}
	return fmt.Sprintf("%d h %d min left", minutes/60, minutes%60)
}
