// Package filedialog opens the system's own dialogs for files and folders: the common dialogs on Windows, and on Linux
// those of the desktop's portal.
package filedialog

import "errors"

// ErrNone says that the system has no dialog to show.
var ErrNone = errors.New("the system has no file dialog")

// Kind is what a dialog asks for.
type Kind int

// The kinds of dialog.
const (
	File   Kind = iota
	Files       // one or more, where the system's dialog can do that
	Folder      // one that exists
	Save        // a file to write; the dialog asks before an existing one is replaced
)

// Request describes a dialog.
type Request struct {
	Kind   Kind
	Title  string
	Ending string // of the files to list, such as ".gguf"; empty lists all
	Name   string // proposed for the file to save

	X11Parent uintptr // the window that the dialog belongs to, or 0
}
