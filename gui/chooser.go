package gui

import (
	"errors"
	"log/slog"

	"fyne.io/fyne/v2/driver"

	"shale/gui/filedialog"
)

// pickFile asks for a file whose name has an ending, such as ".gguf", or for any file if that is empty.
func (w *Window) pickFile(ending string, picked func(path string)) {
	w.pickOne(filedialog.Request{Kind: filedialog.File, Title: "Choose a file", Ending: ending}, picked)
}

func (w *Window) pickFolder(picked func(path string)) {
	w.pickOne(filedialog.Request{Kind: filedialog.Folder, Title: "Choose a folder"}, picked)
}

func (w *Window) pickOne(r filedialog.Request, picked func(path string)) {
	w.pick(r, func(paths []string) { picked(paths[0]) })
}

// pick shows the system's dialog, or Shale's own where there is none. picked is not called if the user cancels.
func (w *Window) pick(r filedialog.Request, picked func(paths []string)) {
	if native, ok := w.window.(driver.NativeWindow); ok {
		native.RunNative(func(context any) {
			if x11, ok := context.(driver.X11WindowContext); ok {
				r.X11Parent = x11.WindowHandle
			}
		})
	}
	w.ask(func() func() {
		paths, err := w.systemDialog(w.ctx, r)
		return func() {
			if errors.Is(err, filedialog.ErrNone) {
				slog.Debug("showing the window's own file dialog", "error", err)
				w.browse(r, func(path string) { picked([]string{path}) })
			} else if len(paths) > 0 {
				picked(paths)
			}
		}
	})
}
