package tray

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"shale/engine"
	"shale/internal/fault"
	"shale/internal/units"
	"shale/telemetry"
)

const maxLineRunes = 70

// deed is what the menu's one changing action does.
type deed int

const (
	unload deed = iota
	load
	setUp
)

// status is what the icon and its menu say.
type status struct {
	state                 engine.State
	model, detail, action string
	deed                  deed
	cards                 [maxCards]string // empty past the last
	apiURL                string           // empty while the API is not running
}

// reader turns the backend's snapshots into statuses.
type reader struct {
	backend Backend
	last    string // the name of the model that "Load" brings back
	failed  bool   // the model last asked for did not load, so last may be that of an earlier one
}

func (r *reader) read() status {
	stats := r.backend.Stats()
	if stats.Model.ID != "" || stats.Err != nil {
		r.last, r.failed = stats.Model.ID, stats.Err != nil
	}
	s := status{state: stats.Shown(), model: "No model loaded", detail: line(detail(stats))}
	s.apiURL, _ = r.backend.API() // the window has room for the reason
	switch stats.State {
	case engine.Unloaded, engine.Failed:
		s.action, s.deed = r.offer()
	case engine.Loading:
		s.model, s.action = line(stats.Model.ID), "Cancel loading"
	case engine.Ready, engine.Working:
		s.model, s.action = line(stats.Model.ID), "Unload model"
	}
	cards := r.backend.Telemetry().Cards
	for i, card := range cards[:min(len(cards), maxCards)] {
		s.cards[i] = line(cardLine(card))
	}
	return s
}

// offer words what the backend loads when it is given no name: the model last asked for, or else the stored one.
func (r *reader) offer() (string, deed) {
	if r.failed {
		return "Try the failed load again", load
	}
	if model := cmp.Or(r.last, r.backend.InEffect().Model); model != "" {
		return line("Load " + filepath.Base(model)), load
	}
	return "Set up a model…", setUp
}

// cardLine leaves out the readings that are unknown.
func cardLine(card telemetry.Card) string {
	facts := []string{card.Name}
	switch {
	case card.Problem != "":
		return card.Name + " · has a problem; see the Monitor"
	case card.Asleep:
		return card.Name + " · asleep"
	}
	if load := card.LoadPercent; load.Known {
		facts = append(facts, fmt.Sprintf("%.0f%%", load.Value))
	}
	if used, total := card.VRAMUsedBytes, card.VRAMTotalBytes; used.Known && total.Known {
		facts = append(facts, units.Bytes(used.Value)+" of "+units.Bytes(total.Value))
	}
	if heat := card.TemperatureCelsius; heat.Known {
		facts = append(facts, fmt.Sprintf("%.0f °C", heat.Value))
	}
	return strings.Join(facts, " · ")
}

func detail(stats engine.Stats) string {
	if stats.Outage != nil {
		cause, _ := fault.Explain(stats.Outage)
		return "Cannot answer · " + cause
	}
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
		if len(stats.History) > 0 && stats.History[0].ReplyRate() > 0 {
			return fmt.Sprintf("Ready · last reply %.1f tokens/s", stats.History[0].ReplyRate())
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
		if stats.Resting {
			return "Resting · the next request loads the model"
		}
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
