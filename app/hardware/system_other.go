//go:build !windows

package hardware

import "os/exec"

// setCVariable has nothing to do: package os tells the C library, through cgo or through purego's stand-in for it.
func setCVariable(_, _ string) {}

func hideWindow(*exec.Cmd) {}
