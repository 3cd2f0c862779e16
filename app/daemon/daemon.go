// Package daemon is a Shale that stays up, with a window or without. Beyond a command that ends, it has the API on its
// port, settings that change under it, a watcher, and a PC that sleeps.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"shale/app"
	"shale/app/api"
	"shale/app/models"
	"shale/app/terminal"
	"shale/app/watch"
	"shale/engine"
	"shale/gui/backend"
	"shale/installer/settings"
	"shale/internal/fault"
	"shale/telemetry"
)

// Options say how to start.
type Options struct {
	Flags   settings.Overrides
	Watcher *watch.Link // nil without one
	Stderr  io.Writer
}

type daemon struct {
	*app.App
	watcher  *watch.Link
	stderr   io.Writer
	windowed bool
	notices  []backend.Notice
	monitor  *telemetry.Monitor
	listener listener
	slept    atomic.Bool // the PC has slept since a model was on a card

	// quitting is to be called as soon as a quit is asked for, before anything is waited for.
	quitting func()
	stop     context.CancelFunc // ends the workers
	workers  sync.WaitGroup
	closed   chan struct{}
}

// open loads nothing and opens no port. After a crash it goes on from where the last process was, on a safer path, and
// says so.
func open(o Options, windowed bool) (*daemon, error) {
	restarted := o.Watcher != nil && o.Watcher.Start.Flags != nil
	if restarted {
		o.Flags = o.Watcher.Start.Flags
	}
	step := o.Watcher.Path()
	a, err := app.Open(app.Options{Flags: safer(o.Flags, step), Watcher: o.Watcher, Attended: windowed})
	if err != nil {
		return nil, err
	}
	terminal.ReportSettings(o.Stderr, a.Settings)
	d := &daemon{App: a, watcher: o.Watcher, stderr: o.Stderr, windowed: windowed, closed: make(chan struct{})}
	if crash, ok := watch.Last(a.Store.Dir()); ok && o.Watcher != nil {
		d.notices = []backend.Notice{{
			Title: "Shale has started again after a crash",
			Text:  strings.TrimSpace(crash.What() + " Your chats and settings are kept. " + step.Explain()),
		}}
		if !restarted { // else the watcher has just said it
			fmt.Fprintln(o.Stderr, crash.What())
		}
	}
	if step != watch.Usual {
		fmt.Fprintln(o.Stderr, step.Explain())
		slog.Info(step.Explain())
	}
	d.quitting = sync.OnceFunc(d.announceQuit)
	d.monitor = telemetry.Start(telemetry.Options{Folder: a.Store.Dir(), InUse: d.cardsInUse})
	d.listener.server = api.NewServer(apiBackend{a.Pool, d.monitor})
	d.tellWatcher()

	var ctx context.Context
	ctx, d.stop = context.WithCancel(context.Background())
	notices := a.Pool.Subscribe(ctx)
	d.workers.Go(func() { d.followPool(ctx, notices) })
	d.workers.Go(func() { d.keepPromptsTidy(ctx) })
	return d, nil
}

// apiBackend is the pool and the machine, as the API asks for them.
type apiBackend struct {
	*models.Pool
	monitor *telemetry.Monitor
}

func (b apiBackend) Telemetry() telemetry.Snapshot          { return b.monitor.Snapshot() }
func (b apiBackend) TelemetryHistory() []telemetry.Snapshot { return b.monitor.History() }

// devices lists the cards of all loaded models.
func (d *daemon) devices() (all []engine.Device) {
	for _, m := range d.Pool.Stats().All() {
		all = append(all, m.Model.Devices...)
	}
	return all
}

func (d *daemon) cardsInUse() (keys []string) {
	for _, device := range d.devices() {
		keys = append(keys, device.Key)
	}
	return keys
}

// start begins the first load, and returns once requests wait for it. If the last process crashed because the model's
// file changed, and that is still being written, the load waits for the file.
func (d *daemon) start(ctx context.Context, ref string) <-chan error {
	first := d.Setup.Start(ctx, ref)
	if d.watcher == nil {
		return first
	}
	ended := make(chan error, 1)
	go func() {
		err := <-first
		files := d.watcher.Start.Files
		for files.Changed() != "" && (errors.Is(err, fault.Damaged) || errors.Is(err, fault.NotFound)) {
			if err = d.Pool.AwaitFiles(ctx, files); err == nil {
				files = files.Now()
				err = <-d.Setup.Start(ctx, ref)
			}
		}
		ended <- err
	}()
	return ended
}

// keepPromptsTidy lets prompt files expire, with or without a model, until ctx ends.
func (d *daemon) keepPromptsTidy(ctx context.Context) {
	for tick := time.Tick(time.Hour); ; {
		d.Pool.Prompts().Tidy()
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// close ends what open began.
func (d *daemon) close() {
	defer close(d.closed)
	d.quitting()
	d.stop()
	d.workers.Wait()
	if d.watcher != nil {
		watch.Forget(d.Store.Dir())
	}
	d.Close()
	d.monitor.Close()
}
