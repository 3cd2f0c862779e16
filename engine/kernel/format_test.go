//go:build linux && amd64

package kernel

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Random bytes reach every entry of the code books, and scales of every size.
func TestFormatsMatchGGML(t *testing.T) {
	p := openPeer(t)
	for _, f := range allFormats() {
		t.Run(f.typ.String(), func(t *testing.T) {
			f.tame = func([]byte) {}
			rows := 128
			if len(f.table) > 16 {
				rows = 1024
			}
			matrix := f.random(rand.New(rand.NewPCG(3, 4)), rows, 256)
			got, compared := f.decodeRow(matrix.Data), 0
			for i, single := range p.dequantize(matrix) {
				want := float64(single)
				if math.IsNaN(want) || math.IsInf(want, 0) {
					continue
				}
				compared++
				if !(math.Abs(got[i]-want) <= 1e-6*math.Abs(want)) {
					t.Fatalf("weight %d is %g, want %g", i, got[i], want)
				}
			}
			if compared < len(got)*9/10 {
				t.Errorf("only %d of %d weights were finite", compared, len(got))
			}
		})
	}
}

func TestNothingPastTheWeightsIsRead(t *testing.T) {
	const size = 1 << 16
	memory, err := unix.Mmap(-1, 0, size+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[size:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	eachMethod(t, func(t *testing.T, m method, rng *rand.Rand) {
		for cols := m.blockCols(); cols <= 2*m.stepCols(); cols += m.blockCols() {
			for rows := 1; rows <= 2*quad+1; rows++ {
				matrix := m.random(rng, rows, cols)
				last := memory[size-len(matrix.Data) : size]
				copy(last, matrix.Data)
				matrix.Data = last
				in := exactActivations(rng, matrix.Cols)
				if !m.agreesOn(matrix, in, in) {
					t.Fatalf("wrong product for %d rows of %d", rows, matrix.Cols)
				}
			}
		}
	})
}
