package mcp

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// detached lists the ways to start a process that outlives its parent, the best first. A client's job may forbid leaving it.
func detached() []*syscall.SysProcAttr {
	const apart = windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW
	return []*syscall.SysProcAttr{{CreationFlags: apart | windows.CREATE_BREAKAWAY_FROM_JOB}, {CreationFlags: apart}}
}
