package kernel

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"shale/engine/gguf"
)

// A dotFunc sets out[i][from:to] to the products of the first rows of w with the quantised activations x[i]. It takes
// at least one quad of rows, each stride bytes long. It reads whole steps, so it may run into the next row, where the
// activations are zero. The table is the format's, and scratch has scratchBytes. Meanwhile it prefetches from the
// start of ahead, moving on by pace bytes a step; prefetching never faults.
type dotFunc func(out [][]float32, from, to int, w []byte, stride int, x [][]byte, table, scratch, ahead []byte, pace int)

const (
	// quad is the number of rows that a dotFunc takes at a time.
	quad = 4
	// maxTokens is the most that a dotFunc takes at a time. A step's activations and sums then fit the first cache.
	maxTokens = 32
	// scratchBytes gives each row of a quad 128 bytes, and a vector for each token.
	scratchBytes = quad * (128 + 64*maxTokens)
)

// A method multiplies one format with one instruction set.
type method struct {
	format
	level  string
	layout layout
	// dotOne takes one token. dotMany unpacks the weights once for all its tokens, and gives each the same result.
	dotOne, dotMany dotFunc
}

// stepCols returns how many weights of a row a dotFunc reads at a time.
func (m *method) stepCols() int { return max(m.blockCols(), m.layout.groupCols()) }

// chosen holds the methods that this CPU runs correctly, fastest first.
var chosen = sync.OnceValue(func() []method { return verified(methods()) })

func find(methods []method, t gguf.Type) *method {
	for i := range methods {
		if methods[i].typ == t {
			return &methods[i]
		}
	}
	return nil
}

// verified leaves out the methods that get a small product wrong, as under a faulty emulator.
func verified(methods []method) []method {
	var good []method
	for _, m := range methods {
		if m.agrees(rand.New(rand.NewPCG(1, 2)), 2*quad+1, 2*m.stepCols()+m.blockCols()) {
			good = append(good, m)
		} else {
			slog.Warn("a CPU kernel failed its self-test and is not used", "type", m.typ, "level", m.level)
		}
	}
	return good
}

func (m *method) agrees(rng *rand.Rand, rows, cols int) bool {
	return m.agreesOn(m.random(rng, rows, cols), exactActivations(rng, cols), exactActivations(rng, cols))
}

// exactActivations returns random values that lose nothing when they are quantised.
func exactActivations(rng *rand.Rand, cols int) []float32 {
	in := make([]float32, roundUp(cols, scaleCols))
	for b := 0; b < cols; b += scaleCols {
		scale := float32(1+rng.IntN(8)) / 512
		for i := range scaleCols {
			in[b+i] = scale * float32(rng.IntN(255)-127)
		}
		in[b+rng.IntN(scaleCols)] = scale * 127
	}
	return in[:cols]
}

// agreesOn compares the method with the format's definition, for the tokens together and for each alone.
func (m *method) agreesOn(matrix Matrix, tokens ...[]float32) bool {
	together := m.products(matrix, tokens...)
	for i, in := range tokens {
		if !slices.Equal(m.products(matrix, in)[0], together[i]) {
			return false
		}
	}
	stride := m.rowBytes(matrix.Cols)
	for r := range matrix.Rows {
		row := m.decodeRow(matrix.Data[r*stride:][:stride])
		for i, in := range tokens {
			if !isProduct(together[i][r], row, in) {
				return false
			}
		}
	}
	return true
}

func (m *method) products(matrix Matrix, tokens ...[]float32) (out [][]float32) {
	var x [][]byte
	for i, in := range tokens {
		x = append(x, make([]byte, m.layout.bytes(len(in))))
		m.layout.quantize(x[i], in)
		out = append(out, make([]float32, matrix.Rows))
	}
	w := m.bind(matrix)
	new(multiplier).multiply(out, 0, &w, 0, matrix.Rows, x, nil)
	return out
}

// isProduct allows for float32's rounding only.
func isProduct(got float32, row []float64, in []float32) bool {
	var want, size float64
	for i, weight := range row {
		want += weight * float64(in[i])
		size += math.Abs(weight * float64(in[i]))
	}
	return math.Abs(float64(got)-want) <= 1e-5*size
}
