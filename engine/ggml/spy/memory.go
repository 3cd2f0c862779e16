package spy

import (
	"testing"

	"shale/engine/ggml"
)

// Memory counts a card's buffers. A backend's own scratch memory is not among them. One goroutine at a time may allocate.
type Memory struct {
	HeldBytes, PeakBytes int64

	hooks hooks
	sizes map[uintptr]int64 // by buffer
}

// OnMemory counts the buffers that are made from now on.
func OnMemory(t testing.TB, device ggml.Device) *Memory {
	m := &Memory{sizes: map[uintptr]int64{}}
	m.hooks.hookDuring(t, allocator(device), m.allocate)
	return m
}

func (m *Memory) allocate(call function) function {
	return func(bufferType, size, _, _, _ uintptr) uintptr {
		buffer := call(bufferType, size, 0, 0, 0)
		if buffer == 0 {
			return 0
		}
		m.sizes[buffer] = int64(size)
		m.HeldBytes += int64(size)
		m.PeakBytes = max(m.PeakBytes, m.HeldBytes)
		m.hooks.hook(word(buffer, bufferFree), m.free)
		return buffer
	}
}

func (m *Memory) free(call function) function {
	return func(buffer, _, _, _, _ uintptr) uintptr {
		m.HeldBytes -= m.sizes[buffer]
		return call(buffer, 0, 0, 0, 0)
	}
}
