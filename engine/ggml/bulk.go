package ggml

import (
	"runtime"
	"sync"

	"shale/internal/units"
)

// InParts shares out a long stretch of memory among the cores. One alone copies, or takes page faults, several times
// more slowly than the memory could.
func InParts(bytes int, do func(from, to int)) {
	const leastPartBytes = 16 * units.MiB
	partBytes := max(bytes/runtime.GOMAXPROCS(0)+1, leastPartBytes)
	var others sync.WaitGroup
	for from := partBytes; from < bytes; from += partBytes {
		others.Go(func() { do(from, min(from+partBytes, bytes)) })
	}
	do(0, min(partBytes, bytes))
	others.Wait()
}

func zero(b []byte) {
	InParts(len(b), func(from, to int) { clear(b[from:to]) })
}
