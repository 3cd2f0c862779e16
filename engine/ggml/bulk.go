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

// sharedCopies has, for a buffer's function that reads or writes a tensor, one that does so InParts. Each is made once, since a
// process has few callbacks.
type sharedCopies map[function]function

// replace puts such a function in one of a buffer's words.
func (s sharedCopies) replace(word *uintptr) {
	own := function(*word)
	if s[own] == 0 {
		// void f(ggml_backend_buffer_t, struct ggml_tensor *, void * data, size_t offset, size_t size)
		s[own] = callback(func(buffer, tensor, data, offset, bytes uintptr) uintptr {
			InParts(int(bytes), func(from, to int) {
				own.call(buffer, tensor, data+uintptr(from), offset+uintptr(from), uintptr(to-from))
			})
			return 0
		})
	}
	*word = uintptr(s[own])
}
