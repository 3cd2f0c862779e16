//go:build !nogui && cgo

package desktop

import (
	"cmp"
	"fmt"
	"os"
	"strconv"

	"fyne.io/fyne/v2"
	"github.com/go-gl/glfw/v3.3/glfw"
)

// scaleVariable is the only way to change Fyne's scale for one app. Fyne reads it for each new window and theme.
const scaleVariable = "FYNE_SCALE"

// declareScale adds the variable while no driver's thread runs. C's getenv is safe beside a change of a value, but not
// beside a new entry.
func declareScale() {
	_ = os.Setenv(scaleVariable, os.Getenv(scaleVariable)) // only an odd name can fail
}

// screen implements gui.Screen. Its methods belong to Fyne's goroutine.
type screen struct {
	userScale float32 // as the user has set it for all of Fyne's apps
}

func newScreen(app fyne.App) screen {
	if scale, err := strconv.ParseFloat(os.Getenv(scaleVariable), 32); err == nil && scale > 0 {
		return screen{float32(scale)}
	}
	return screen{cmp.Or(app.Settings().Scale(), 1)}
}

func (s screen) SetZoom(factor float32) {
	_ = os.Setenv(scaleVariable, fmt.Sprint(s.userScale*factor)) // only an odd name can fail
}

func (screen) WorkArea() (width, height int) {
	if monitor := glfw.GetPrimaryMonitor(); monitor != nil {
		_, _, width, height = monitor.GetWorkarea()
	}
	return width, height
}
