//go:build linux && amd64

package kernel

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"shale/engine/gguf"
)

// expert computes a job with the operations of llama.cpp's graphs. Its weights are F32, so that ggml rounds nothing.
func (p *peer) expert(t *testing.T, job Job) []float32 {
	ctx, tokens := p.context(t), len(job.In)
	var pins runtime.Pinner
	defer pins.Unpin()
	floats := func(values []float32, ne0, ne1, ne2 int) *tensor {
		pins.Pin(&values[0])
		return point(p.view(ctx, gguf.F32, ne0, ne1, ne2), values)
	}
	routes := make([]int32, tokens)
	pins.Pin(&routes[0])
	ids := point(p.view(ctx, gguf.I32, 1, tokens, 1), routes)
	linear := func(m Matrix, bias []float32, x *tensor) *tensor {
		y := p.mulMatID(ctx, floats(p.dequantize(m), m.Cols, m.Rows, 1), x, ids)
		if bias == nil {
			return y
		}
		return p.addID(ctx, y, floats(bias, m.Rows, 1, 1), ids)
	}

	x := floats(slices.Concat(job.In...), job.Up.Cols, 1, tokens)
	up := linear(job.Up, job.UpBias, x)
	gate := func() *tensor { return linear(job.Gate, job.GateBias, x) }
	var hidden *tensor
	switch a := job.Activation; a.Function {
	case SwiGLU:
		hidden = p.swiglu(ctx, gate(), up)
	case GeGLU:
		hidden = p.geglu(ctx, gate(), up)
	case SwiGLUClamp:
		hidden = p.clamped(ctx, gate(), up, a.Limit)
	case SwiGLUOAI:
		hidden = p.oai(ctx, gate(), up, a.Alpha, a.Limit)
	case ReLUSquared:
		hidden = p.square(ctx, p.relu(ctx, up))
	}
	out := linear(job.Down, job.DownBias, hidden)
	p.runner(t, ctx, out, 1)()
	return unsafe.Slice((*float32)(out.data), tokens*job.Down.Rows)
}

func TestFamiliesMatchGGML(t *testing.T) {
	p, team := openPeer(t), NewTeam(2)
	defer team.Close()
	eachFamily(t, func(t *testing.T, f family, rng *rand.Rand) {
		tolerance := 1e-5
		if f.activation.Function == GeGLU {
			tolerance = 1e-3 // ggml looks GELU up in a table of half-precision numbers
		}
		job := f.job(rng, bf16Format(), 256, 192, 3)
		compute(team, job)
		diff, size := distance(slices.Concat(job.Out...), widened(p.expert(t, job)))
		if !(diff < tolerance*size) {
			t.Errorf("relative error %.2g, want under %g", diff/size, tolerance)
		}
	})
}
