package instance

import "golang.org/x/sys/windows"

// yieldFocus passes on the right to come to the front, which Windows gives only to the program that was just started.
func yieldFocus() {
	const anyProcess = 0xFFFFFFFF
	if allow := windows.NewLazySystemDLL("user32.dll").NewProc("AllowSetForegroundWindow"); allow.Find() == nil {
		_, _, _ = allow.Call(anyProcess) // without it, the window's button flashes
	}
}
