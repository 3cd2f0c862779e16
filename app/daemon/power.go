package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"shale/app/alert"
	"shale/app/awake"
	"shale/app/hardware"
	"shale/app/models"
	"shale/engine"
	"shale/installer"
)

const (
	pollEvery = 2 * time.Second
	// leastSleep is the gap between two ticks, by the wall clock, that shows that the PC has slept.
	leastSleep = 30 * time.Second
)

// followPool logs what happens, keeps the watcher informed, and holds off sleep during work, until ctx ends.
func (d *daemon) followPool(ctx context.Context, notices <-chan models.Notice) {
	var sleep awake.Guard
	defer sleep.Set(false)
	var checks sync.WaitGroup
	defer checks.Wait()
	tick := time.NewTicker(pollEvery)
	defer tick.Stop()
	for last := time.Now().Round(0); ; {
		select {
		case n, open := <-notices:
			if !open {
				return
			}
			d.tellWatcher()
			d.logNotice(n)
			if d.busy() { // only a tick lets go, so that a run of requests is one hold
				sleep.Set(true)
			}
		case <-tick.C:
			now := time.Now().Round(0)
			if now.Sub(last) > leastSleep && d.woke() {
				checks.Go(func() { d.checkCards(ctx) })
			}
			last = now
			d.tellWatcher()
			sleep.Set(d.busy())
		}
	}
}

// busy reports whether a model works or loads, or a download is under way and not paused.
func (d *daemon) busy() bool {
	jobs := d.Store.Jobs()
	if slices.ContainsFunc(jobs, func(j installer.JobStatus) bool { return !j.Transfer.Paused }) {
		return true
	}
	return slices.ContainsFunc(d.Pool.Stats().All(), func(m engine.Stats) bool {
		return m.State == engine.Working || m.State == engine.Loading && m.Files != nil
	})
}

// logNotice writes no text of a request.
func (d *daemon) logNotice(n models.Notice) {
	switch r := n.Request; {
	case n.Kind == models.RequestEnded:
		slog.Info("request", "id", r.ID, "finish", r.Finish, "usage", fmt.Sprintf("%+v", r.Usage))
	case n.Kind == models.RequestBegun || n.State == engine.Working:
	case n.Err != nil:
		slog.Info(string(n.State), "model", n.Model, "error", n.Err)
	default:
		m, _ := d.Pool.Stats().Of(n.Model)
		slog.Info(string(n.State), "model", n.Model, "placement", m.Model.Placement, "notes", m.Model.Notes)
	}
}

// woke reports whether a model was on a card meanwhile.
func (d *daemon) woke() bool {
	slog.Info("the PC has slept")
	if len(d.devices()) == 0 {
		return false
	}
	d.slept.Store(true)
	return true
}

// checkCards says so if a card of a model has not come back from sleep.
func (d *daemon) checkCards(ctx context.Context) {
	runtimeDir, _ := d.Drivers.Runtime()
	survey := func() hardware.Survey { return d.Drivers.FindCards(ctx, runtimeDir) }
	if problem := hardware.AwaitCards(ctx, survey, d.devices()); problem != "" {
		text := "Since the PC slept, " + problem + " Start Shale again, and if that does not help, restart the PC."
		d.Pool.AddNote(text)
		d.warn(text)
	}
}

// warn reaches the user even while the window is hidden.
func (d *daemon) warn(text string) {
	slog.Info(text)
	fmt.Fprintln(d.stderr, text)
	if d.windowed {
		go alert.Show(text) // on Windows it waits for the user, which must not hold up quitting
	}
}
