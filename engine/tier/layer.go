package tier

import (
	"cmp"
	"fmt"
	"slices"

	"shale/engine/ggml"
	"shale/engine/tier/cache"
)

// layer is one layer's routed experts in host memory.
type layer struct {
	index                int
	experts, used, width int     // width is that of the experts' input and output
	planes               []plane // gate, up and down, or the fused gate-up and down, in the order of their class
	gate, up, down       matrix
	glu                  [16]int32    // the activation's parameters
	router               *ggml.Tensor // its weights on the card, or nil if they were not found
	mapped               bool         // they lie in their file's mapping, and may have to be read from the disk
	class                int
	expertBytes          int64
	bank                 *bank
	nodes                map[int]*ownNodes // by the number of tokens in a pass
}

// plane is one of a layer's expert tensors.
type plane struct {
	weights *ggml.Tensor
	buffer  ggml.Buffer
	offset  int64
}

// expertBytes is the size of one expert in the plane.
func (p plane) expertBytes() int64 { return p.weights.Stride[2] }

// from returns the host's memory from an expert on, to the end of its buffer.
func (p plane) from(expert int32) []byte {
	return p.buffer.Bytes()[p.offset+int64(expert)*p.expertBytes():]
}

// prefetch starts reading a run of experts from the disk, if that is where they may be.
func (l *layer) prefetch(expert int32, count int) {
	for i := 0; l.mapped && i < len(l.planes); i++ {
		ggml.Prefetch(l.planes[i].from(expert)[:int64(count)*l.planes[i].expertBytes()])
	}
}

// matrix is some rows of each expert of a tensor: all of them, or one half of a fused tensor.
type matrix struct {
	weights        *ggml.Tensor
	firstRow, rows int64
}

func (l *layer) planeOf(weights *ggml.Tensor) int {
	return slices.IndexFunc(l.planes, func(p plane) bool { return p.weights == weights })
}

// classify gives layers of the same types and shapes one class. It puts a class's planes in the order that they
// have in host memory, so that an expert's parts can go as one copy.
func classify(layers []*layer) []cache.Layer {
	members := map[string][]*layer{}
	classOf := map[string]int{}
	for _, l := range layers {
		key := ""
		for _, p := range l.planes {
			key += fmt.Sprint(p.weights.Type, p.weights.Shape)
		}
		if members[key] == nil {
			classOf[key] = len(classOf)
		}
		members[key], l.class = append(members[key], l), classOf[key]
	}
	for _, class := range members {
		sortPlanes(class)
	}
	classes := make([]cache.Layer, len(layers))
	for i, l := range layers {
		classes[i].Class = l.class
		for _, p := range l.planes {
			classes[i].Planes = append(classes[i].Planes, p.expertBytes())
			l.expertBytes += p.expertBytes()
		}
	}
	return classes
}

func sortPlanes(class []*layer) {
	whole := slices.IndexFunc(class, func(l *layer) bool {
		return !slices.ContainsFunc(l.planes, func(p plane) bool { return p.buffer != l.planes[0].buffer })
	})
	if whole < 0 {
		return
	}
	model := class[whole].planes
	order := []int{0, 1, 2}[:len(model)]
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(model[a].offset, model[b].offset) })
	for _, l := range class {
		sorted := make([]plane, len(order))
		for i, from := range order {
			sorted[i] = l.planes[from]
		}
		l.planes = sorted
	}
}
