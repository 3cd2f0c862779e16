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
	m.hooks.onAllocation(t, device, m.count)
	return m
}

func (m *Memory) count(buffer uintptr, bytes int64) {
	m.sizes[buffer] = bytes
	m.HeldBytes += bytes
	m.PeakBytes = max(m.PeakBytes, m.HeldBytes)
	m.hooks.hook(word(buffer, bufferFree), m.free)
}

func (m *Memory) free(call function) function {
	return func(buffer, _, _, _, _ uintptr) uintptr {
		m.HeldBytes -= m.sizes[buffer]
		return call(buffer, 0, 0, 0, 0)
	}
}
