package llama

import (
	"os"

	"shale/engine/ggml"
)

// makeResident returns zeros whose pages the OS has handed over already. Page faults take several times as long as copying
// a state into new memory, and llama.cpp would take them all on the thread that a reply waits for.
func makeResident(bytes int) []byte {
	b := make([]byte, bytes)
	pageBytes := os.Getpagesize()
	ggml.InParts(bytes, func(from, to int) {
		for at := from; at < to; at += pageBytes {
			b[at] = 0
		}
	})
	return b
}

// snapshotMemory has the next snapshot's pages handed over while the card is busy.
type snapshotMemory struct {
	bytes int         // of the last snapshot. The next has as many, unless a sliding window is still filling
	ahead chan []byte // nil unless prepare has been called since
}

func (m *snapshotMemory) prepare() {
	if m.ahead != nil {
		return
	}
	bytes := m.bytes
	ahead := make(chan []byte, 1)
	m.ahead = ahead
	go func() { ahead <- makeResident(bytes) }()
}

func (m *snapshotMemory) take(bytes int) []byte {
	prepared := *m
	*m = snapshotMemory{bytes: bytes}
	if prepared.ahead == nil || prepared.bytes != bytes {
		return makeResident(bytes)
	}
	return <-prepared.ahead
}
