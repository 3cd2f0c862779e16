//go:build !unix

package watch

import "os"

// letRun does nothing, since no signal stops a process here.
func letRun(*os.Process) {}
