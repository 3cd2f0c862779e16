package spy

import (
	"cmp"
	"slices"
	"unsafe"

	"shale/engine/ggml"
)

// location mirrors ggml.Location.
type location struct{ buffer, data uintptr }

func part(t *ggml.Tensor, offset, size uintptr, writes bool, what string) access {
	l := (*location)(unsafe.Pointer(new(t.Location())))
	buffer := (*location)(unsafe.Pointer(new(t.Owner().Location()))).buffer
	return access{buffer, l.data + offset, l.data + offset + size, writes, what + " " + cmp.Or(t.Name(), "the tier's memory")}
}

func whole(t *ggml.Tensor, writes bool, what string) access {
	return part(t, 0, extent(t), writes, what)
}

// extent is how far a tensor's last byte lies from its first, gaps included.
func extent(t *ggml.Tensor) uintptr {
	bytes := t.Type.RowBytes(t.Type.BlockWeights()) + (t.Shape[0]/t.Type.BlockWeights()-1)*t.Stride[0]
	for i := 1; i < len(t.Shape); i++ {
		bytes += (t.Shape[i] - 1) * t.Stride[i]
	}
	return uintptr(max(bytes, 0))
}

// graphAccesses lists what a launch reads and writes. An expert product reads only the matrices that its ids name, which
// read returns, unless this very launch computes them.
func graphAccesses(ops ggml.Ops, nodes []*ggml.Tensor, read func(ids *ggml.Tensor) []byte) (accesses []access) {
	for _, n := range nodes {
		if !n.Computes() || slices.Contains([]ggml.Op{0, ops.View, ops.Reshape, ops.Permute}, n.Op) {
			continue
		}
		sources := n.Src[:]
		if ids := n.Src[2]; n.Op == ops.MulMatID && !slices.Contains(nodes, ids.Owner()) {
			accesses = append(accesses, chosenMatrices(n, read(ids))...)
			sources = sources[1:]
		}
		for _, source := range sources {
			if source != nil {
				accesses = append(accesses, whole(source, false, "a node that reads"))
			}
		}
		accesses = append(accesses, whole(n, true, "computing"))
	}
	return accesses
}

func chosenMatrices(product *ggml.Tensor, values []byte) (accesses []access) {
	matrices, ids := product.Src[0], product.Src[2]
	var chosen []int32
	for token := range ids.Shape[1] {
		chosen = append(chosen, ggml.View[int32](values[token*ids.Stride[1]:])[:ids.Shape[0]]...)
	}
	slices.Sort(chosen)
	size := uintptr(matrices.Stride[2])
	for _, id := range slices.Compact(chosen) {
		accesses = append(accesses, part(matrices, uintptr(id)*size, size, false, "the product "+product.Name()+" of"))
	}
	return accesses
}
