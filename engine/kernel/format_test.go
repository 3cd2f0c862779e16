//go:build linux && amd64

package kernel

import (
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Random blocks reach every entry of the code books, and every scale but the infinite ones.
func TestFormatsMatchGGML(t *testing.T) {
	p := openPeer(t)
	eachMethod(t, func(t *testing.T, m method, rng *rand.Rand) {
		matrix := m.random(rng, 512, groupCols)
		for at := 0; at < len(matrix.Data); at += m.blockBytes {
			matrix.Data[at+1] = byte(rng.IntN(0x7c) | rng.IntN(2)<<7)
		}
		want := p.dequantize(matrix)
		for i, got := range m.decodeRow(matrix.Data) {
			if !(math.Abs(got-float64(want[i])) <= 1e-6*math.Abs(got)) {
				t.Fatalf("weight %d is %g, want %g", i, got, want[i])
			}
		}
	})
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
		for blocks := 1; blocks <= 10; blocks++ {
			for rows := 1; rows <= 2*quad+1; rows++ {
				matrix := m.random(rng, rows, blocks*m.blockCols)
				last := memory[size-len(matrix.Data) : size]
				copy(last, matrix.Data)
				matrix.Data = last
				if !m.agreesOn(matrix, exactActivations(rng, matrix.Cols)) {
					t.Fatalf("wrong product for %d rows of %d", rows, matrix.Cols)
				}
			}
		}
	})
}
