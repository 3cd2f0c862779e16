// Package kernel computes routed experts on the CPU, with vector kernels and a team of threads that spins between
// layers. docs/kernels.md describes the method.
package kernel

import (
	"fmt"

	"shale/engine/gguf"
)

//go:generate go -C gen run . -out ../support_amd64.s -stubs ../support_amd64.go -pkg kernel support
//go:generate go -C gen run . -out ../dot_simple_amd64.s -stubs ../dot_simple_amd64.go -pkg kernel simple
//go:generate go -C gen run . -out ../dot_kquant_amd64.s -stubs ../dot_kquant_amd64.go -pkg kernel kquant
//go:generate go -C gen run . -out ../dot_grid_amd64.s -stubs ../dot_grid_amd64.go -pkg kernel grid

// Supports reports whether this CPU has a vector kernel for weights of type t.
func Supports(t gguf.Type) bool { return find(chosen(), t) != nil }

// Matrix is Rows rows of Cols quantised weights, back to back as in a GGUF file. Cols is a whole number of blocks.
type Matrix struct {
	Type       gguf.Type
	Rows, Cols int
	Data       []byte
}

// Job is one expert and the tokens routed to it: Out[i] = Down * (silu(Gate*In[i]) * (Up*In[i])).
// Jobs may share slices of In, but not of Out.
type Job struct {
	Gate, Up, Down Matrix
	In, Out        [][]float32
}

// mustFit panics unless the job's sizes agree. The assembly checks no bounds.
func (j *Job) mustFit() {
	ok := j.Gate.Rows == j.Down.Cols && j.Up.Rows == j.Down.Cols && j.Up.Cols == j.Gate.Cols && len(j.In) == len(j.Out)
	for i := 0; ok && i < len(j.In); i++ {
		ok = len(j.In[i]) == j.Gate.Cols && len(j.Out[i]) == j.Down.Rows
	}
	if !ok {
		panic(fmt.Sprintf("kernel: gate %dx%d, up %dx%d and down %dx%d do not fit each other or the %d inputs and %d outputs",
			j.Gate.Rows, j.Gate.Cols, j.Up.Rows, j.Up.Cols, j.Down.Rows, j.Down.Cols, len(j.In), len(j.Out)))
	}
}
