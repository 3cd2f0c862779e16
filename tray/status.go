package tray

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"shale/engine"
	"shale/installer"
	"shale/internal/fault"
	"shale/internal/units"
	"shale/telemetry"
)

const maxLineRunes = 70

// deed is what the menu's one changing action does.
type deed int

const (
	unload deed = iota
	cancelLoad
	load
	setUp
)

// status is what the icon and its menu say.
type status struct {
	state                 engine.State
	model, detail, action string
	deed                  deed
	beside                [maxBeside]string // the other models and the downloads; empty past the last
	cards                 [maxCards]string  // empty past the last
	apiURL                string            // empty while the API is not running
}

// reader turns the backend's snapshots into statuses.
type reader struct {
	backend Backend
	last    string // the name of the model that "Load" brings back
}

func (r *reader) read() status {
	stats := r.backend.Stats()
	r.last = cmp.Or(stats.Model.ID, r.last)
	if stats.Err != nil {
		r.last = ""
	}
	s := status{state: stats.Shown(), model: "No model loaded", detail: line(detail(stats))}
	s.apiURL, _ = r.backend.API() // the window has room for the reason
	switch stats.State {
	case engine.Unloaded, engine.Failed:
		s.action, s.deed = r.offer(stats)
	case engine.Loading:
		s.model = line(r.backend.Title(stats.Model.ID))
		s.action, s.deed = "Cancel loading", cancelLoad
	case engine.Ready, engine.Working:
		s.model = line(r.backend.Title(stats.Model.ID))
		s.action, s.deed = "Unload the model to free its memory", unload
	}
	if len(stats.Others) > 0 && stats.State != engine.Loading {
		s.action, s.deed = "Unload all models", unload
		s.model = line(cmp.Or(r.backend.Title(stats.Model.ID), "The default model is not loaded"))
		if !stats.Loaded() && stats.Others[0].Loaded() && stats.Trouble() == nil {
			s.state = stats.Others[0].Shown()
		}
	}
	copy(s.beside[:], besideLines(stats, r.backend.Jobs()))
	cards := r.backend.Telemetry().Cards
	for i, card := range cards[:min(len(cards), maxCards)] {
		s.cards[i] = line(cardLine(card))
	}
	return s
}

// besideLines has a line for each model other than the default, and for each download that is not the default's load.
func besideLines(stats engine.Stats, jobs []installer.JobStatus) (lines []string) {
	for _, other := range stats.Others {
		lines = append(lines, line(other.Model.ID+" · "+detail(other)))
	}
	if awaited := stats.State == engine.Loading && stats.Files == nil; awaited && len(jobs) > 0 {
		jobs = jobs[:len(jobs)-1]
	}
	for _, job := range jobs {
		if job.Step.Name != "" {
			lines = append(lines, line(stepText(job.Step.Name, job.Step.DoneBytes, job.Step.TotalBytes)))
		}
	}
	return lines
}

func stepText(step string, doneBytes, totalBytes int64) string {
	if totalBytes > 0 {
		return fmt.Sprintf("%d%% · %s", 100*doneBytes/totalBytes, step)
	}
	return step
}

// offer words what Retry would do.
func (r *reader) offer(stats engine.Stats) (string, deed) {
	if stats.Err != nil {
		return "Try the failed load again", load
	}
	if model := cmp.Or(r.last, r.backend.InEffect().Model); model != "" {
		return line("Load " + filepath.Base(r.backend.Title(model))), load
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
		return stepText(cmp.Or(stats.Progress.Step, "Loading"), stats.Progress.DoneBytes, stats.Progress.TotalBytes)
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
		if stats.Suspended {
			return "Suspended · the next request loads the model"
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
