package gguf

import (
	"errors"
	"fmt"
)

const (
	maxDimensions  = 4
	maxNameBytes   = 63      // ggml keeps a name in 64 bytes, with its terminator
	maxTensorCells = 1 << 42 // keeps sums of sizes far from overflow; the largest real tensor has 2^36
)

// Tensor describes one array of weights and where it lies.
type Tensor struct {
	Name   string
	Type   Type
	Shape  []int64 // innermost first: a matrix is {columns, rows}, a stack of experts {columns, rows, experts}
	Shard  int     // index into Model.Paths
	Offset int64   // from the start of that file
}

// Bytes returns the size of the tensor's weights.
func (t Tensor) Bytes() int64 {
	if len(t.Shape) == 0 {
		return t.Type.RowBytes(1)
	}
	size := t.Type.RowBytes(t.Shape[0])
	for _, n := range t.Shape[1:] {
		size *= n
	}
	return size
}

// check says why ggml would refuse the tensor.
func (t Tensor) check() error {
	switch {
	case len(t.Name) > maxNameBytes:
		return fmt.Errorf("a tensor's name is %d bytes long", len(t.Name))
	case !t.Type.known():
		return fmt.Errorf("tensor %q has the unknown %v", t.Name, t.Type)
	case len(t.Shape) > maxDimensions:
		return errors.New("a tensor has more than four dimensions")
	}
	cells := int64(1)
	for _, n := range t.Shape {
		if n < 0 || n > maxTensorCells/cells {
			return fmt.Errorf("tensor %q has the impossible shape %v", t.Name, t.Shape)
		}
		cells *= max(n, 1)
	}
	if block := t.Type.BlockWeights(); block > 1 && (len(t.Shape) == 0 || t.Shape[0]%block != 0) {
		return fmt.Errorf("the rows of tensor %q are not whole blocks of %v", t.Name, t.Type)
	}
	return nil
}
