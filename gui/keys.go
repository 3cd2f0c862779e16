package gui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

// shortcut runs f for a key with modifiers, unless a sheet or a menu is open. It counts from the next Show.
func (w *Window) shortcut(key fyne.KeyName, modifier fyne.KeyModifier, f func()) {
	w.shortcuts[desktop.CustomShortcut{KeyName: key, Modifier: modifier}] = f
}

// typedShortcut is also for entries, which Fyne gives every shortcut while they have the focus.
func (w *Window) typedShortcut(s fyne.Shortcut) (taken bool) {
	keys, ok := s.(*desktop.CustomShortcut)
	if !ok {
		return false
	}
	f, taken := w.shortcuts[*keys]
	if taken && w.window.Canvas().Overlays().Top() == nil {
		f()
	}
	return taken
}
