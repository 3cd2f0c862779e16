package llama

import (
	"os"
	"runtime"
	"slices"
	"sync"

	"shale/internal/units"
)

// makeResident returns zeros whose pages the OS has handed over already. Page faults take several times as long as copying
// a state into new memory, and llama.cpp would take them all on the thread that a reply waits for.
func makeResident(bytes int) []byte {
	const leastPieceBytes = 16 * units.MiB
	b := make([]byte, bytes)
	if bytes <= leastPieceBytes {
		return b
	}
	pageBytes := os.Getpagesize()
	var touching sync.WaitGroup
	for piece := range slices.Chunk(b, max(bytes/runtime.GOMAXPROCS(0)+1, leastPieceBytes)) {
		touching.Go(func() {
			for at := 0; at < len(piece); at += pageBytes {
				piece[at] = 0
			}
		})
	}
	touching.Wait()
	return b
}
