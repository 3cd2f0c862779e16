package ggml_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"shale/engine/enginetest"
	"shale/engine/ggml"
	"shale/engine/gguf"
)

func TestPaddedFlashAttentionEqualsPlainAttention(t *testing.T) {
	const size, heads, rows = 72, 3, 5
	lib := enginetest.Library(t)
	ops, err := lib.Operations()
	if err != nil {
		t.Fatal(err)
	}
	b, scratch := ops.NewBuilder(64), ops.NewScratch(lib.CPU)
	defer b.Close()
	defer scratch.Close()
	x := b.Input(gguf.F32, 3*size*heads, rows)
	q, k, v := b.Heads(x, 0, size, heads), b.Heads(x, size*heads, size, heads), b.Heads(x, 2*size*heads, size, heads)
	padding := lib.CPU
	padding.Backend = "CUDA"
	both := b.Join(b.Attend(padding, q, k, v, 0.5), b.AttendPlainly(q, k, v, 0.5))
	graph, err := b.Graph(lib.CPU, both)
	if err != nil || !scratch.Place(graph) {
		t.Fatalf("placing the graph: %v", err)
	}
	rng, values := rand.New(rand.NewPCG(1, 2)), make([]float32, x.Bytes()/4)
	for i := range values {
		values[i] = float32(rng.NormFloat64())
	}
	ggml.Write(ops, x, 0, values)
	stream, err := lib.CPU.NewStream()
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	if err := stream.Compute(graph); err != nil {
		t.Fatal(err)
	}
	got := ops.Read(both)
	for i := range rows * size * heads {
		at := i + i/(size*heads)*size*heads
		if flash, plain := got[at], got[at+size*heads]; flash == 0 || math.Abs(float64(flash-plain)) > 1e-4 {
			t.Fatalf("value %d: got %v, want %v", i, plain, flash)
		}
	}
}

func TestAGraphThatTheDeviceCannotRunIsRefused(t *testing.T) {
	lib := enginetest.Library(t)
	ops, err := lib.Operations()
	if err != nil {
		t.Fatal(err)
	}
	b := ops.NewBuilder(8)
	defer b.Close()
	product := b.Product(b.Matrix(gguf.Q8_0, 32, 4), b.Input(gguf.I32, 32, 4))
	if _, err := b.Graph(lib.CPU, product); err == nil || !strings.Contains(err.Error(), "MUL_MAT") {
		t.Errorf("got %v, want the product refused by name", err)
	}
	if !lib.CPU.Has("REPACK") || lib.CPU.Has("nonsense") {
		t.Error("the CPU's features are misread")
	}
}
