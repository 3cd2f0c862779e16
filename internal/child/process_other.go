//go:build !windows

package child

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
)

// selfCommand runs this program again, even after an update has replaced its file.
func selfCommand(flag string) (*exec.Cmd, error) {
	cmd := exec.Command("/proc/self/exe", flag)
	cmd.Args[0] = os.Args[0]
	return cmd, nil
}

// limitMemory makes Linux refuse this process more than that many further addresses. RLIMIT_DATA would not do: it
// does not count memory that is mapped over a reservation, as Go's heap is.
func limitMemory(bytes uint64) error {
	startThreads()
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+bytes)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
}

// startThreads has Go start the threads that it will need, since the user's limit on stacks decides their size.
func startThreads() {
	const threads = 4
	var locked, ended sync.WaitGroup
	locked.Add(threads)
	for range threads {
		ended.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	ended.Wait()
}
