package probe

import (
	"errors"
	"math"
	"math/rand/v2"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/kernel"
	"shale/internal/fault"
)

const (
	promptTokens = 40 // past the size up to which backends use their kernels for replies
	replays      = 8  // CUDA captures a graph at its second or third run
)

var errNoKernel = errors.New("no kernel")

// checkKernels computes a layer of experts for a reply's token, a pass of drafts and a prompt, which take different kernels.
func (p prober) checkKernels(r *Result) error {
	types, sizes := kernel.ReferenceTypes(), []int{1, 4, promptTokens}
	if !p.Full {
		types, sizes = []gguf.Type{gguf.Q8_0}, []int{1, promptTokens}
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for _, t := range types {
		l := newLayer(t, rng)
		var err error
		for i := 0; i < len(sizes) && err == nil; i++ {
			err = p.compute(r, l, rng, sizes[i], 1)
		}
		if errors.Is(err, errNoKernel) {
			r.Lacking = append(r.Lacking, t.String())
			continue
		}
		if err == nil && p.device.Kind == ggml.CPU && kernel.Supports(t) {
			pass := l.newPass(rng, 4)
			r.Vector, err = append(r.Vector, t.String()), r.compare(l, pass, l.onTeam(pass))
		}
		if err != nil {
			return err
		}
		r.Types = append(r.Types, t.String())
	}
	if len(r.Types) == 0 {
		return fault.New(fault.Unsupported, "It has no kernels for experts.")
	}
	return nil
}

// checkReplay runs one graph again and again on other tokens and routes, as a reply does.
func (p prober) checkReplay(r *Result) error {
	rng := rand.New(rand.NewPCG(3, 4))
	err := p.compute(r, newLayer(gguf.Q8_0, rng), rng, 1, replays)
	if errors.Is(err, errNoKernel) {
		return fault.New(fault.Unsupported, "It has no kernels for experts.")
	}
	return err
}

// compare counts a run, and fails if its output is wrong.
func (r *Result) compare(l *layer, p pass, output []float32) error {
	off, t, tokens := l.worstError(p, output), l.matrices[0].Type, len(p.ids)/routed
	switch r.Runs++; {
	case math.IsInf(off, 0):
		return fault.New(fault.Runtime, "It computes NaN or infinity for %v experts in a pass of size %d.", t, tokens)
	case off > tolerance:
		return fault.New(fault.Runtime, "It computes %v experts wrong by %.0f%% in a pass of size %d.", t, 100*off, tokens)
	}
	r.WorstError = max(r.WorstError, off)
	return nil
}

// graph is a layer's operations, for passes of one size.
type graph struct {
	weights            [3]*ggml.Tensor
	input, ids, output *ggml.Tensor
	nodes              []*ggml.Tensor
}

func newGraph(heap *ggml.Heap, ops ggml.Ops, t gguf.Type, tokens int64) graph {
	var g graph
	for i := range g.weights {
		g.weights[i] = heap.Tensor().Define(t, width, width, experts)
	}
	g.input, g.ids = heap.Tensor().Define(gguf.F32, width, 1, tokens), heap.Tensor().Define(gguf.I32, routed, tokens, 1)
	node := func(op ggml.Op, src ...*ggml.Tensor) *ggml.Tensor {
		g.nodes = append(g.nodes, heap.Tensor().Define(gguf.F32, width, routed, tokens).Compute(op, src...))
		return g.nodes[len(g.nodes)-1]
	}
	hidden := node(ops.GLU, node(ops.MulMatID, g.weights[0], g.input, g.ids), node(ops.MulMatID, g.weights[1], g.input, g.ids))
	hidden.Params[0] = ops.SwiGLU
	g.output = node(ops.MulMatID, g.weights[2], hidden, g.ids)
	return g
}

// slotBytes holds any tensor of a graph, with zeros behind it for the kernels that read past a row's end.
const slotBytes = 1 << 20

// compute runs a layer on the device for some rounds, each with a new pass, and compares every output.
func (p prober) compute(r *Result, l *layer, rng *rand.Rand, tokens, rounds int) error {
	heap := p.lib.NewHeap()
	defer heap.Close()
	g := newGraph(heap, p.lib.Ops, l.matrices[0].Type, int64(tokens))
	tensors := append([]*ggml.Tensor{g.weights[0], g.weights[1], g.weights[2], g.input, g.ids}, g.nodes...)
	size := int64(len(tensors)) * slotBytes
	memory, err := p.device.Allocate(size)
	if err != nil {
		return err
	}
	defer memory.Close()
	host, err := p.lib.AllocateHost(slotBytes)
	if err != nil {
		return err
	}
	defer host.Close()
	p.lib.Zero(heap.Tensor().Define(gguf.F32, size/4, 1, 1).Place(memory, 0), 0, size)
	for i, t := range tensors {
		t.Place(memory, int64(i)*slotBytes)
	}
	if !p.device.HasKernels(g.nodes...) {
		return errNoKernel
	}
	staged := host.Bytes()
	upload := func(to *ggml.Tensor, bytes int) {
		p.stream.Upload(to, 0, staged[:bytes])
		p.stream.Synchronize()
	}
	for i, w := range g.weights {
		upload(w, copy(staged, l.matrices[i].Data))
	}
	whole := heap.WholeGraph(rng.Uint64()|1, g.nodes...)
	for range rounds {
		pass := l.newPass(rng, tokens)
		upload(g.input, 4*copy(ggml.View[float32](staged), pass.input))
		upload(g.ids, 4*copy(ggml.View[int32](staged), pass.ids))
		if err := p.stream.Compute(whole); err != nil {
			return err
		}
		p.stream.Download(staged[:g.output.Bytes()], g.output)
		p.stream.Synchronize()
		if err := r.compare(l, pass, ggml.View[float32](staged)); err != nil {
			return err
		}
		p.Alive()
	}
	return nil
}
