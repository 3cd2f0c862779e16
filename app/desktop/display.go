//go:build !nogui && cgo

package desktop

import (
	"os"
	"runtime"

	"github.com/go-gl/glfw/v3.3/glfw"

	"shale/internal/fault"
)

// Available returns nil if a window can be opened, and otherwise a fault that says why not. Call it on the main
// goroutine, and not while Run runs.
//
// It opens a hidden window to find out, because Fyne ends the process when its own attempt fails.
func Available() error {
	declareScale()
	display := os.Getenv("DISPLAY")
	usesX11 := runtime.GOOS != "windows" && runtime.GOOS != "darwin"
	if usesX11 && display == "" {
		return fault.New(fault.Unsupported, "There is no display: DISPLAY is not set.").
			Fix("To get a window, start Shale from a desktop with X11 or XWayland.")
	}
	if !connect() {
		return fault.New(fault.Unsupported, "There is no display: %q cannot be opened.", display).
			Fix("To get a window, start Shale from a desktop, or correct DISPLAY.")
	}
	defer glfw.Terminate()
	if !canDraw() {
		return fault.New(fault.Unsupported, "There is no display with OpenGL 2.0, which the window needs.").
			Fix("Install or update the graphics driver.")
	}
	return nil
}

// connect starts GLFW. Its binding only logs a display that cannot be opened, and panics in the next call.
func connect() (ok bool) {
	defer func() { ok = recover() == nil && ok }()
	if glfw.Init() != nil {
		return false
	}
	glfw.DefaultWindowHints()
	return true
}

func canDraw() (ok bool) {
	defer func() { ok = recover() == nil && ok }()
	glfw.WindowHint(glfw.Visible, glfw.False)
	glfw.WindowHint(glfw.ContextVersionMajor, 2)
	window, err := glfw.CreateWindow(1, 1, "Shale", nil, nil)
	if err != nil || window == nil {
		return false
	}
	window.Destroy()
	return true
}
