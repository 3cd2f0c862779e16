package ggml

import (
	"sync/atomic"
	"unsafe"

	"shale/internal/fault"
	"shale/internal/units"
)

// Buffer is a block of device or host memory. Whoever allocated it closes it.
type Buffer struct {
	lib  *Library
	ptr  uintptr
	base uintptr
	size int64
	host bool
}

const usageWeights = 1 // GGML_BACKEND_BUFFER_USAGE_WEIGHTS

// Allocate takes memory on the device. Its content is undefined.
func (d Device) Allocate(bytes int64) (Buffer, error) {
	// ggml_backend_buffer_type_t ggml_backend_dev_buffer_type(ggml_backend_dev_t)
	b := d.lib.allocate(d.lib.fn.devBuft.call(d.ptr), bytes, d.Kind == CPU)
	if b.ptr == 0 {
		return b, fault.New(fault.TooLarge, "%s has no room for %s more.", d.Description, units.Bytes(bytes)).
			Fix("Close other programs that use the card, or lower the context.")
	}
	// CUDA clears the padding of a compute buffer's matrices before every product, and leaves weights alone.
	d.lib.fn.setUsage.call(b.ptr, usageWeights) // void ggml_backend_buffer_set_usage(buffer, enum usage)
	return b, nil
}

// AllocatePinned takes zeroed host memory that the device copies to and from without the CPU's help.
func (d Device) AllocatePinned(bytes int64) (Buffer, error) {
	// ggml_backend_buffer_type_t ggml_backend_dev_host_buffer_type(ggml_backend_dev_t)
	return d.lib.allocateHost(d.lib.fn.devHost.call(d.ptr), bytes)
}

// AllocateHost takes ordinary zeroed host memory.
func (l *Library) AllocateHost(bytes int64) (Buffer, error) {
	return l.allocateHost(l.fn.cpuBuft.call(), bytes) // ggml_backend_buffer_type_t ggml_backend_cpu_buffer_type(void)
}

func (l *Library) allocateHost(buft uintptr, bytes int64) (Buffer, error) {
	b := l.allocate(buft, bytes, true)
	if b.ptr == 0 {
		return b, fault.New(fault.TooLarge, "There is no room in RAM for %s more.", units.Bytes(bytes)).
			Fix("Close other programs or choose a smaller model.")
	}
	clear(b.Bytes())
	return b, nil
}

func (l *Library) allocate(buft uintptr, bytes int64, host bool) Buffer {
	if buft == 0 || bytes <= 0 {
		return Buffer{}
	}
	// ggml_backend_buffer_t ggml_backend_buft_alloc_buffer(ggml_backend_buffer_type_t, size_t)
	return l.buffer(l.fn.buftAlloc.call(buft, uintptr(bytes)), host)
}

func (l *Library) buffer(ptr uintptr, host bool) Buffer {
	if ptr == 0 {
		return Buffer{}
	}
	// void * ggml_backend_buffer_get_base(buffer); size_t ggml_backend_buffer_get_size(buffer)
	return Buffer{lib: l, ptr: ptr, base: l.fn.bufferBase.call(ptr), size: int64(l.fn.bufferSize.call(ptr)), host: host}
}

// Close frees the buffer. No queued work may still use it. Closing the zero Buffer does nothing.
func (b *Buffer) Close() {
	if b.ptr != 0 {
		b.lib.fn.bufferFree.call(b.ptr) // void ggml_backend_buffer_free(buffer)
	}
	*b = Buffer{}
}

// Size is the buffer's length in bytes.
func (b Buffer) Size() int64 { return b.size }

// Bytes is the memory of a host buffer, valid until Close. It is nil for a device's buffer.
func (b Buffer) Bytes() []byte {
	if !b.host {
		return nil
	}
	return unsafe.Slice(at[byte](b.base), b.size)
}

// View reads aligned bytes as 32-bit values, in place.
func View[T int32 | uint32 | float32](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/4)
}

// unwritten is neither an expert's id nor a float that arithmetic produces.
const unwritten = 0xffff_fffe

// Arm marks pinned memory as not yet written, so that Arrived can watch a download land.
func Arm(b []byte) {
	words := View[uint32](b)
	for i := range words {
		words[i] = unwritten
	}
}

// Arrived returns how many leading bytes of armed memory the device has written.
func Arrived(b []byte) int {
	words := View[uint32](b)
	for i := range words {
		if atomic.LoadUint32(&words[i]) == unwritten {
			return 4 * i
		}
	}
	return len(b)
}
