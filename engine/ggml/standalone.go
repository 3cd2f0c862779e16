package ggml

import (
	"slices"
	"unsafe"
)

// WholeGraph returns a graph that is no part of one of llama.cpp's, and that any backend may compute and fuse. id is
// as Graph.ID.
func (h *Heap) WholeGraph(id uint64, nodes ...*Tensor) *Graph {
	all := slices.Clone(nodes)
	uses := map[*Tensor]int32{}
	for _, node := range nodes {
		for _, src := range node.Src {
			if uses[src]++; src != nil && !slices.Contains(all, src) {
				all = append(all, src)
			}
		}
	}
	// struct ggml_hash_set probes linearly, so a full table finds its keys in any order.
	counts, keys := unsafe.Slice((*int32)(h.take(4*len(all))), len(all)), unsafe.Slice((**Tensor)(h.take(8*len(all))), len(all))
	used := unsafe.Slice((*byte)(h.take(len(all))), len(all))
	for i, t := range all {
		counts[i], keys[i], used[i] = uses[t], t, 0xff
	}
	g := h.Graph(len(nodes))
	g.Set(nil, id, nodes...)
	g.uses = [4]uintptr{uintptr(unsafe.Pointer(&counts[0])), uintptr(len(all)), address(used), uintptr(unsafe.Pointer(&keys[0]))}
	return g
}

// HasKernels reports whether the device can compute all the nodes. A backend aborts on one that it cannot.
func (d Device) HasKernels(nodes ...*Tensor) bool {
	base, err := openNamed(d.lib.dir, "ggml-base")
	// bool ggml_backend_dev_supports_op(ggml_backend_dev_t, const struct ggml_tensor *)
	supports := base.find("ggml_backend_dev_supports_op")
	return err == nil && !slices.ContainsFunc(nodes, func(t *Tensor) bool { return byte(supports.call(d.ptr, t.handle())) == 0 })
}
