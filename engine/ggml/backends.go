package ggml

import "os"

// gpuBackend is a backend's library and the name that it registers.
type gpuBackend struct{ file, name string }

// gpuBackends lists those whose libraries the pack holds.
func (l *Library) gpuBackends() (held []gpuBackend) {
	for _, b := range []gpuBackend{{"ggml-cuda", "CUDA"}, {"ggml-hip", "ROCm"}, {"ggml-sycl", "SYCL"}, {"ggml-vulkan", Vulkan}} {
		if _, err := os.Stat(libraryPath(l.dir, b.file)); err == nil {
			held = append(held, b)
		}
	}
	return held
}

// Backends names the GPU backends that the pack holds, whether they load or not.
func (l *Library) Backends() (names []string) {
	for _, b := range l.gpuBackends() {
		names = append(names, b.name)
	}
	return names
}
