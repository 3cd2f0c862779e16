package llama

import "golang.org/x/sys/windows"

// currentThread names the thread of the calling goroutine.
func currentThread() uintptr { return uintptr(windows.GetCurrentThreadId()) }
