package app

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
	"shale/engine"
)

const (
	attendEvery = 2 * time.Second
	// leastSleep is the gap between two ticks, by the wall clock, that shows that the PC has slept.
	leastSleep = 30 * time.Second

	// A driver may be late at boot and after sleep.
	driverLooks = 6
	driverPause = 5 * time.Second
)

// attend follows the engine until ctx ends: it logs, keeps the watcher informed, and holds off sleep during work.
func (s *service) attend(ctx context.Context, notices <-chan engine.Notice) {
	var sleep awake.Guard
	defer sleep.Set(false)
	var checks sync.WaitGroup
	defer checks.Wait()
	tick := time.NewTicker(attendEvery)
	defer tick.Stop()
	for last := time.Now().Round(0); ; {
		select {
		case n, open := <-notices:
			if !open {
				return
			}
			s.tell()
			s.logNotice(n)
			if s.busy() { // only a tick lets go, so that a run of requests is one hold
				sleep.Set(true)
			}
		case <-tick.C:
			now := time.Now().Round(0)
			if now.Sub(last) > leastSleep && s.woke() {
				checks.Go(func() { s.checkCards(ctx) })
			}
			last = now
			s.tell()
			sleep.Set(s.busy())
		}
	}
}

func (s *service) busy() bool {
	state := s.Engine.Stats().State
	return state == engine.Working || state == engine.Loading && !s.Transfer().Paused
}

// logNotice writes no text of a request.
func (s *service) logNotice(n engine.Notice) {
	switch r := n.Request; {
	case n.Kind == engine.RequestEnded:
		slog.Info("request", "id", r.ID, "finish", r.Finish, "usage", fmt.Sprintf("%+v", r.Usage))
	case n.Kind != engine.StateChanged || n.State == engine.Working:
	case n.Err != nil:
		slog.Info(string(n.State), "model", n.Model, "error", n.Err)
	default:
		m := s.Engine.Stats().Model
		slog.Info(string(n.State), "model", n.Model, "placement", m.Placement, "notes", m.Notes)
	}
}

// woke reports whether a model was on a card meanwhile.
func (s *service) woke() bool {
	slog.Info("the PC has slept")
	if len(s.Engine.Stats().Model.Devices) == 0 {
		return false
	}
	s.resident.mu.Lock()
	defer s.resident.mu.Unlock()
	s.resident.slept = true
	return true
}

// checkCards says so if a card of the model has not come back from sleep.
func (s *service) checkCards(ctx context.Context) {
	s.mu.Lock()
	runtime := s.runtime
	s.mu.Unlock()
	if problem := s.lookForCards(ctx, runtime, s.Engine.Stats().Model.Devices); problem != "" {
		text := "Since the PC slept, " + problem + " Start Shale again, and if that does not help, restart the PC."
		s.mu.Lock()
		s.notes = append(s.notes, text)
		s.mu.Unlock()
		s.warn(text)
	}
}

// awaitDriver delays the first load after login, since a process looks for cards only once.
func (l *loading) awaitDriver(ctx context.Context, progress func(engine.Progress)) {
	progress(engine.Progress{Step: "Waiting for the graphics driver"})
	if problem := l.service.lookForCards(ctx, l.runtime, nil); problem != "" {
		text := "The model runs without its card, because " + problem + " Start Shale again to use the card."
		l.note("%s", text)
		l.service.warn(text)
	}
}

// lookForCards gives the wanted cards, or with none any card of the PC, some time to become usable. It returns what
// is still wrong, as the end of a sentence.
func (s *service) lookForCards(ctx context.Context, runtime string, wanted []engine.Device) (problem string) {
	for look := 1; ; look++ {
		problem = missingCard(s.findCards(ctx, runtime), wanted)
		if ctx.Err() != nil {
			return ""
		}
		if problem == "" || look == driverLooks {
			return problem
		}
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(driverPause):
		}
	}
}

func missingCard(pc hardware.Survey, wanted []engine.Device) string {
	for _, d := range wanted {
		if !slices.ContainsFunc(pc.Cards, func(c hardware.Card) bool { return c.Usable && c.Key == d.Key }) {
			return d.Name + " does not answer."
		}
	}
	// Discrete cards come first, and an integrated one is no stand-in for them.
	if len(wanted) == 0 && len(pc.Cards) > 0 && len(pc.Backends) > 0 &&
		!slices.ContainsFunc(pc.Cards, func(c hardware.Card) bool { return c.Usable && c.Unified == pc.Cards[0].Unified }) {
		return pc.Cards[0].Name + " does not answer."
	}
	return ""
}

// warn reaches the user even while the window is hidden.
func (s *service) warn(text string) {
	slog.Info(text)
	fmt.Fprintln(s.resident.stderr, text)
	if s.windowed {
		go alert.Show(text) // on Windows it waits for the user, which must not hold up quitting
	}
}
