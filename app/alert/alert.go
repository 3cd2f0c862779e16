// Package alert reaches a user who sees neither Shale's window nor a terminal.
package alert

import "log/slog"

// Show puts text on the desktop. On Windows it returns once the user has dismissed it.
func Show(text string) {
	if err := show(text); err != nil {
		slog.Debug("the desktop shows no alert", "error", err)
	}
}
