package probe

import (
	"math"
	"math/rand/v2"

	"shale/engine/gguf"
	"shale/engine/kernel"
)

// The layer that is computed. Its width is one block of the largest types.
const (
	width   = 256
	experts = 4
	routed  = 2
)

// tolerance allows for kernels that round their input to 8 bits, twice on the way. A wrong kernel errs by about 1.
const tolerance = 0.2

// layer is a layer of experts with random weights. Each matrix holds all experts, one after the other.
type layer struct {
	matrices [3]kernel.Matrix // gate, up, down
	weights  [3][][]float64
}

func newLayer(t gguf.Type, rng *rand.Rand) *layer {
	// Decoding is slow, so the three are overlapping windows of one matrix.
	all, weights := kernel.Reference(t, rng, (experts+2)*width, width)
	l, size := &layer{}, len(all.Data)/(experts+2)
	for i := range l.matrices {
		l.matrices[i] = kernel.Matrix{Type: t, Rows: experts * width, Cols: width, Data: all.Data[i*size:][:experts*size]}
		l.weights[i] = weights[i*width:][:experts*width]
	}
	return l
}

// pass is some tokens with their routes.
type pass struct {
	input []float32 // width for each token
	ids   []int32   // routed for each token
}

// newPass scales its input so that the gates open by about 1, which also keeps all sums within half precision.
func (l *layer) newPass(rng *rand.Rand, tokens int) pass {
	size := math.Sqrt(squares(l.weights[0][0]))
	var p pass
	for range tokens {
		for range width {
			p.input = append(p.input, float32(rng.NormFloat64()/size))
		}
		for _, id := range rng.Perm(experts)[:routed] {
			p.ids = append(p.ids, int32(id))
		}
	}
	return p
}

// worstError compares the output of each route with down * (silu(gate*x) * (up*x)) in float64. It is infinite if an
// output is not finite.
func (l *layer) worstError(p pass, output []float32) (worst float64) {
	for route, id := range p.ids {
		x := make([]float64, width)
		for i := range x {
			x[i] = float64(p.input[route/routed*width+i])
		}
		gate, hidden := l.product(0, id, x), l.product(1, id, x)
		for i, g := range gate {
			hidden[i] *= g / (1 + math.Exp(-g))
		}
		var off, size float64
		// Rounding goes by the size of a sum's terms, however much of them cancels.
		terms := squares(l.weights[2][id*width]) * squares(hidden)
		for i, want := range l.product(2, id, hidden) {
			miss := float64(output[route*width+i]) - want
			off, size = off+miss*miss, size+want*want
		}
		if math.IsNaN(off) {
			return math.Inf(1)
		}
		worst = max(worst, math.Sqrt(off/max(size, terms)))
	}
	return worst
}

func squares(values []float64) (sum float64) {
	for _, v := range values {
		sum += v * v
	}
	return sum
}

func (l *layer) product(matrix int, expert int32, x []float64) []float64 {
	y := make([]float64, width)
	for row, weights := range l.weights[matrix][expert*width:][:width] {
		for i, w := range weights {
			y[row] += w * x[i]
		}
	}
	return y
}

// onTeam computes a pass with Shale's own CPU kernels.
func (l *layer) onTeam(p pass) []float32 {
	team := kernel.NewTeam(2)
	defer team.Close()
	output := make([]float32, len(p.ids)*width)
	var jobs []kernel.Job
	for route, id := range p.ids {
		of := func(matrix int) kernel.Matrix {
			m := l.matrices[matrix]
			size := len(m.Data) / experts
			m.Rows, m.Data = width, m.Data[int(id)*size:][:size]
			return m
		}
		jobs = append(jobs, kernel.Job{
			Gate: of(0), Up: of(1), Down: of(2),
			In: [][]float32{p.input[route/routed*width:][:width]}, Out: [][]float32{output[route*width:][:width]},
		})
	}
	team.Start(jobs)
	team.Wait()
	return output
}
