package ggml

import "github.com/ebitengine/purego"

// TrimHeap gives the system what libraries and drivers have freed in C's heap. glibc keeps it otherwise, unless it
// lies at the heap's very end.
func TrimHeap() {
	// int malloc_trim(size_t pad); other C libraries lack it
	if trim, err := purego.Dlsym(purego.RTLD_DEFAULT, "malloc_trim"); err == nil {
		purego.SyscallN(trim, 0)
	}
}
