package llama

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Snapshots are kept, so each needs memory of its own, whatever was expected.
func TestEachSnapshotGetsNewMemoryOfItsSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var memory snapshotMemory
	for range 200 {
		for range random.IntN(3) {
			memory.prepare()
		}
		bytes := 1 + random.IntN(2)
		got := memory.take(bytes)
		if !slices.Equal(got, make([]byte, bytes)) {
			t.Fatalf("got %v, want %d zeros", got, bytes)
		}
		got[0] = 1
	}
}
