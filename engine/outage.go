package engine

import (
	"cmp"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"shale/engine/watchdog"
	"shale/internal/fault"
)

// checkFilesEvery is how soon an idle model, or one in a long reply, notices that its file has changed.
const checkFilesEvery = time.Second

// FileOutage is the error of requests for a model whose file has been written to under it.
func FileOutage(path string) error {
	return fault.New(fault.Unavailable, "The model's file %s was changed while it was in use.", filepath.Base(path)).
		Fix("Shale loads it again by itself once the file is whole. If nothing is writing it, put the file back or download it again.")
}

func errLate(limit time.Duration) error {
	return fault.New(fault.Unavailable, "The model is not getting on: one pass has taken more than %s.", watchdog.LateAfter(limit)).
		Fix("Shale gives the model up if the pass takes %s. You can also quit Shale now.", limit)
}

// Changed has a value after an outage has begun or ended, or the model was Lost. It is for one reader, the model's owner.
func (m *Model) Changed() <-chan struct{} { return m.changed }

// Closing is closed once the model is about to be freed.
func (m *Model) Closing() <-chan struct{} { return m.alive.Done() }

// Lost says why the model will never answer again, if that is so. The owner should then Close it. With a
// fault.Unavailable its files have changed, and it can be opened again once they are whole; otherwise it has stalled.
func (m *Model) Lost() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lost
}

// setOutage says why the model cannot answer now or, for nil, that it can again. Meanwhile its requests fail with that
// fault.Unavailable: those that run or wait after the current pass, and new ones at once. It never waits for the model.
func (m *Model) setOutage(outage error) {
	m.mu.Lock()
	outage = cmp.Or(m.lost, outage)
	changed := (m.outage == nil) != (outage == nil)
	m.outage = outage
	replies := slices.Clone(m.replies)
	m.mu.Unlock()

	if outage != nil {
		for _, r := range replies {
			r.cancel(outage)
		}
	}
	if !changed {
		return
	}
	signal(m.changed)
	if outage != nil {
		slog.Warn("the model cannot answer for now", "model", m.info.ID, "cause", outage)
	} else {
		slog.Info("the model answers again", "model", m.info.ID)
	}
}

// lose keeps the first cause, and returns the replies under way.
func (m *Model) lose(cause error) []*Reply {
	defer signal(m.changed)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lost = cmp.Or(m.lost, cause)
	return slices.Clone(m.replies)
}

// checkFiles returns an outage if the model's files have ever been found overwritten. Its weights are then a mixture,
// so none of its states is kept. It reads the disk.
func (m *Model) checkFiles() error {
	if lost := m.Lost(); errors.Is(lost, fault.Unavailable) {
		return lost
	}
	path := m.files.Overwritten()
	if path == "" {
		return nil
	}
	outage := FileOutage(path)
	m.cache.Discard()
	m.setOutage(outage)
	m.lose(outage)
	return outage
}

func (m *Model) watchFiles() {
	for tick := time.Tick(checkFilesEvery); m.checkFiles() == nil; {
		select {
		case <-m.alive.Done():
			return
		case <-tick:
		}
	}
}

// watchForStall gives up a model whose pass does not return. Nothing can free it meanwhile; the scheduler does if it
// ever comes back.
func (m *Model) watchForStall() {
	select {
	case <-m.sched.Done():
		return
	case <-m.sched.Stalled():
	}
	err := fault.New(fault.Runtime, "The model has stalled: one pass has not ended in %s.", m.stallTime).
		Fix("Restart Shale. If it recurs, update the graphics driver.")
	slog.Error("the model has stalled", "model", m.info.ID, "after", m.stallTime)
	for _, r := range m.lose(err) {
		r.end(outcome{err: err})
	}
	m.retire()
	if m.config.OnStall != nil {
		m.config.OnStall(m.stallTime)
	}
}
