// Package tray shows the engine's state as an icon in the system tray, with a menu.
package tray

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"fyne.io/systray"

	"shale/engine"
	"shale/installer"
	"shale/installer/settings"
	"shale/telemetry"
)

const (
	pollInterval = time.Second
	// hostPatience is how long a start with no window waits for a tray. At login the panel may come after the app.
	hostPatience = 10 * time.Second
)

// Backend is what the tray needs of the service.
type Backend interface {
	// Retry repeats the load that has failed, or else loads the default model.
	Retry(ctx context.Context) error
	CancelLoad()
	UnloadAll()
	Jobs() []installer.JobStatus
	Stats() engine.Stats
	// Title is a model's name for people, if that is known without the disk, or else the given one.
	Title(name string) string
	Telemetry() telemetry.Snapshot
	InEffect() settings.Settings
	API() (url string, err error)
}

// Options leave the menu's actions to the tray's owner. They may be called on any goroutine.
type Options struct {
	Hidden bool   // the window is not shown, so OnOpen is called unless a tray appears
	OnOpen func() // also called when the tray vanishes, so that a hidden window stays reachable
	OnCopy func(text string)
	OnQuit func()
}

// Icon is the tray icon. A process has at most one, and calls its methods on the main goroutine.
type Icon struct {
	backend Backend
	options Options
	host    *host // nil where there can be no tray
	remove  func()
	workers sync.WaitGroup
}

// New returns an icon that is not yet shown.
func New(backend Backend, options Options) *Icon {
	return &Icon{backend: backend, options: options}
}

// Start shows the icon, now or when a tray appears, and keeps it current until ctx ends. The toolkit's event loop
// must be about to run: on Windows it delivers the icon's messages.
func (i *Icon) Start(ctx context.Context) {
	host, err := openHost()
	if err != nil {
		slog.Debug("no tray", "error", err)
		if i.options.Hidden {
			i.options.OnOpen()
		}
		return
	}
	i.host = host
	systray.SetOnTapped(i.options.OnOpen)
	ready := make(chan struct{})
	start, remove := systray.RunWithExternalLoop(func() { close(ready) }, func() {})
	i.remove = remove
	if runtime.GOOS == "linux" {
		systray.SetTitle("Shale") // the item's id; elsewhere it would be drawn beside the icon
	}
	start()
	i.workers.Go(func() {
		select {
		case <-ready:
			i.serve(ctx)
		case <-ctx.Done():
		}
	})
}

// Hosted reports whether the desktop shows the icon now.
func (i *Icon) Hosted() bool { return i.host != nil && i.host.present() }

// Close removes the icon. The context of Start must have ended.
func (i *Icon) Close() {
	if i.host == nil {
		return
	}
	i.workers.Wait()
	i.remove()
	i.host.close()
}

func (i *Icon) serve(ctx context.Context) {
	menu := newMenu()
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	reader := reader{backend: i.backend}
	var overdue <-chan time.Time
	if i.options.Hidden {
		overdue = time.After(hostPatience)
	}
	hosted := false
	for {
		now := reader.read()
		menu.show(now)
		was := hosted
		if hosted = i.host.present(); was && !hosted {
			i.options.OnOpen()
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-overdue:
			if !i.host.present() {
				i.options.OnOpen()
			}
		case <-menu.open.ClickedCh:
			i.options.OnOpen()
		case <-menu.action.ClickedCh:
			i.workers.Go(func() { i.act(ctx, now.deed) })
		case <-menu.copy.ClickedCh:
			i.options.OnCopy(now.apiURL)
		case <-menu.quit.ClickedCh:
			i.options.OnQuit()
		}
	}
}

// act does what the menu offered when it was clicked.
func (i *Icon) act(ctx context.Context, offered deed) {
	switch offered {
	case unload:
		i.backend.UnloadAll()
	case cancelLoad:
		i.backend.CancelLoad()
	case setUp:
		i.options.OnOpen()
	case load:
		if err := i.backend.Retry(ctx); err != nil && !errors.Is(err, context.Canceled) {
			i.options.OnOpen() // the window has room for the cause and the remedy
		}
	}
}
