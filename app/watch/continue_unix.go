//go:build unix

package watch

import (
	"os"
	"syscall"
)

// letRun continues a process that a signal has stopped.
func letRun(p *os.Process) { _ = p.Signal(syscall.SIGCONT) } // it fails if the process has ended
