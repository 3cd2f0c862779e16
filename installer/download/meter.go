package download

import (
	"context"
	"io"
	"time"

	"shale/installer/internal/disk"
)

// Meter thins out progress to ten reports a second, and always passes on the start and the end of a step.
type Meter struct {
	To   *Tracker
	step string
	done int64
	last time.Time
}

// Show reports how far a step has come.
func (m *Meter) Show(step string, doneBytes, totalBytes int64) {
	if step != m.step || doneBytes != m.done && (doneBytes == totalBytes || time.Since(m.last) >= 100*time.Millisecond) {
		m.step, m.done, m.last = step, doneBytes, time.Now()
		m.To.Report(step, doneBytes, totalBytes)
	}
}

// Counter shows the bytes that are written to it as a step's progress, and fails once ctx has ended.
func (m *Meter) Counter(ctx context.Context, step string, doneBytes, totalBytes int64) io.Writer {
	return disk.WriterFunc(func(p []byte) (int, error) {
		doneBytes += int64(len(p))
		m.Show(step, doneBytes, totalBytes)
		return len(p), ctx.Err()
	})
}
