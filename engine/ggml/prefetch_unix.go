//go:build unix

package ggml

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Prefetch has the OS start reading part of a mapped file. Left to page faults, it would read a little at a time.
func Prefetch(b []byte) {
	// Linux cuts each request to the disk's largest, which is seldom below this.
	const piece = 512 << 10
	skew := int(address(b) % uintptr(os.Getpagesize()))
	for b = unsafe.Slice(at[byte](address(b)-uintptr(skew)), skew+len(b)); len(b) > 0; b = b[min(piece, len(b)):] {
		_ = unix.Madvise(b[:min(piece, len(b))], unix.MADV_WILLNEED) // only a hint
	}
}
