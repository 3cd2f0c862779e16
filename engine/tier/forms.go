package tier

import (
	"slices"
	"time"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/graph"
)

// chooseForms times each of graph.Forms against the plain product, on the model's own matrices.
func (t *Tier) chooseForms() (forms graph.Forms, err error) {
	if t.device.Backend != ggml.CUDA {
		return forms, nil
	}
	stream, err := t.device.NewStream()
	if err != nil {
		return forms, err
	}
	defer stream.Close()
	heap := t.lib.NewHeap()
	defer heap.Close()

	pays := func(other graph.Forms, of func(*ggml.Tensor) bool, tokens int) bool {
		matrices := slices.DeleteFunc(slices.Clone(t.matrices), func(m *ggml.Tensor) bool { return !of(m) })
		if len(matrices) == 0 || err != nil {
			return false
		}
		var plain, changed time.Duration
		if plain, err = t.timeProducts(stream, heap, graph.Forms{}, matrices, tokens); err == nil {
			changed, err = t.timeProducts(stream, heap, other, matrices, tokens)
		}
		return err == nil && worthwhile*changed.Seconds() < plain.Seconds()
	}
	forms.Doubled = pays(graph.Forms{Doubled: true}, graph.Tall, 1)
	for tokens := 2; tokens <= graph.MostBatchedTokens && pays(graph.Forms{BatchedTokens: tokens}, graph.Thin, tokens); tokens *= 2 {
		forms.BatchedTokens = tokens
	}
	return forms, err
}

// timeProducts returns the least time for the products of all the matrices with that many rows of zeros.
func (t *Tier) timeProducts(stream ggml.Stream, heap *ggml.Heap, forms graph.Forms, matrices []*ggml.Tensor, tokens int) (time.Duration, error) {
	var longest int64
	for _, m := range matrices {
		longest = max(longest, m.Shape[0], m.Shape[1])
	}
	areaBytes := (4*longest*int64(tokens) + 255) / 256 * 256
	scratch, err := t.device.Allocate(2 * areaBytes)
	if err != nil {
		return 0, err
	}
	defer scratch.Close()
	x := heap.Tensor().Define(gguf.F32, longest, int64(tokens), 1).Place(scratch, 0)
	result := heap.Tensor().Define(gguf.F32, longest, int64(tokens), 1).Place(scratch, areaBytes)
	t.lib.Zero(x, 0, x.Bytes())
	var nodes []*ggml.Tensor
	for _, m := range matrices {
		nodes = append(nodes, graph.NewProduct(heap).Set(t.lib.Ops, forms, m, x, result))
	}
	g := heap.WholeGraph(0, nodes...)
	var times []time.Duration
	for range 6 { // CUDA replays a recorded graph from the third run on
		began := t.lib.Clock()
		if err := stream.Compute(g); err != nil {
			return 0, err
		}
		stream.Synchronize()
		times = append(times, t.lib.Clock()-began)
	}
	return slices.Min(times), nil
}
