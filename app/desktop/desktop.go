// Package desktop opens Shale's window and its tray icon. With the build tag nogui, or without cgo, it links no
// toolkit and only says so.
package desktop

import "shale/gui/backend"

// Options is the rest of the app, as the window and the tray see it.
type Options = backend.Options
