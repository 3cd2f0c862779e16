//go:build !nogui && cgo

package desktop

import (
	"context"
	"sync"

	"fyne.io/fyne/v2"
	fyneapp "fyne.io/fyne/v2/app"

	_ "shale/app/desktop/locale" // quiets Fyne under C.UTF-8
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
	context.AfterFunc(ctx, options.OnQuit)
	app := newApp(options.Version)
	window := gui.New(ctx, app, newScreen(app), service, options)
	loop := &loop{ctx: ctx, visible: window.Visible}
	window.OnHidden = loop.hidden
	icon := tray.New(service, tray.Options{
		Hidden: options.Hidden,
		OnOpen: func() { loop.do(window.Show) },
		OnCopy: func(text string) { loop.do(func() { app.Clipboard().SetContent(text) }) },
		OnQuit: quit,
	})
	window.OnClose(icon.Hosted, quit)

	var workers sync.WaitGroup
	ended := make(chan struct{})
	app.Lifecycle().SetOnStarted(func() {
		icon.Start(ctx)
		loop.hidden()
		workers.Go(window.Watch)
		workers.Go(func() {
			for {
				select {
				case <-options.Raise:
					loop.do(window.Show)
				case <-ctx.Done():
					fyne.Do(app.Quit)
					loop.rouse()
					return
				case <-ended:
					return
				}
			}
		})
	})
	if !options.Hidden {
		window.Show()
	}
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
