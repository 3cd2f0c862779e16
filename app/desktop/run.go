//go:build !nogui && cgo

package desktop

import (
	"context"
	"sync"

	"fyne.io/fyne/v2"
	fyneapp "fyne.io/fyne/v2/app"

	"shale/assets"
	"shale/gui"
	"shale/gui/backend"
	"shale/tray"
)

const appID = "app.shale.desktop"

// Run shows the window and the tray icon until the user quits or ctx ends, and then waits for its goroutines. Call
// it once, on the main goroutine, after Available has returned nil.
func Run(ctx context.Context, service backend.Service, options Options) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	if options.APIErr != nil {
		options.APIURL = ""
	}
	app := newApp(options.Version)
	window := gui.New(ctx, app, service, options)

	// Once its loop has ended, Fyne would run the function on the calling goroutine.
	do := func(f func()) {
		if ctx.Err() == nil {
			fyne.Do(f)
		}
	}
	icon := tray.New(service, tray.Options{
		APIURL: options.APIURL,
		OnOpen: func() { do(window.Show) },
		OnCopy: func(text string) { do(func() { app.Clipboard().SetContent(text) }) },
		OnQuit: quit,
	})

	var workers sync.WaitGroup
	window.OnClose(func() {
		if icon.Hosted() {
			window.Hide()
		} else {
			quit()
		}
	})
	ended := make(chan struct{})
	app.Lifecycle().SetOnStarted(func() {
		icon.Start(ctx)
		workers.Go(window.Watch)
		workers.Go(func() {
			select {
			case <-ctx.Done():
				fyne.Do(app.Quit)
			case <-ended:
			}
		})
	})
	window.Show()
	app.Run()

	close(ended)
	quit()
	icon.Close()
	workers.Wait()
	return nil
}

// newApp repeats what FyneApp.toml says, because a plain "go build" does not read that file.
func newApp(version string) fyne.App {
	fyneapp.SetMetadata(fyne.AppMetadata{
		ID:         appID,
		Name:       "Shale",
		Version:    version,
		Icon:       fyne.NewStaticResource("shale.png", []byte(assets.IconPNG)),
		Migrations: map[string]bool{"fyneDo": true},
	})
	return fyneapp.NewWithID(appID)
}
