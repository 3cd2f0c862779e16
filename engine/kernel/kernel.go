// Package kernel computes routed experts on the CPU, with vector kernels and a team of threads that spins between
// layers. docs/tier.md lists the types and the models.
//
// Inputs are rounded to 8 bits, but for F16 and BF16 weights, and are ordered so that 128 products are summed as integers
// and scaled once. A kernel unpacks 128 weights into registers, where all of an expert's tokens meet them, so RAM is read
// once. The team takes ranges of rows from one atomic counter, and a range of the down matrix waits only for its own
// expert's gate and up. A call allocates nothing.
//
// Package gen writes the assembly. It is a module of its own, so that avo is no dependency of Shale. To add a type:
//
//  1. Write its plain definition in one of the format_*.go files, and list it in allFormats.
//  2. Add a kernel in gen, which says how to unpack 128 weights. walk.go, tally.go and part.go supply the rest.
//  3. Add a line to method_amd64.go.
//  4. Run go generate, and commit the dot_* and support_* files.
//
// The tests then compare the definition with ggml's dequantiser, and the kernel with the definition.
package kernel

import (
	"fmt"
	"slices"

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

// Job is one expert and the tokens routed to it:
//
//	Out[i] = Down * Activation(Gate*In[i] + GateBias, Up*In[i] + UpBias) + DownBias
//
// Jobs may share slices of In, but not of Out.
type Job struct {
	Gate, Up, Down Matrix // Gate is the zero Matrix if the Activation takes none
	// A bias is empty, or has a value for each row of its matrix.
	GateBias, UpBias, DownBias []float32
	Activation                 Activation
	In, Out                    [][]float32
}

// mustFit panics unless the job's parts agree. The assembly checks no bounds.
func (j *Job) mustFit() {
	if !j.Activation.valid() {
		panic(fmt.Sprintf("kernel: %+v is no activation", j.Activation))
	}
	if !j.matricesFit() {
		panic(fmt.Sprintf("kernel: gate %dx%d, up %dx%d and down %dx%d do not fit each other or the activation %+v",
			j.Gate.Rows, j.Gate.Cols, j.Up.Rows, j.Up.Cols, j.Down.Rows, j.Down.Cols, j.Activation))
	}
	if !j.Gate.takes(j.GateBias) || !j.Up.takes(j.UpBias) || !j.Down.takes(j.DownBias) {
		panic(fmt.Sprintf("kernel: biases of %d, %d and %d values do not fit matrices of %d, %d and %d rows",
			len(j.GateBias), len(j.UpBias), len(j.DownBias), j.Gate.Rows, j.Up.Rows, j.Down.Rows))
	}
	if !j.tokensFit() {
		panic(fmt.Sprintf("kernel: %d inputs and %d outputs are not pairs of %d and %d values",
			len(j.In), len(j.Out), j.Up.Cols, j.Down.Rows))
	}
}

func (j *Job) matricesFit() bool {
	var gate Matrix
	if j.Activation.gated() {
		gate = j.Up
	}
	return j.Gate.Rows == gate.Rows && j.Gate.Cols == gate.Cols && j.Up.Rows == j.Down.Cols
}

func (m Matrix) takes(bias []float32) bool { return len(bias) == 0 || len(bias) == m.Rows }

func (j *Job) tokensFit() bool {
	return slices.EqualFunc(j.In, j.Out, func(in, out []float32) bool {
		return len(in) == j.Up.Cols && len(out) == j.Down.Rows
	})
}
