package tier

import (
	"slices"

	"shale/engine/ggml"
	"shale/engine/kernel"
	"shale/engine/tier/graph"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// kernelWorker runs the kernel package's team, which works while the caller launches the hits.
type kernelWorker struct {
	staging *transfer.Staging
	team    *kernel.Team
	jobs    []kernel.Job
	in, out [][]float32
}

func (l *layer) hasKernels() bool {
	return l.activation != nil && !slices.ContainsFunc(l.planes, func(p plane) bool { return !kernel.Supports(p.weights.Type) })
}

// kernelActivation returns nil unless the kernels have just this expert's arithmetic.
func kernelActivation(ops ggml.Ops, e *graph.Expert) *kernel.Activation {
	if slices.ContainsFunc(e.Projections, func(p graph.Projection) bool { return p.Scale != nil }) {
		return nil // only NVFP4 has them, for which there is no kernel either
	}
	steps := e.Activation
	if len(steps) == 2 && steps[0].Op == ops.Unary && steps[0].Params[0] == ops.ReLU && steps[1].Op == ops.Square {
		return &kernel.Activation{Function: kernel.ReLUSquared}
	}
	glu := steps[0]
	swapped := glu.Params[1] != 0
	if len(steps) != 1 || glu.Op != ops.GLU || swapped || len(e.Projections) != 2 {
		return nil
	}
	alpha, limit := glu.Float(2), glu.Float(3)
	switch function := glu.Params[0]; {
	case function == ops.SwiGLU:
		return &kernel.Activation{Function: kernel.SwiGLU}
	case function == ops.GeGLU:
		return &kernel.Activation{Function: kernel.GeGLU}
	case function == ops.SwiGLUClamp && limit > 0:
		return &kernel.Activation{Function: kernel.SwiGLUClamp, Limit: limit}
	case function == ops.SwiGLUOAI && limit > 0 && alpha > 0:
		return &kernel.Activation{Function: kernel.SwiGLUOAI, Limit: limit, Alpha: alpha}
	}
	return nil
}

func (w *kernelWorker) start(l *layer, misses []policy.Miss, x []float32) {
	w.jobs = w.jobs[:0]
	w.in = w.in[:0]
	w.out = w.out[:0]
	for _, m := range misses {
		first := len(w.in)
		for _, route := range m.Routes {
			w.in = append(w.in, x[route/l.used*l.width:][:l.width])
			w.out = append(w.out, w.staging.CPURow(len(w.out)))
		}
		job := l.job(m.Expert)
		job.In = w.in[first:]
		job.Out = w.out[first:]
		w.jobs = append(w.jobs, job)
	}
	w.team.Start(w.jobs)
}

// job is an expert without its tokens.
func (l *layer) job(expert int32) kernel.Job {
	projections := l.expert.Projections
	up := &projections[len(projections)-1]
	job := kernel.Job{Up: l.matrix(up.Matrix, expert), UpBias: bias(up, expert), Down: l.matrix(l.expert.Down, expert), Activation: *l.activation}
	if gate := &projections[0]; gate != up {
		job.Gate = l.matrix(gate.Matrix, expert)
		job.GateBias = bias(gate, expert)
	}
	return job
}

func (l *layer) matrix(m graph.Matrix, expert int32) kernel.Matrix {
	rowBytes := m.Weights.Stride[1]
	data := l.planes[l.planeOf(m.Weights)].from(expert)[m.FirstRow*rowBytes:][:m.Rows*rowBytes]
	return kernel.Matrix{Type: m.Weights.Type, Rows: int(m.Rows), Cols: int(m.Weights.Shape[0]), Data: data}
}

func bias(p *graph.Projection, expert int32) []float32 {
	if p.Bias == nil {
		return nil
	}
	return ggml.View[float32](p.Bias.Host())[int64(expert)*p.Bias.Shape[0]+p.FirstRow:][:p.Rows]
}

func (w *kernelWorker) wait() error {
	w.team.Wait()
	return nil
}

func (w *kernelWorker) close() { w.team.Close() }
