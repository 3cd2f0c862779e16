//go:build !amd64

package kernel

func methods() []method { return nil }

// With no methods, Start accepts no job, so nothing reaches the functions that panic with this.
const noKernels = "kernel: no vector kernels"

func copyFloats([]byte, []float32)         { panic(noKernels) }
func quantizeRuns([]byte, []float32)       { panic(noKernels) }
func quantizePlanes([]byte, []float32)     { panic(noKernels) }
func quantizeWidePlanes([]byte, []float32) { panic(noKernels) }

func gatedUnit(_, _, _ []float32, _, _, _, _ float32) { panic(noKernels) }

func prefetch([]byte) {}
func pause()          {}
