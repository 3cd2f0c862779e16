//go:build !windows

package mcp

import "syscall"

// detached lists the ways to start a process that outlives its parent, the best first.
func detached() []*syscall.SysProcAttr { return []*syscall.SysProcAttr{{Setsid: true}} }
