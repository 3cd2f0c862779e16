package gemm

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"shale/engine/gguf"
)

// weights draws numbers that each type holds exactly.
func weights(rng *rand.Rand, typ gguf.Type, columns, rows int) (Matrix, []float32) {
	m, values := Matrix{Type: typ, Columns: columns}, make([]float32, columns*rows)
	for i := range values {
		values[i] = float32(rng.IntN(127)+1) / 64 * float32(1-2*rng.IntN(2))
		switch bits := math.Float32bits(values[i]); typ {
		case gguf.BF16:
			m.Data = binary.LittleEndian.AppendUint16(m.Data, uint16(bits>>16))
		case gguf.F16:
			m.Data = binary.LittleEndian.AppendUint16(m.Data, uint16(bits>>31<<15|(bits>>23&0xff-112)<<10|bits>>13&0x3ff))
		default:
			m.Data = binary.LittleEndian.AppendUint32(m.Data, bits)
		}
	}
	return m, values
}

// The sums of these numbers are exact in any order, so the products must be equal.
func TestProductsEqualPlainLoops(t *testing.T) {
	if !supported() {
		t.Skip("this CPU has no AVX2")
	}
	rng, teams := rand.New(rand.NewPCG(1, 2)), []*Team{NewTeam(1), NewTeam(5)}
	for trial := range 24 {
		typ := []gguf.Type{gguf.F32, gguf.F16, gguf.BF16}[trial%3]
		columns, outputs, rows := 8*(1+rng.IntN(110)), 8*(1+rng.IntN(28)), 1+rng.IntN(50)
		w, values := weights(rng, typ, columns, outputs)
		_, x := weights(rng, gguf.F32, columns, rows)
		const fence = 1e9
		got := slices.Repeat([]float32{fence}, rows*outputs+lanes)
		want := slices.Clone(got)
		for i := range rows * outputs {
			want[i] = dot(x[i/outputs*columns:][:columns], values[i%outputs*columns:])
		}
		if teams[trial%2].Multiply(got, x, w); !slices.Equal(got, want) {
			t.Errorf("%d rows by %d x %d of %v: got %v..., want %v...", rows, columns, outputs, typ, got[:8], want[:8])
		}
	}
}

func dot(a, b []float32) (sum float32) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func BenchmarkMultiply(b *testing.B) {
	if !supported() {
		b.Skip("this CPU has no AVX2")
	}
	const rows = 1024
	for _, shape := range [][2]int{{1152, 4304}, {4304, 1152}} {
		b.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(b *testing.B) {
			rng, team, out := rand.New(rand.NewPCG(1, 2)), NewTeam(1), make([]float32, rows*shape[1])
			w, _ := weights(rng, gguf.BF16, shape[0], shape[1])
			_, x := weights(rng, gguf.F32, shape[0], rows)
			for b.Loop() {
				team.Multiply(out, x, w)
			}
			b.ReportMetric(2e-9*rows*float64(shape[0]*shape[1]*b.N)/b.Elapsed().Seconds(), "GFLOPS")
		})
	}
}
