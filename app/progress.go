package app

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"shale/engine"
	"shale/installer/download"
	"shale/internal/units"
)

// startLoad begins a load, and returns once the engine knows of it, so that requests from then on wait for it.
func (s *service) startLoad(ctx context.Context, ref string) <-chan error {
	ended := make(chan error, 1)
	began := make(chan struct{})
	begin := sync.OnceFunc(func() { close(began) })
	go func() {
		defer begin()
		ended <- s.loadFirst(ctx, attempt{ref: ref, began: begin})
	}()
	<-began
	return ended
}

// showLoad prints a load's progress until it has ended, and then where the model went.
func (s *service) showLoad(w io.Writer, ended <-chan error) error {
	line := s.progressLine(w)
	tick := time.NewTicker(redrawEvery)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			line.show(s.Stats().Progress)
		case err := <-ended:
			line.clear()
			if m := s.Stats().Model; err == nil && m.Placement != "" {
				fmt.Fprintf(w, "%s is ready, with a context of %s tokens. %s\n", m.ID, units.Count(m.ContextTokens), m.Placement)
				for _, note := range m.Notes {
					fmt.Fprintln(w, note)
				}
			}
			return err
		}
	}
}

const (
	redrawEvery = 100 * time.Millisecond // on a terminal
	repeatEvery = 5 * time.Second        // in a log
)

// progressLine shows the step under way: redrawn in place on a terminal, a line now and then elsewhere.
type progressLine struct {
	w        io.Writer
	terminal bool
	transfer func() download.Transfer // may be nil
	step     string
	shown    time.Time
	width    int // of the text on a terminal's last line
}

func newProgressLine(w io.Writer) *progressLine { return &progressLine{w: w, terminal: isTerminal(w)} }

// progressLine also tells a download's speed and the time left.
func (s *service) progressLine(w io.Writer) *progressLine {
	line := newProgressLine(w)
	line.transfer = s.Transfer
	return line
}

func isTerminal[Stream any](stream Stream) bool {
	f, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (l *progressLine) show(p engine.Progress) {
	every := repeatEvery
	if l.terminal {
		every = redrawEvery / 2
	}
	if p.Step == "" || p.Step == l.step && (time.Since(l.shown) < every || p.TotalBytes == 0) {
		return
	}
	l.step, l.shown = p.Step, time.Now()
	text := p.Step + "..."
	if p.TotalBytes > 0 {
		text = fmt.Sprintf("%s: %d%% of %s", p.Step, 100*p.DoneBytes/p.TotalBytes, units.Bytes(p.TotalBytes))
	}
	if l.transfer != nil && strings.HasPrefix(p.Step, "Downloading") {
		if t := l.transfer(); t.Left > 0 {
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

// clear leaves the terminal's line empty for what comes next.
func (l *progressLine) clear() {
	if l.width > 0 {
		fmt.Fprintf(l.w, "\r%s\r", strings.Repeat(" ", l.width))
	}
	l.step, l.width = "", 0
}
