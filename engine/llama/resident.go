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
