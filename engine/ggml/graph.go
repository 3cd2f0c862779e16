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

// Uses is how many nodes read a tensor in the whole graph of which g may be a part.
func (g *Graph) Uses(t *Tensor) int {
	size := g.uses[1]
	counts := unsafe.Slice(at[int32](g.uses[0]), size)
	used := unsafe.Slice(at[uint32](g.uses[2]), (size+31)/32)
	keys := unsafe.Slice(at[uintptr](g.uses[3]), size)
	for probe := range size { // as ggml_hash_find
		i := (t.handle()>>4 + probe) % size
		if used[i/32]&(1<<(i%32)) == 0 {
			break
		}
		if keys[i] == t.handle() {
			return int(counts[i])
		}
	}
	return 0
}

// Capacity is the number of nodes that a Heap's graph can hold.
func (g *Graph) Capacity() int { return int(g.capacity) }

// lookahead is how far past a graph's end its memory must hold nodes. CUDA's search for nodes to fuse looks there
// unchecked, which goes unnoticed in llama.cpp because its graphs are parts of longer ones.
const lookahead = 32

// Set fills a Heap's graph. It panics past the capacity. Backends may fuse nodes taken from parent as they would in
// parent; a graph without a parent may only go to the CPU.
func (g *Graph) Set(parent *Graph, id uint64, nodes ...*Tensor) {
	g.length, g.ID, g.uses = int32(len(nodes)), id, [4]uintptr{}
	if parent != nil {
		g.uses = parent.uses
	}
	all := unsafe.Slice(g.nodes, g.capacity+2*lookahead)
	copy(all[:g.capacity:g.capacity][:len(nodes)], nodes)
	copy(all[len(nodes):], all[g.capacity+lookahead:])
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

// Download returns a copy in host memory of a matrix without gaps that no queued work writes.
func (h *Heap) Download(from *Tensor) *Tensor {
	t := h.Tensor().Define(from.Type, from.Shape[0], from.Shape[1], 1)
	t.data = uintptr(h.take(int(t.Bytes())))
	t.buffer = h.blocks[len(h.blocks)-1].ptr
	// void ggml_backend_tensor_get(const struct ggml_tensor *, void * data, size_t offset, size_t size)
	h.lib.fn.read.call(from.handle(), t.data, 0, uintptr(t.Bytes()))
	return t
}

// Graph returns an empty graph.
func (h *Heap) Graph(capacity int) *Graph {
	g := (*Graph)(h.take(int(unsafe.Sizeof(Graph{}))))
	g.capacity, g.nodes = int32(capacity), (**Tensor)(h.take(8*(capacity+2*lookahead)))
	idle, all := h.Tensor(), unsafe.Slice(g.nodes, capacity+2*lookahead)
	for i := range all {
		all[i] = idle // Set never changes the last of these, and copies them behind its nodes
	}
	return g
}

// Close frees every tensor and graph of the heap.
func (h *Heap) Close() {
	for i := range h.blocks {
		h.blocks[i].Close()
	}
	h.blocks, h.free = nil, nil
}
