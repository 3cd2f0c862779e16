// Package terminal writes progress and errors for someone at a terminal, or for its log.
package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"shale/app/models"
	"shale/engine"
	"shale/installer"
	"shale/installer/download"
	"shale/internal/units"
)

const (
	redrawEvery = 100 * time.Millisecond // on a terminal
	repeatEvery = 5 * time.Second        // in a log
)

// Line shows the step under way: redrawn in place on a terminal, a line now and then elsewhere.
type Line struct {
	w        io.Writer
	terminal bool
	step     string
	shown    time.Time
	width    int // of the text on a terminal's last line
}

// NewLine returns a line that has shown nothing yet.
func NewLine(w io.Writer) *Line { return &Line{w: w, terminal: IsTerminal(w)} }

// IsTerminal takes a reader or a writer.
func IsTerminal[Stream any](stream Stream) bool {
	f, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Tracker returns the tracker of a job whose steps the line shows.
func (l *Line) Tracker() *download.Tracker {
	var t *download.Tracker
	t = download.NewTracker(func(step string, doneBytes, totalBytes int64) {
		l.show(engine.Progress{Step: step, DoneBytes: doneBytes, TotalBytes: totalBytes}, t.Transfer())
	})
	return t
}

// show adds the speed and the time left of a download.
func (l *Line) show(p engine.Progress, t download.Transfer) {
	every := repeatEvery
	if l.terminal {
		every = redrawEvery / 2
	}
	if p.Step == "" || p.Step == l.step && (time.Since(l.shown) < every || p.TotalBytes == 0) {
		return
	}
	l.step = p.Step
	l.shown = time.Now()
	text := p.Step + "..."
	if p.TotalBytes > 0 {
		text = fmt.Sprintf("%s: %d%% of %s", p.Step, 100*p.DoneBytes/p.TotalBytes, units.Bytes(p.TotalBytes))
	}
	if strings.HasPrefix(p.Step, "Downloading") {
		if t.Left > 0 {
			text += fmt.Sprintf(" at %s/s, %s left", units.Bytes(t.BytesPerSecond), roughly(t.Left))
		} else if t.Waiting != "" {
			text += fmt.Sprintf(", waiting for %s, next try in %s", t.Waiting, roughly(t.RetryIn))
		}
	}
	if !l.terminal {
		fmt.Fprintln(l.w, text)
		return
	}
	fmt.Fprintf(l.w, "\r%-*s", l.width, text)
	l.width = len(text)
}

func roughly(d time.Duration) string {
	switch minutes := int(d.Round(time.Minute).Minutes()); {
	case d < 90*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case minutes < 60:
		return fmt.Sprintf("%d min", minutes)
	default:
		return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
	}
}

// Clear leaves the terminal's line empty for what comes next.
func (l *Line) Clear() {
	if l.width > 0 {
		fmt.Fprintf(l.w, "\r%s\r", strings.Repeat(" ", l.width))
	}
	l.step = ""
	l.width = 0
}

// ShowLoad prints the progress of the default model's download and load until it has ended, and then where the model went.
func ShowLoad(w io.Writer, pool *models.Pool, store *installer.Store, ended <-chan error) error {
	line := NewLine(w)
	tick := time.NewTicker(redrawEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			var transfer download.Transfer
			if jobs := store.Jobs(); len(jobs) > 0 {
				transfer = jobs[0].Transfer
			}
			line.show(pool.Stats().Progress, transfer)
		case err := <-ended:
			line.Clear()
			if m := pool.Stats().Model; err == nil && m.Placement != "" {
				fmt.Fprintf(w, "%s is ready, with a context of %s tokens. %s\n", m.ID, units.Count(m.ContextTokens), m.Placement)
				for _, note := range m.Notes {
					fmt.Fprintln(w, note)
				}
			}
			return err
		}
	}
}
