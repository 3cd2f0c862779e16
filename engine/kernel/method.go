package kernel

import (
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"

	"shale/engine/gguf"
)

// A dotFunc sets each element of out, whose length is a multiple of quad, to the product of a row of w with the
// quantised activations x. Rows are stride bytes long. It reads whole steps, so it may run into the next row, where
// the activations' scales are zero. The table is the format's. Meanwhile it prefetches from the start of ahead,
// moving on by pace bytes a step; prefetching never faults.
type dotFunc func(out []float32, w []byte, stride int, x, table, ahead []byte, pace int)

// quad is the number of rows that a dotFunc takes at a time.
const quad = 4

// A method multiplies one format with one instruction set.
type method struct {
	format
	level     string
	layout    layout
	stepBytes int
	dot       dotFunc
}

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
		if m.agrees(rand.New(rand.NewPCG(1, 2)), 2*quad+1, 2*groupCols+m.blockCols) {
			good = append(good, m)
		} else {
			slog.Warn("a CPU kernel failed its self-test and is not used", "type", m.typ, "level", m.level)
		}
	}
	return good
}

func (m *method) agrees(rng *rand.Rand, rows, cols int) bool {
	return m.agreesOn(m.random(rng, rows, cols), exactActivations(rng, cols))
}

// exactActivations returns random values that lose nothing when they are quantised.
func exactActivations(rng *rand.Rand, cols int) []float32 {
	in := make([]float32, cols)
	for b := 0; b < cols; b += scaleCols {
		scale := float32(1+rng.IntN(8)) / 512
		for i := range scaleCols {
			in[b+i] = scale * float32(rng.IntN(255)-127)
		}
		in[b+rng.IntN(scaleCols)] = scale * 127
	}
	return in
}

// agreesOn compares the method with the format's definition. It allows for float32's rounding only.
func (m *method) agreesOn(matrix Matrix, in []float32) bool {
	w, rows := m.bind(matrix), matrix.Rows
	x := make([]byte, quantizedBytes(len(in)))
	m.layout.quantize(x, in)
	out := make([]float32, rows)
	new(multiplier).multiply([][]float32{out}, 0, &w, 0, rows, [][]byte{x}, nil)
	for r, got := range out {
		var want, size float64
		for i, weight := range m.decodeRow(w.rows(r, r+1)) {
			want += weight * float64(in[i])
			size += math.Abs(weight * float64(in[i]))
		}
		if !(math.Abs(float64(got)-want) <= 1e-5*size) {
			return false
		}
	}
	return true
}
