package monitor

import (
	"cmp"
	"fmt"

	"shale/engine"
	"shale/gui/look"
	"shale/internal/units"
)

// statusTile says what the engine is doing. Its height is the same in every state, so that the page stays put.
type statusTile struct {
	content                   *look.Box
	dot                       *look.Dot
	state, model, step, facts *look.Label
	meter                     *look.Meter
}

func newStatusTile() *statusTile {
	t := &statusTile{
		dot: look.NewDot(), state: heading(""), model: look.NewLabel("", look.Style{Color: look.Muted}),
		step: caption(""), facts: caption(""), meter: look.NewMeter(),
	}
	t.content = look.Column(7,
		look.Row(8, t.dot, t.state, look.Spacer(), t.model),
		t.meter,
		look.Row(8, t.step, look.Spacer(), t.facts)).Card().Pad(16, 12)
	return t
}

func (t *statusTile) update(f Frame) {
	t.dot.SetColor(f.StateColor)
	t.state.SetText(f.StateText)
	t.model.SetText(f.ModelName)
	a := activityOf(f.Stats)
	t.step.SetText(a.step)
	t.facts.SetText(a.facts)
	t.meter.Set(a.done, a.total, f.StateColor)
}

// activity is the step that the engine is at, and how far it has come.
type activity struct {
	step, facts string
	done, total int64
}

func activityOf(s engine.Stats) activity {
	u := s.Active
	switch {
	case s.Outage != nil:
		return activity{step: "The model cannot answer for now"}
	case s.State == engine.Loading:
		a := activity{step: cmp.Or(s.Progress.Step, "Starting"), done: s.Progress.DoneBytes, total: s.Progress.TotalBytes}
		if a.total > 0 {
			a.facts = units.Bytes(a.done) + " of " + units.Bytes(a.total)
		}
		return a
	case s.Vision.Reading > 0:
		return activity{step: ReadingPictures(s.Vision.Reading), facts: "On: " + shortName(s.Vision.Device)}
	case s.State == engine.Working && u.PrefilledTokens < u.PromptTokens:
		a := activity{done: int64(u.PrefilledTokens), total: int64(u.PromptTokens)}
		a.step = fmt.Sprintf("Reading the prompt: %s of %s", count(a.done), units.Counted(a.total, "token"))
		if u.CachedTokens > 0 {
			a.facts = units.Count(u.CachedTokens) + " from the cache"
		}
		return a
	case s.State == engine.Working:
		a := activity{done: int64(u.PromptTokens + u.ReplyTokens), total: int64(u.ContextTokens)}
		a.step = "Writing the reply: " + units.Counted(u.ReplyTokens, "token")
		a.facts = fmt.Sprintf("Context: %s of %s", count(a.done), units.Counted(a.total, "token"))
		return a
	case s.State == engine.Ready:
		return activity{step: "Waiting for a request", facts: units.Counted(s.Model.ContextTokens, "token") + " of context"}
	case s.Suspended:
		return activity{step: "Unloaded while idle. The next request loads the model again"}
	}
	return activity{step: "No model is loaded"}
}
