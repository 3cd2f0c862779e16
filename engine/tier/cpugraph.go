package tier

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/llama"
	"shale/engine/tier/graph"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// graphWorker runs ggml's CPU backend, on a graph that treats each route as a token with one expert. It repeats the
// operations of the model's own graph, so it serves every type and every activation.
type graphWorker struct {
	ops     ggml.Ops
	heap    *ggml.Heap
	staging *transfer.Staging
	threads *llama.Threads
	stream  ggml.Stream
	graph   *ggml.Graph

	// Each start fills these anew.
	scratch     ggml.Buffer
	usedBytes   int64
	tensors     []*ggml.Tensor
	usedTensors int
	nodes       []*ggml.Tensor
}

// mostGraphNodes are a product, a scale and a bias for gate and for up, the activation, and down.
const mostGraphNodes = 3*graph.FirstStep + graph.MostSteps + 1

func newGraphWorker(t *Tier, threads int, spin bool) (*graphWorker, error) {
	w := &graphWorker{ops: t.lib.Ops, heap: t.heap, staging: t.staging, graph: t.heap.Graph(mostGraphNodes)}
	var bytes int64
	for _, l := range t.layers {
		if l.expert != nil {
			bytes = max(bytes, graphScratchBytes(l, int64(t.staging.CardRow)))
		}
	}
	var err error
	if w.scratch, err = t.lib.AllocateHost(bytes); err != nil {
		return nil, err
	}
	if w.threads, err = t.lib.NewThreads(threads, spin); err == nil {
		w.stream, err = w.threads.NewStream()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// graphScratchBytes is what start takes for that many routes: ids, input, each projection and its scales, each step.
func graphScratchBytes(l *layer, routes int64) int64 {
	projections, steps := int64(len(l.expert.Projections)), int64(len(l.expert.Activation))
	hidden := l.expert.Projections[0].Rows
	return (1+projections)*aligned(4*routes) + aligned(4*routes*int64(l.width)) + (projections+steps)*aligned(4*routes*hidden)
}

func aligned(bytes int64) int64 {
	const cacheLine = 64
	return (bytes + cacheLine - 1) / cacheLine * cacheLine
}

func (w *graphWorker) start(l *layer, misses []policy.Miss, x []float32) {
	w.usedBytes = 0
	w.usedTensors = 0
	w.nodes = w.nodes[:0]
	ids, in := w.inputs(l, misses, x)
	routes := ids.Shape[1]

	var values [graph.FirstStep + graph.MostSteps]*ggml.Tensor
	for i := range l.expert.Projections {
		values[i] = w.project(&l.expert.Projections[i], in, ids)
	}
	var hidden *ggml.Tensor
	for i, step := range l.expert.Activation {
		hidden = w.add(w.take(gguf.F32, values[0].Shape[0], 1, routes), step.Op)
		hidden.Params = step.Params
		for j, operand := range step.Operands {
			hidden.Src[j] = values[operand]
		}
		values[graph.FirstStep+i] = hidden
	}
	out := w.staging.PlaceCPURows(w.tensor().Define(gguf.F32, int64(l.width), 1, routes))
	w.add(out, w.ops.MulMatID, l.expert.Down.Weights, hidden, ids)
	w.graph.Set(nil, 0, w.nodes...)
}

// inputs returns each route's expert, and its token's row of x.
func (w *graphWorker) inputs(l *layer, misses []policy.Miss, x []float32) (ids, in *ggml.Tensor) {
	var routes int64
	for _, m := range misses {
		routes += int64(len(m.Routes))
	}
	ids = w.take(gguf.I32, 1, routes, 1)
	in = w.take(gguf.F32, int64(l.width), 1, routes)
	experts, rows := ggml.View[int32](ids.Host()), ggml.View[float32](in.Host())
	next := 0
	for _, m := range misses {
		for _, route := range m.Routes {
			experts[next] = m.Expert
			copy(rows[next*l.width:], x[route/l.used*l.width:][:l.width])
			next++
		}
	}
	return ids, in
}

// project adds a projection's nodes. Scale and bias work in place.
func (w *graphWorker) project(p *graph.Projection, in, ids *ggml.Tensor) *ggml.Tensor {
	routes, whole := ids.Shape[1], p.Weights
	weights := w.tensor().Define(whole.Type, whole.Shape[0], p.Rows, whole.Shape[2]).Alias(whole, p.FirstRow*whole.Stride[1])
	weights.Stride = whole.Stride
	y := w.add(w.take(gguf.F32, p.Rows, 1, routes), w.ops.MulMatID, weights, in, ids)
	inPlace := func() *ggml.Tensor { return w.tensor().Define(gguf.F32, p.Rows, 1, routes).Alias(y, 0) }
	if p.Scale != nil {
		scales := w.take(gguf.F32, 1, 1, routes)
		for i, expert := range ggml.View[int32](ids.Host()) {
			ggml.View[float32](scales.Host())[i] = ggml.View[float32](p.Scale.Host())[expert]
		}
		y = w.add(inPlace(), w.ops.Mul, y, scales)
	}
	if p.Bias != nil {
		bias := w.tensor().Define(gguf.F32, p.Rows, p.Bias.Shape[1], 1).Alias(p.Bias, 4*p.FirstRow)
		bias.Stride = p.Bias.Stride
		y = w.add(inPlace(), w.ops.AddID, y, bias, ids)
	}
	return y
}

// add makes a tensor the graph's next node.
func (w *graphWorker) add(t *ggml.Tensor, op ggml.Op, src ...*ggml.Tensor) *ggml.Tensor {
	w.nodes = append(w.nodes, t.Compute(op, src...))
	return t
}

// take returns a tensor with memory of its own.
func (w *graphWorker) take(typ gguf.Type, cols, rows, depth int64) *ggml.Tensor {
	t := w.tensor().Define(typ, cols, rows, depth).Place(w.scratch, w.usedBytes)
	w.usedBytes += aligned(t.Bytes())
	return t
}

func (w *graphWorker) tensor() *ggml.Tensor {
	if w.usedTensors == len(w.tensors) {
		w.tensors = append(w.tensors, w.heap.Tensor())
	}
	w.usedTensors++
	return w.tensors[w.usedTensors-1]
}

func (w *graphWorker) wait() error { return w.stream.Compute(w.graph) }

func (w *graphWorker) close() {
	w.stream.Close()
	if w.threads != nil {
		w.threads.Close()
	}
	w.scratch.Close()
}
