package tray

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"shale/engine"
	"shale/fault"
	"shale/installer"
	"shale/units"
)

const (
	maxLineRunes = 60
	starterID    = "starter"
)

// status is what the icon and its menu say.
type status struct {
	state                 engine.State
	model, detail, action string
	loads                 bool // the action loads; otherwise it unloads
}

// reader turns the backend's snapshots into statuses.
type reader struct {
	backend Backend
	state   engine.State
	models  []installer.Model // listed again only when the state changes, since listing reads the disk
	last    string            // the name of the model that "Load" brings back
	failed  bool              // the model last asked for did not load, so last may be that of an earlier one
}

func (r *reader) read() status {
	stats := r.backend.Stats()
	if stats.State != r.state {
		r.state, r.models = stats.State, r.backend.Models()
	}
	if stats.Model.ID != "" || stats.Err != nil {
		r.last, r.failed = stats.Model.ID, stats.Err != nil
	}
	s := status{state: stats.State, model: "No model loaded", detail: line(detail(stats))}
	switch stats.State {
	case engine.Unloaded, engine.Failed:
		s.action, s.loads = r.offer(), true
	case engine.Loading:
		s.model, s.action = line(stats.Model.ID), "Cancel loading"
	case engine.Ready, engine.Working:
		s.model, s.action = line(stats.Model.ID), "Unload model"
	}
	return s
}

// offer words what the backend loads when it is given no name: the model last asked for, or else the starter.
func (r *reader) offer() string {
	switch {
	case r.failed:
		return "Try the failed load again"
	case r.last != "":
		return line("Load " + r.last)
	}
	at := slices.IndexFunc(r.models, func(m installer.Model) bool { return m.ID == starterID })
	if at >= 0 && !r.models[at].Installed {
		return fmt.Sprintf("Download and load %s (%s)", starterID, units.Bytes(r.models[at].Bytes))
	}
	return "Load " + starterID
}

func detail(stats engine.Stats) string {
	switch stats.State {
	case engine.Loading:
		step := cmp.Or(stats.Progress.Step, "Loading")
		if total := stats.Progress.TotalBytes; total > 0 {
			return fmt.Sprintf("%d%% · %s", 100*stats.Progress.DoneBytes/total, step)
		}
		return step
	case engine.Ready:
		if stats.Err != nil {
			return "Ready · another model failed to load"
		}
		return "Ready"
	case engine.Working:
		if rate := stats.Active.ReplyRate(); rate > 0 {
			return fmt.Sprintf("Working · %.1f tokens/s", rate)
		}
		return "Working"
	case engine.Failed:
		cause, _ := fault.Explain(stats.Err)
		return cause
	default:
		return "Idle"
	}
}

// line fits text into one line of a menu. D-Bus refuses a string that is not UTF-8, which going through runes mends.
func line(text string) string {
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > maxLineRunes {
		runes = append(runes[:maxLineRunes-1], '…')
	}
	return string(runes)
}
