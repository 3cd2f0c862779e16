package gui

import (
	"path/filepath"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/dialog"
	"fyne.io/fyne/v2/storage"

	"shale/internal/fault"
)

// pickFile asks for a file whose name has an ending, such as ".gguf", or for any file if that is empty.
func (w *Window) pickFile(ending string, picked func(path string)) {
	chooser := dialog.NewFileOpen(func(file fyne.URIReadCloser, err error) {
		if err != nil {
			w.showUnreadable(err)
		} else if file != nil {
			_ = file.Close() // only its path is wanted
			picked(filepath.FromSlash(file.URI().Path()))
		}
	}, w.window)
	if ending != "" {
		chooser.SetFilter(storage.NewExtensionFileFilter([]string{ending}))
	}
	w.showChooser(chooser)
}

func (w *Window) pickFolder(picked func(path string)) {
	w.showChooser(dialog.NewFolderOpen(func(folder fyne.ListableURI, err error) {
		if err != nil {
			w.showUnreadable(err)
		} else if folder != nil {
			picked(filepath.FromSlash(folder.Path()))
		}
	}, w.window))
}

func (w *Window) showChooser(chooser *dialog.FileDialog) {
	chooser.SetView(dialog.ListView) // models' names are too long for the grid
	chooser.Show()
	chooser.Resize(w.root.Size().SubtractWidthHeight(120, 100))
}

func (w *Window) showUnreadable(err error) {
	dialog.ShowError(fault.New(fault.Invalid, "That cannot be opened: %w.", err).
		Fix("Check that you may read it, or choose another."), w.window)
}
