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

const maxLineRunes = 60

// status is what the icon and its menu say.
type status struct {
	state                 engine.State
	model, detail, action string
	loadRef               string // what the action loads; empty if it unloads
}

// reader turns the backend's snapshots into statuses.
type reader struct {
	backend Backend
	state   engine.State
	models  []installer.Model // listed again only when the state changes, since listing reads the disk
	last    engine.Model      // the model that "Load" brings back
}

func (r *reader) read() status {
	stats := r.backend.Stats()
	if stats.State != r.state {
		r.state, r.models = stats.State, r.backend.Models()
	}
	if stats.Model.ID != "" {
		r.last = stats.Model
	}
	s := status{state: stats.State, model: "No model loaded", detail: line(detail(stats))}
	switch stats.State {
	case engine.Unloaded, engine.Failed:
		s.action, s.loadRef = r.offer()
	case engine.Loading:
		s.model, s.action = line(stats.Model.ID), "Cancel loading"
	case engine.Ready, engine.Working:
		s.model, s.action = line(stats.Model.ID), "Unload model"
	}
	return s
}

// offer picks the last model, else an installed one, else the first of the list.
func (r *reader) offer() (action, ref string) {
	at := slices.IndexFunc(r.models, func(m installer.Model) bool { return m.ID == r.last.ID })
	if at < 0 && r.last.ID != "" {
		return line("Load " + r.last.ID), cmp.Or(r.last.Path, r.last.ID)
	}
	if len(r.models) == 0 {
		return "", ""
	}
	if at < 0 {
		at = max(0, slices.IndexFunc(r.models, func(m installer.Model) bool { return m.Installed }))
	}
	m := r.models[at]
	if !m.Installed {
		return fmt.Sprintf("Download and load %s (%s)", line(m.ID), units.Bytes(m.Bytes)), m.ID
	}
	return line("Load " + m.ID), m.ID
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
