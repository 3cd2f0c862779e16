package ggml

import "unsafe"

// Graph mirrors struct ggml_cgraph: operations in the order of their execution.
type Graph struct {
	capacity, length int32
	_                int32 // n_leafs
	nodes            **Tensor
	_                [3]uintptr // grads, grad_accs, leafs
	uses             [4]uintptr // use_counts and visited_hash_set, which decide what a backend may fuse
	_                int32      // order
	// ID, unless 0, promises a backend that a graph with the same first node and ID has not changed.
	ID uint64
}

// Nodes are the graph's operations.
func (g *Graph) Nodes() []*Tensor { return unsafe.Slice(g.nodes, g.length) }

// Capacity is the number of nodes that a Heap's graph can hold.
func (g *Graph) Capacity() int { return int(g.capacity) }

// Reset empties a Heap's graph. Backends may fuse nodes taken from parent as they would in parent. A graph that has
// no parent may only go to the CPU.
func (g *Graph) Reset(parent *Graph, id uint64) {
	g.length, g.ID, g.uses = 0, id, [4]uintptr{}
	if parent != nil {
		g.uses = parent.uses
	}
}

// Add appends nodes to a Heap's graph. It panics past the capacity.
func (g *Graph) Add(nodes ...*Tensor) {
	end := int(g.length) + len(nodes)
	copy(unsafe.Slice(g.nodes, g.capacity)[g.length:end], nodes)
	g.length = int32(end)
}

// Heap holds tensors and graphs in native memory, because backends keep their addresses.
type Heap struct {
	lib    *Library
	blocks []Buffer
	free   []byte
}

// NewHeap returns an empty heap.
func (l *Library) NewHeap() *Heap { return &Heap{lib: l} }

func (h *Heap) take(bytes int) unsafe.Pointer {
	bytes = (bytes + 63) &^ 63
	if len(h.free) < bytes {
		block, err := h.lib.AllocateHost(int64(max(bytes, 256<<10)))
		if err != nil {
			panic(err) // as Go does when a small allocation fails
		}
		h.blocks, h.free = append(h.blocks, block), block.Bytes()
	}
	p := unsafe.Pointer(&h.free[0])
	h.free = h.free[bytes:]
	return p
}

// Tensor returns a zero tensor. As a node, it does nothing.
func (h *Heap) Tensor() *Tensor { return (*Tensor)(h.take(int(unsafe.Sizeof(Tensor{})))) }

// Graph returns an empty graph.
func (h *Heap) Graph(capacity int) *Graph {
	g := (*Graph)(h.take(int(unsafe.Sizeof(Graph{}))))
	g.capacity, g.nodes = int32(capacity), (**Tensor)(h.take(8*max(capacity, 1)))
	return g
}

// Close frees every tensor and graph of the heap.
func (h *Heap) Close() {
	for i := range h.blocks {
		h.blocks[i].Close()
	}
	h.blocks, h.free = nil, nil
}
