package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"shale/app"
	"shale/app/desktop"
	"shale/app/instance"
	"shale/app/terminal"
	"shale/installer"
	"shale/installer/settings"
)

// WindowOptions are the further Options of a Shale with a window.
type WindowOptions struct {
	Options
	Hidden bool // start in the tray
	// Report writes the zip for a bug report.
	Report func(context.Context, *app.App) (path string, err error)
}

// Window runs the window, the tray and the API until the user quits. A busy port or a failed load is shown there, and
// ends nothing.
func Window(ctx context.Context, o WindowOptions) error {
	claim, err := claimWindow(ctx, o.Flags, o.Hidden, o.Stderr)
	if claim == nil {
		return err
	}
	defer claim.Close()
	d, err := open(o.Options, true)
	if err != nil {
		return err
	}
	defer d.close()
	hidden := o.Hidden && len(d.notices) == 0
	d.Drivers.MayBeLate = hidden
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	context.AfterFunc(ctx, d.quitting)
	if model := d.Settings.InEffect().Model; model != "" {
		load := d.start(ctx, model)
		workers.Go(func() {
			if err := terminal.ShowLoad(o.Stderr, d.Pool, d.Store, load); err != nil && !errors.Is(err, context.Canceled) {
				terminal.Report(o.Stderr, err)
			}
		})
	}
	raise := make(chan struct{})
	workers.Go(func() { claim.Listen(ctx, raise) })
	workers.Go(func() { d.keepLogin(ctx) })
	if err := d.listen(); err != nil {
		terminal.Report(o.Stderr, err)
	} else {
		url, _ := d.API()
		fmt.Fprintf(o.Stderr, "The API is at %s.\n", url)
	}
	workers.Go(func() { d.followSettings(ctx) })
	return desktop.Run(ctx, newWindowBackend(d), desktop.Options{
		Version: app.Version(), ChatsDir: filepath.Join(d.Store.Dir(), "chats"), OnQuit: quit, Hidden: hidden, Raise: raise, Notices: d.notices,
		WindowFile: filepath.Join(d.Store.Dir(), "window.json"),
		Report:     func(ctx context.Context) (string, error) { return o.Report(ctx, d.App) },
	})
}

// claimWindow returns nil if the home has a window already, which it then raises.
func claimWindow(ctx context.Context, flags settings.Overrides, hidden bool, stderr io.Writer) (*instance.Claim, error) {
	home, err := installer.Home()
	if err != nil {
		return nil, err
	}
	claim, err := instance.Take(ctx, home, !hidden)
	if claim == nil && err == nil {
		fmt.Fprintln(stderr, "Shale is already running.")
		if len(flags) > 0 {
			fmt.Fprintln(stderr, "The flags have no effect on it. Quit it first, or set SHALE_HOME to another folder.")
		}
	}
	return claim, err
}
