package tier

import (
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/kernel"
	"shale/engine/llama"
	"shale/engine/tier/graph"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// worker computes missed experts. It writes each route's result to the next CPU row of the staging memory.
type worker interface {
	// start may return before the work has begun. x holds a row for each token.
	start(l *layer, misses []policy.Miss, x []float32)
	wait() error
	close()
}

// cpu is a worker that hands each layer to the best one for it: our kernels if they have its types, else ggml.
type cpu struct {
	workers []worker
	byLayer []worker
	last    worker
	team    *kernel.Team // nil if no layer has kernels
}

func newCPU(t *Tier, threads int) (*cpu, error) {
	c := &cpu{byLayer: make([]worker, len(t.layers))}
	var kernels, graphs worker
	if slices.ContainsFunc(t.layers, t.hasKernels) {
		c.team = kernel.NewTeam(threads)
		kernels = &kernelWorker{staging: t.staging, team: c.team}
		c.workers = append(c.workers, kernels)
	}
	for i, l := range t.layers {
		if t.hasKernels(l) || l.expert == nil {
			c.byLayer[i] = kernels
			continue
		}
		if graphs == nil {
			// Beside our team, ggml's threads sleep between graphs: two teams that spin would starve each other.
			w, err := newGraphWorker(t, threads, kernels == nil)
			if err != nil {
				c.close()
				return nil, err
			}
			graphs = w
			c.workers = append(c.workers, graphs)
		}
		c.byLayer[i] = graphs
	}
	return c, nil
}

// borrowCPU returns a cpu on the team of another tier's, which is never at work at the same time; a second team would
// starve it. It returns nil if that team cannot compute every layer.
func borrowCPU(t *Tier, owner *cpu) *cpu {
	if owner == nil || owner.team == nil || len(t.layersWhere(t.hasKernels)) < len(t.layers) {
		return nil
	}
	kernels := &kernelWorker{staging: t.staging, team: owner.team}
	return &cpu{byLayer: slices.Repeat([]worker{kernels}, len(t.layers))}
}

func (t *Tier) hasKernels(l *layer) bool {
	if l.expert == nil || l.expert.GLU[0] != t.lib.Ops.SwiGLU || l.expert.GLU[1] != 0 {
		return false
	}
	return !slices.ContainsFunc(l.planes, func(p plane) bool { return !kernel.Supports(p.weights.Type) })
}

func (c *cpu) start(l *layer, misses []policy.Miss, x []float32) {
	c.last = c.byLayer[l.index]
	c.last.start(l, misses, x)
}

func (c *cpu) wait() error { return c.last.wait() }

func (c *cpu) close() {
	for _, w := range c.workers {
		w.close()
	}
}

// kernelWorker runs the kernel package's team, which works while the caller launches the hits.
type kernelWorker struct {
	staging *transfer.Staging
	team    *kernel.Team
	jobs    []kernel.Job
	in, out [][]float32
}

func (w *kernelWorker) start(l *layer, misses []policy.Miss, x []float32) {
	w.jobs = w.jobs[:0]
	w.in = w.in[:0]
	w.out = w.out[:0]
	e := l.expert
	for _, m := range misses {
		first := len(w.in)
		for _, route := range m.Routes {
			w.in = append(w.in, x[route/l.used*l.width:][:l.width])
			w.out = append(w.out, w.staging.CPURow(len(w.out)))
		}
		w.jobs = append(w.jobs, kernel.Job{
			Gate: l.matrix(e.Gate, m.Expert), Up: l.matrix(e.Up, m.Expert), Down: l.matrix(e.Down, m.Expert),
			In: w.in[first:], Out: w.out[first:],
		})
	}
	w.team.Start(w.jobs)
}

func (l *layer) matrix(m graph.Matrix, expert int32) kernel.Matrix {
	rowBytes := m.Weights.Stride[1]
	data := l.planes[l.planeOf(m.Weights)].from(expert)[m.FirstRow*rowBytes:][:m.Rows*rowBytes]
	return kernel.Matrix{Type: m.Weights.Type, Rows: int(m.Rows), Cols: int(m.Weights.Shape[0]), Data: data}
}

func (w *kernelWorker) wait() error {
	w.team.Wait()
	return nil
}

func (w *kernelWorker) close() { w.team.Close() }

// graphWorker runs ggml's CPU backend, on a graph that treats each route as a token with one expert.
type graphWorker struct {
	ops     ggml.Ops
	staging *transfer.Staging
	threads *llama.Threads
	stream  ggml.Stream
	scratch ggml.Buffer
	area    int64 // scratch is five areas of this size
	graph   *ggml.Graph
	tensors [8]*ggml.Tensor
}

func newGraphWorker(t *Tier, threads int, spin bool) (*graphWorker, error) {
	w := &graphWorker{ops: t.lib.Ops, staging: t.staging, graph: t.heap.Graph(4)}
	for i := range w.tensors {
		w.tensors[i] = t.heap.Tensor()
	}
	for _, l := range t.layers {
		if l.expert != nil {
			w.area = max(w.area, 4*int64(t.staging.CardRow)*max(int64(l.width), l.expert.Gate.Rows))
		}
	}
	var err error
	if w.scratch, err = t.lib.AllocateHost(5 * w.area); err != nil {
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

func (w *graphWorker) start(l *layer, misses []policy.Miss, x []float32) {
	experts, inputs := ggml.View[int32](w.scratch.Bytes()), ggml.View[float32](w.scratch.Bytes()[w.area:])
	var n int64
	for _, m := range misses {
		for _, route := range m.Routes {
			experts[n] = m.Expert
			copy(inputs[int(n)*l.width:], x[route/l.used*l.width:][:l.width])
			n++
		}
	}
	rows := func(i int, cols int64) *ggml.Tensor { return w.tensors[i].Define(gguf.F32, cols, 1, n) }
	ids := w.tensors[0].Define(gguf.I32, 1, n, 1).Place(w.scratch, 0)
	in := rows(1, int64(l.width)).Place(w.scratch, w.area)
	e := l.expert
	gate := rows(2, e.Gate.Rows).Place(w.scratch, 2*w.area).Compute(w.ops.MulMatID, view(e.Gate, w.tensors[6]), in, ids)
	up := rows(3, e.Up.Rows).Place(w.scratch, 3*w.area).Compute(w.ops.MulMatID, view(e.Up, w.tensors[7]), in, ids)
	glu := rows(4, e.Gate.Rows).Place(w.scratch, 4*w.area).Compute(w.ops.GLU, gate, up)
	glu.Params = e.GLU
	down := w.staging.PlaceCPURows(rows(5, int64(l.width))).Compute(w.ops.MulMatID, e.Down.Weights, glu, ids)
	w.graph.Set(nil, 0, gate, up, glu, down)
}

// view makes t the matrix's rows of every expert.
func view(m graph.Matrix, t *ggml.Tensor) *ggml.Tensor {
	w := m.Weights
	t.Define(w.Type, w.Shape[0], m.Rows, w.Shape[2]).Alias(w, m.FirstRow*w.Stride[1])
	t.Stride = w.Stride
	return t
}

func (w *graphWorker) wait() error { return w.stream.Compute(w.graph) }

func (w *graphWorker) close() {
	w.stream.Close()
	if w.threads != nil {
		w.threads.Close()
	}
	w.scratch.Close()
}
