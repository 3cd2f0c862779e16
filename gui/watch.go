package gui

import (
	"cmp"
	"slices"
	"time"

	"fyne.io/fyne/v2"

	"shale/engine"
	"shale/gui/backend"
	"shale/installer"
	"shale/installer/settings"
)

const (
	frameInterval = time.Second / 30
	pollInterval  = time.Second / 4
	listInterval  = 5 * time.Second // another process may install a model, or change a setting
)

// snapshot is the backend as one frame sees it.
type snapshot struct {
	engine.Stats
	jobs    []installer.JobStatus
	apiURL  string
	apiErr  error
	answers []func() // to run before this frame is drawn
	filed
	monitor *monitorFrame // nil unless the Monitor is in front
}

// filed is the part of a snapshot that is read from the disk, and so only now and then.
type filed struct {
	models           []installer.Model
	installed        []backend.Installed
	stored, inEffect settings.Settings
	settingsErr      error
	unknownSettings  []string
	lanURLs          []string
	promptBytes      int64 // of the prompt cache's files
	readAt           time.Time
}

// modelName is the name of the engine's model for people.
func (s snapshot) modelName() string { return s.name(s.Model.ID) }

// name takes a model's id, or the name that requests and statistics have for it.
func (s snapshot) name(id string) string {
	if i := slices.IndexFunc(s.installed, func(m backend.Installed) bool { return m.Name == id }); i >= 0 {
		return cmp.Or(s.installed[i].Title, id)
	}
	if i := slices.IndexFunc(s.models, func(m installer.Model) bool { return m.ID == id }); i >= 0 {
		return nameOf(s.models[i])
	}
	return id
}

func (s snapshot) installedAs(id string) (m backend.Installed, found bool) {
	if id == "" {
		return m, false
	}
	if i := slices.IndexFunc(s.installed, func(m backend.Installed) bool { return m.ID == id }); i >= 0 {
		return s.installed[i], true
	}
	return m, false
}

// defaultModel is zero before the first setup.
func (s snapshot) defaultModel() (m backend.Installed) {
	if len(s.installed) > 0 && s.installed[0].Default {
		return s.installed[0]
	}
	return m
}

// featured puts the model that the rail and the Monitor are about in the default's place. That is the default while it
// is loaded or has something to say, and else another: a chat's own model may have pushed the default out.
func (s snapshot) featured() snapshot {
	isWorking := func(m engine.Stats) bool { return m.State == engine.Working }
	i := slices.IndexFunc(s.Others, isWorking)
	switch {
	case len(s.Others) == 0, s.Outage != nil, s.State != engine.Unloaded && s.State != engine.Ready:
		return s
	case s.State == engine.Ready && i < 0:
		return s
	}
	i = max(i, 0)
	front, other := s.Stats, s.Others[i]
	other.Totals, other.History = front.Totals, front.History
	other.Others = slices.Delete(slices.Clone(front.Others), i, i+1)
	if front.Loaded() {
		front.Others = nil
		other.Others = append(other.Others, front)
	}
	s.Stats = other
	return s
}

func (s snapshot) loaded() bool { return s.State == engine.Ready || s.State == engine.Working }

// Watch keeps the window current until its context ends, and then waits for the loads and replies that the window
// began. Run it on a goroutine of its own.
func (w *Window) Watch() {
	w.watch(fyne.Do)
	w.working.Lock()
	defer w.working.Unlock()
	w.workers.Wait()
}

// watch has at most one frame under way, so a slow screen gets fewer, larger updates and never a backlog.
func (w *Window) watch(do func(func())) {
	var now snapshot
	for w.ctx.Err() == nil {
		var again <-chan time.Time
		if w.visible.Load() {
			now = w.poll(now)
			frame, drawn := now, make(chan time.Time)
			do(func() {
				defer close(drawn)
				if w.ctx.Err() == nil {
					w.apply(frame)
				}
			})
			w.await(drawn)
			w.await(time.After(frameInterval))
			again = time.After(pollInterval - frameInterval)
		}
		select {
		case <-w.ctx.Done():
		case <-w.wake:
		case <-again:
		}
	}
}

func (w *Window) await(event <-chan time.Time) {
	select {
	case <-w.ctx.Done():
	case <-event:
	}
}

// poll takes the workers' answers first, so that the snapshot has what those workers changed.
func (w *Window) poll(last snapshot) snapshot {
	b := w.backend
	now := snapshot{answers: w.answers.take(), filed: last.filed}
	now.Stats = b.Stats()
	now.jobs = b.Jobs()
	now.apiURL, now.apiErr = b.API()
	if len(now.answers) > 0 || now.apiURL != last.apiURL || len(now.jobs) != len(last.jobs) ||
		now.State != last.State || now.Model.ID != last.Model.ID || time.Since(last.readAt) > listInterval {
		now.filed = filed{b.Models(), b.Installed(), b.Settings(), b.InEffect(), b.SettingsErr(), b.UnknownSettings(), b.LANURLs(), b.PromptDiskBytes(), time.Now()}
	}
	if w.monitoring.Load() {
		now.monitor = pollMonitor(w.backend, now.featured(), last.monitor)
	}
	return now
}

// requestFrame may be called on any goroutine, and never blocks.
func (w *Window) requestFrame() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
