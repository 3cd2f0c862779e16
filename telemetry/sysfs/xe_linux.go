package sysfs

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	xeQueryRequest = 0xC0286440 // DRM_IOCTL_XE_DEVICE_QUERY
	xeRegionsQuery = 1
)

// xeQuery is struct drm_xe_device_query.
type xeQuery struct {
	_           uint64
	query, size uint32
	data        unsafe.Pointer
	_           [2]uint64
}

// queryRegions asks first for the reply's size and then for the reply. It returns nil on failure.
func queryRegions(render *os.File) []byte {
	query := xeQuery{query: xeRegionsQuery}
	ask := func() bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, render.Fd(), xeQueryRequest, uintptr(unsafe.Pointer(&query)))
		return errno == 0
	}
	if !ask() || query.size == 0 {
		return nil
	}
	reply := make([]byte, query.size)
	query.data = unsafe.Pointer(&reply[0])
	if !ask() {
		return nil
	}
	return reply
}
