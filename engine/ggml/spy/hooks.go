// Package spy stands between ggml and a card's backend, for tests. It sees what llama.cpp does there, as well as the tier.
package spy

import (
	"sync"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"shale/engine/ggml"
)

// The places of functions among the words of ggml's structs.
const (
	deviceInitStream, deviceBufferType, deviceAwaitEvent = 5, 6, 14

	streamUpload, streamDownload, streamUploadRows, streamDownloadRows, streamCopy = 3, 4, 5, 6, 7
	streamAwait, streamCompute, streamRecord, streamAfter                          = 8, 13, 14, 15

	typeAllocate                                    = 1
	bufferFree, bufferFill, bufferWrite, bufferRead = 0, 3, 4, 5
)

// function is a C function of up to five integers and pointers. Those that take fewer ignore the rest.
type function func(a, b, c, d, e uintptr) uintptr

func bound(address uintptr) function {
	return func(a, b, c, d, e uintptr) uintptr {
		result, _, _ := purego.SyscallN(address, a, b, c, d, e)
		return result
	}
}

func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

func word(object uintptr, index int) *uintptr {
	return &unsafe.Slice(at[uintptr](object), index+1)[index]
}

// hooks gives each of a backend's functions one callback, since a process has few.
type hooks struct {
	mu        sync.Mutex
	callbacks map[uintptr]uintptr
}

// hook wraps the function at a place.
func (h *hooks) hook(place *uintptr, wrap func(function) function) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.callbacks == nil {
		h.callbacks = map[uintptr]uintptr{}
	}
	if h.callbacks[*place] == 0 {
		h.callbacks[*place] = purego.NewCallback(wrap(bound(*place)))
	}
	*place = h.callbacks[*place]
}

// hookDuring is hook for a place that outlives the test.
func (h *hooks) hookDuring(t testing.TB, place *uintptr, wrap func(function) function) {
	original := *place
	t.Cleanup(func() { *place = original })
	h.hook(place, wrap)
}

// onAllocation has the device's allocator report each buffer that it makes during the test.
func (h *hooks) onAllocation(t testing.TB, device ggml.Device, made func(buffer uintptr, bytes int64)) {
	bufferType := bound(*word(device.Handle(), deviceBufferType))(device.Handle(), 0, 0, 0, 0)
	h.hookDuring(t, word(bufferType, typeAllocate), func(call function) function {
		return func(bufferType, size, _, _, _ uintptr) uintptr {
			buffer := call(bufferType, size, 0, 0, 0)
			if buffer != 0 {
				made(buffer, int64(size))
			}
			return buffer
		}
	})
}
