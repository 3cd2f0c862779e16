//go:build !amd64

package kernel

func methods() []method { return nil }

// With no methods, Start accepts no job, so nothing reaches these.

func copyFloats([]byte, []float32)         { panic("kernel: no vector kernels") }
func quantizeWidePlanes([]byte, []float32) { panic("kernel: no vector kernels") }
func quantizeRuns([]byte, []float32)       { panic("kernel: no vector kernels") }
func quantizePlanes([]byte, []float32)     { panic("kernel: no vector kernels") }
func swiglu(_, _, _ []float32)             { panic("kernel: no vector kernels") }

func prefetch([]byte) {}
func pause()          {}
