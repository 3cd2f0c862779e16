package gui

import "fyne.io/fyne/v2"

// OnClose lets the close button hide the window while inTray says that there is a way back. Otherwise it calls quit.
// Call it before Show.
func (w *Window) OnClose(inTray func() bool, quit func()) {
	w.onClose = func() {
		switch {
		case !w.backend.InEffect().StayInTray:
			quit()
		case inTray():
			w.Hide()
		case w.window.Canvas().Overlays().Top() != nil:
			quit() // a second click on the close button is an answer too
		default:
			w.confirm("Quit Shale?", "This desktop shows no tray icons, so Shale cannot stay there. "+
				"To keep the API running, minimise the window instead.", "Quit", quit)
		}
	}
	w.shortcut(fyne.KeyW, fyne.KeyModifierShortcutDefault, w.onClose)
	w.shortcut(fyne.KeyQ, fyne.KeyModifierShortcutDefault, quit)
}

// Show brings the window to the front. The first time, that is the setup unless a model has been chosen.
func (w *Window) Show() {
	isNew := !w.visible.Swap(true)
	if isNew {
		w.furnish()
	}
	if !w.setup.offered && w.backend.InEffect().Model == "" {
		w.setup.start("")
	}
	w.requestFrame()
	w.window.Show()
	if isNew { // only a window that is shown knows its scale
		w.appearance.resize(w.size)
		w.appearance.unfitted = true
	}
	w.window.RequestFocus()
	w.focus()
}

// furnish moves the pages into the window, which is a new one.
func (w *Window) furnish() {
	w.window.SetPadded(false)
	w.window.SetContent(w.root)
	w.window.Resize(w.size)
	w.window.SetCloseIntercept(w.onClose)
	w.window.SetOnDropped(func(_ fyne.Position, files []fyne.URI) { w.dropped(files) })
	for keys := range w.shortcuts {
		w.window.Canvas().AddShortcut(&keys, func(s fyne.Shortcut) { w.typedShortcut(s) })
	}
	w.window.Canvas().AddShortcut(&fyne.ShortcutCopy{}, func(s fyne.Shortcut) { w.chat.typedShortcut(s) })
	w.root.Refresh() // the theme may have changed meanwhile
}

// Hide takes the window away and stops its updates. A reply or a load goes on, and the pages keep their state.
//
// It closes the system's window, since one that is only hidden keeps its OpenGL context, its textures and its buffers.
func (w *Window) Hide() {
	if !w.visible.Swap(false) {
		return
	}
	closing := w.window
	w.size = closing.Canvas().Size()
	closing.Canvas().Unfocus()          // or the caret would go on blinking
	w.window = w.app.NewWindow("Shale") // first, because Fyne quits with its last window; it costs nothing until shown
	closing.Hide()
	closing.Close()
	if w.OnHidden != nil {
		w.OnHidden()
	}
}

// Visible reports whether the window is shown.
func (w *Window) Visible() bool { return w.visible.Load() }
