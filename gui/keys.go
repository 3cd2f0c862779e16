package gui

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"
)

// shortcut runs f for a key with modifiers, unless a sheet or a menu is open.
func (w *Window) shortcut(key fyne.KeyName, modifier fyne.KeyModifier, f func()) {
	keys := &desktop.CustomShortcut{KeyName: key, Modifier: modifier}
	w.shortcuts[keys.ShortcutName()] = f
	w.window.Canvas().AddShortcut(keys, func(s fyne.Shortcut) { w.typedShortcut(s) })
}

// typedShortcut is for entries, which Fyne gives every shortcut while they have the focus.
func (w *Window) typedShortcut(s fyne.Shortcut) (taken bool) {
	f, taken := w.shortcuts[s.ShortcutName()]
	if taken && w.window.Canvas().Overlays().Top() == nil {
		f()
	}
	return taken
}
