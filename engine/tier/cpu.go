package tier

import (
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/kernel"
	"shale/engine/llama"
)

// worker computes missed experts on the CPU. It writes each route's result to the board's next CPU row.
type worker interface {
	// start may return before the work has begun. x holds a row for each token.
	start(l *layer, misses []miss, x []float32)
	wait() error
	close()
}

// newWorker uses our kernels if they cover the whole model. Two teams of spinning threads would starve each other.
func newWorker(t *Tier, threads int) (worker, error) {
	covered := !slices.ContainsFunc(t.layers, func(l *layer) bool {
		return l.glu[0] != t.lib.Ops.SwiGLU || l.glu[1] != 0 ||
			slices.ContainsFunc(l.planes, func(p plane) bool { return !kernel.Supports(p.weights.Type) })
	})
	if covered {
		return &kernelWorker{board: t.board, team: kernel.NewTeam(threads)}, nil
	}
	w, err := newGraphWorker(t, threads)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// kernelWorker runs the kernel package's team, which works while the caller launches the hits.
type kernelWorker struct {
	board   *board
	team    *kernel.Team
	jobs    []kernel.Job
	in, out [][]float32
}

func (w *kernelWorker) start(l *layer, misses []miss, x []float32) {
	w.jobs, w.in, w.out = w.jobs[:0], w.in[:0], w.out[:0]
	for _, m := range misses {
		first := len(w.in)
		for _, route := range m.routes {
			w.in, w.out = append(w.in, x[route/l.used*l.width:][:l.width]), append(w.out, w.board.cpuRow(len(w.out)))
		}
		w.jobs = append(w.jobs, kernel.Job{
			Gate: l.matrix(l.gate, m.expert), Up: l.matrix(l.up, m.expert), Down: l.matrix(l.down, m.expert),
			In: w.in[first:], Out: w.out[first:],
		})
	}
	w.team.Start(w.jobs)
}

func (l *layer) matrix(m matrix, expert int32) kernel.Matrix {
	rowBytes := m.weights.Stride[1]
	data := l.planes[l.planeOf(m.weights)].from(expert)[m.firstRow*rowBytes:][:m.rows*rowBytes]
	return kernel.Matrix{Type: m.weights.Type, Rows: int(m.rows), Cols: int(m.weights.Shape[0]), Data: data}
}

func (w *kernelWorker) wait() error { w.team.Wait(); return nil }
func (w *kernelWorker) close()      { w.team.Close() }

// graphWorker runs ggml's CPU backend, on a graph that treats each route as a token with one expert.
type graphWorker struct {
	ops     ggml.Ops
	board   *board
	threads *llama.Threads
	stream  ggml.Stream
	scratch ggml.Buffer
	area    int64 // scratch is five areas of this size
	graph   *ggml.Graph
	tensors [8]*ggml.Tensor
}

func newGraphWorker(t *Tier, threads int) (*graphWorker, error) {
	w := &graphWorker{ops: t.lib.Ops, board: t.board, graph: t.heap.Graph(4)}
	for i := range w.tensors {
		w.tensors[i] = t.heap.Tensor()
	}
	for _, l := range t.layers {
		w.area = max(w.area, 4*t.board.routes*max(int64(l.width), l.gate.rows))
	}
	var err error
	if w.scratch, err = t.lib.AllocateHost(5 * w.area); err != nil {
		return nil, err
	}
	if w.threads, err = t.lib.NewThreads(threads, true); err == nil {
		w.stream, err = w.threads.NewStream()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *graphWorker) start(l *layer, misses []miss, x []float32) {
	experts, inputs := ggml.View[int32](w.scratch.Bytes()), ggml.View[float32](w.scratch.Bytes()[w.area:])
	var n int64
	for _, m := range misses {
		for _, route := range m.routes {
			experts[n] = m.expert
			copy(inputs[int(n)*l.width:], x[route/l.used*l.width:][:l.width])
			n++
		}
	}
	rows := func(i int, cols int64) *ggml.Tensor { return w.tensors[i].Define(gguf.F32, cols, 1, n) }
	ids := w.tensors[0].Define(gguf.I32, 1, n, 1).Place(w.scratch, 0)
	in := rows(1, int64(l.width)).Place(w.scratch, w.area)
	gate := rows(2, l.gate.rows).Place(w.scratch, 2*w.area).Compute(w.ops.MulMatID, l.gate.view(w.tensors[6]), in, ids)
	up := rows(3, l.up.rows).Place(w.scratch, 3*w.area).Compute(w.ops.MulMatID, l.up.view(w.tensors[7]), in, ids)
	glu := rows(4, l.gate.rows).Place(w.scratch, 4*w.area).Compute(w.ops.GLU, gate, up)
	glu.Params = l.glu
	down := rows(5, int64(l.width)).Place(w.board.host, w.board.cpuRows).Compute(w.ops.MulMatID, l.down.weights, glu, ids)
	w.graph.Set(nil, 0, gate, up, glu, down)
}

// view makes t the matrix's rows of every expert.
func (m matrix) view(t *ggml.Tensor) *ggml.Tensor {
	w := m.weights
	t.Define(w.Type, w.Shape[0], m.rows, w.Shape[2]).Alias(w, m.firstRow*w.Stride[1])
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
