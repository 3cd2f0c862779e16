package engine

import (
	"log/slog"
	"slices"

	"shale/internal/fault"
)

// Outage is why a model cannot answer for now. Requests fail with it as a fault.Unavailable.
type Outage struct {
	Cause, Remedy string // whole sentences
}

func (o Outage) err() error { return fault.New(fault.Unavailable, "%s", o.Cause).Fix("%s", o.Remedy) }

// setOutage says that a model cannot answer now or, for nil, that it can again. Meanwhile Stats.Outage has the cause,
// and the model's requests fail with it: those that run or wait after the current pass, and new ones at once.
// Any goroutine may call it, as often as it likes, unless it holds e.mu. It never waits for the model.
func (e *Engine) setOutage(m *model, o *Outage) {
	var err error
	if o != nil {
		err = o.err()
	}
	e.mu.Lock()
	changed := (m.outage == nil) != (err == nil)
	m.outage = err
	jobs := slices.DeleteFunc(slices.Clone(e.admitted), func(j *job) bool { return j.model != m })
	if changed {
		e.notify(StateChanged, Record{})
	}
	e.mu.Unlock()

	if err != nil {
		for _, j := range jobs {
			j.abort(err)
		}
	}
	switch {
	case changed && err != nil:
		slog.Warn("the model cannot answer for now", "model", m.info.ID, "cause", o.Cause)
	case changed:
		slog.Info("the model answers again", "model", m.info.ID)
	}
}

// assign makes a job one of a model's, unless that cannot answer now.
func (e *Engine) assign(j *job, m *model) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	j.model = m
	return m.outage
}
