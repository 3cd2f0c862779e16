package tier

import (
	"cmp"
	"fmt"
	"slices"

	"shale/engine/ggml"
	"shale/engine/kernel"
	"shale/engine/tier/graph"
	"shale/engine/tier/policy"
)

// layer is one layer's routed experts in host memory.
type layer struct {
	index                int
	experts, used, width int                // width is that of the experts' input and output
	planes               []plane            // the weights of its chain's products, in the order of their class
	down                 *ggml.Tensor       // the weights of the last
	expert               *graph.Expert      // nil if the CPU cannot compute it
	activation           *kernel.Activation // the expert's; nil if our kernels lack it
	router               *graph.Router      // nil if it was not found
	pinned               bool               // the card can copy all planes without the CPU's help
	mapped               bool               // they lie in their file's mapping, and may have to be read from the disk
	class                int
	expertBytes          int64
	bank                 *bank             // nil while its memory is lent to the compute buffer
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

// readAhead starts reading a run of experts from the disk, if that is where they may be.
func (l *layer) readAhead(expert int32, count int) {
	for i := 0; l.mapped && i < len(l.planes); i++ {
		ggml.Prefetch(l.planes[i].from(expert)[:int64(count)*l.planes[i].expertBytes()])
	}
}

func (l *layer) planeOf(weights *ggml.Tensor) int {
	return slices.IndexFunc(l.planes, func(p plane) bool { return p.weights == weights })
}

// classify gives layers of the same types, shapes and kind of memory one class. So the copies into a pool all take the
// same way, and land in order. It puts a class's planes in the order that they have in host memory, so that an
// expert's parts can go as one copy.
func classify(layers []*layer) []policy.Layer {
	members := map[string][]*layer{}
	classOf := map[string]int{}
	for _, l := range layers {
		key := fmt.Sprint(l.pinned)
		for _, p := range l.planes {
			key += fmt.Sprint(p.weights.Type, p.weights.Shape)
		}
		if members[key] == nil {
			classOf[key] = len(classOf)
		}
		members[key] = append(members[key], l)
		l.class = classOf[key]
	}
	for _, class := range members {
		sortPlanes(class)
	}
	classes := make([]policy.Layer, len(layers))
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
