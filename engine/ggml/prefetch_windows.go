package ggml

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

var prefetchVirtualMemory = sync.OnceValue(func() *windows.LazyProc {
	return windows.NewLazySystemDLL("kernel32.dll").NewProc("PrefetchVirtualMemory")
})

// Prefetch has the OS start reading part of a mapped file. Left to page faults, it would read a little at a time.
func Prefetch(b []byte) {
	entry := [2]uintptr{address(b), uintptr(len(b))} // WIN32_MEMORY_RANGE_ENTRY
	// BOOL PrefetchVirtualMemory(HANDLE, ULONG_PTR entries, WIN32_MEMORY_RANGE_ENTRY *, ULONG flags); only a hint
	_, _, _ = prefetchVirtualMemory().Call(uintptr(windows.CurrentProcess()), 1, uintptr(unsafe.Pointer(&entry)), 0)
}
