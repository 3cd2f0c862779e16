// Package awake holds off the PC's sleep.
package awake

import "log/slog"

const reason = "Shale is loading a model or answering a request."

// Guard holds off sleep while it is on. Its zero value is off. One goroutine uses it at a time.
type Guard struct {
	on      bool
	release func() // nil if the OS has refused
}

// Set turns the guard on or off. The screen may still go dark. The OS ends the hold with the process.
func (g *Guard) Set(on bool) {
	if on == g.on {
		return
	}
	var err error
	if g.on = on; on {
		if g.release, err = hold(); err != nil {
			slog.Debug("sleep cannot be held off", "error", err)
		}
	} else if g.release != nil {
		g.release()
	}
}
