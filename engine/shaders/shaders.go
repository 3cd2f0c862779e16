// Package shaders has a Vulkan driver compile a model's matrix products before they are needed.
//
// ggml compiles a shader when a pass first uses it, one at a time, and has one for each type of weights and each size
// of pass. A first prompt would wait half a minute for them, and each new size of pass some seconds. The driver keeps
// what it has compiled on the disk, so later loads take little time here.
package shaders

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/internal/units"
)

const (
	// mostRows cuts the output matrix short. The same shaders serve it.
	mostRows = 16384
	// threadBytes is about what a stream takes of the card for its scratch memory.
	threadBytes = 128 * units.MiB
	mostThreads = 12
)

// PassSizes are the numbers of tokens to compile for: up to 8 each has shaders of its own, and the others stand for
// ggml's sizes of tile.
func PassSizes() []int64 { return []int64{1, 2, 3, 4, 5, 6, 7, 8, 16, 48, 128, 512, 2048} }

// Needed reports whether a device is worth compiling for. Software Vulkan would take hours over the products themselves.
func Needed(d ggml.Device) bool {
	return d.Backend == ggml.Vulkan && !strings.Contains(d.Description, "llvmpipe")
}

// product is a kind of matrix product in a pass of some size.
type product struct {
	weights                gguf.Type
	columns, rows, experts int64 // experts is 0 for a dense matrix
	used, tokens           int64
	ownInputs              bool // each of a token's experts has an input of its own
}

// products lists the model's, the shortest passes first.
func products(m *gguf.Model, sizes []int64) []product {
	used, _ := m.Int(m.Architecture() + ".expert_used_count")
	var kinds []product
	for _, t := range m.Tensors {
		lookup := strings.Contains(t.Name, "token_embd") || strings.Contains(t.Name, "conv") || strings.Contains(t.Name, "norm")
		if lookup || len(t.Shape) < 2 || !strings.HasSuffix(t.Name, ".weight") {
			continue
		}
		kind := product{weights: t.Type, columns: t.Shape[0], rows: min(t.Shape[1], mostRows), used: 1}
		if strings.Contains(t.Name, "_exps") && len(t.Shape) == 3 && used > 0 && used <= t.Shape[2] {
			kind.experts = t.Shape[2]
			kind.used = used
			kind.ownInputs = strings.Contains(t.Name, "ffn_down")
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	var all []product
	for _, tokens := range sizes {
		for _, kind := range kinds {
			kind.tokens = tokens
			all = append(all, kind)
		}
	}
	return all
}

// scratch is the memory that all products share. What it holds, but for the ids, is of no consequence.
type scratch struct {
	weights, inputs, results, ids ggml.Buffer
}

// node describes a product, in the given memory unless that is nil.
func (p product) node(heap *ggml.Heap, ops ggml.Ops, s *scratch) *ggml.Tensor {
	weights := heap.Tensor().Define(p.weights, p.columns, p.rows, max(p.experts, 1))
	inputs := heap.Tensor().Define(gguf.F32, p.columns, p.tokens, 1)
	node := heap.Tensor().Define(gguf.F32, p.rows, p.tokens, 1).Compute(ops.MulMat, weights, inputs)
	ids := heap.Tensor().Define(gguf.I32, p.used, p.tokens, 1)
	if p.experts > 0 {
		inputs.Define(gguf.F32, p.columns, 1, p.tokens)
		if p.ownInputs {
			inputs.Define(gguf.F32, p.columns, p.used, p.tokens)
		}
		node.Define(gguf.F32, p.rows, p.used, p.tokens).Compute(ops.MulMatID, weights, inputs, ids)
	}
	if s != nil {
		weights.Place(s.weights, 0)
		inputs.Place(s.inputs, 0)
		ids.Place(s.ids, 0)
		node.Place(s.results, 0)
	}
	return node
}

// Compile runs each of a model's products once in each size of pass, on several threads, and returns how many it ran.
// It needs about a layer's experts of VRAM, and does nothing on a card that lacks the room.
func Compile(ctx context.Context, lib *ggml.Library, device ggml.Device, m *gguf.Model, sizes []int64, threads int) (int, error) {
	heap := lib.NewHeap()
	defer heap.Close()
	all := slices.DeleteFunc(products(m, sizes), func(p product) bool { return !device.HasKernels(p.node(heap, lib.Ops, nil)) })
	threads = min(threads, mostThreads)
	s, ok := allocate(lib, device, heap, all, int64(threads)*threadBytes)
	defer s.close()
	if !ok {
		return 0, nil
	}
	graphs := make([]*ggml.Graph, len(all))
	for i, p := range all {
		graphs[i] = heap.WholeGraph(0, p.node(heap, lib.Ops, s))
	}

	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range threads {
		stream, err := device.NewStream()
		group.Go(func() error {
			defer stream.Close()
			for i := taken.Add(1) - 1; err == nil && i < int64(len(graphs)) && ctx.Err() == nil; i = taken.Add(1) - 1 {
				err = stream.Compute(graphs[i])
				stream.Synchronize()
			}
			if err != nil {
				return err
			}
			return ctx.Err()
		})
	}
	return len(graphs), group.Wait()
}

// allocate sizes the scratch memory for the largest products, if the card has spareBytes beside that.
func allocate(lib *ggml.Library, device ggml.Device, heap *ggml.Heap, all []product, spareBytes int64) (*scratch, bool) {
	var weightBytes, inputBytes, resultBytes int64
	var routed product
	for _, p := range all {
		node := p.node(heap, lib.Ops, nil)
		weightBytes = max(weightBytes, node.Src[0].Bytes())
		inputBytes = max(inputBytes, node.Src[1].Bytes())
		resultBytes = max(resultBytes, node.Bytes())
		routed.used = max(routed.used, p.used)
		routed.tokens = max(routed.tokens, p.tokens)
	}
	s := &scratch{}
	if free, _ := device.Memory(); len(all) == 0 || free < weightBytes+inputBytes+resultBytes+spareBytes {
		return s, false
	}
	ids := make([]byte, 4*routed.used*routed.tokens)
	for i := range len(ids) / 4 {
		ggml.View[int32](ids)[i] = int32(int64(i) % routed.used)
	}
	for buffer, bytes := range map[*ggml.Buffer]int64{&s.weights: weightBytes, &s.inputs: inputBytes, &s.results: resultBytes, &s.ids: int64(len(ids))} {
		var err error
		if *buffer, err = device.Allocate(bytes); err != nil {
			return s, false
		}
	}
	lib.Write(heap.Tensor().Define(gguf.I8, int64(len(ids)), 1, 1).Place(s.ids, 0), 0, ids)
	return s, true
}

func (s *scratch) close() {
	s.weights.Close()
	s.inputs.Close()
	s.results.Close()
	s.ids.Close()
}
