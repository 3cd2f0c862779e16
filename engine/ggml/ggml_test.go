package ggml

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"shale/engine/gguf"
	"shale/internal/fault"
)

func TestLayouts(t *testing.T) {
	var (
		tensor  Tensor
		graph   Graph
		device  deviceTable
		backend backendTable
		buft    bufferTypeTable
		props   deviceProps
	)
	for name, c := range map[string][2]uintptr{
		"tensor": {unsafe.Sizeof(tensor), 336}, "tensor.buffer": {unsafe.Offsetof(tensor.buffer), 8},
		"tensor.ne": {unsafe.Offsetof(tensor.Shape), 16}, "tensor.nb": {unsafe.Offsetof(tensor.Stride), 48},
		"tensor.op": {unsafe.Offsetof(tensor.Op), 80}, "tensor.flags": {unsafe.Offsetof(tensor.flags), 148},
		"tensor.src": {unsafe.Offsetof(tensor.Src), 152}, "tensor.view_src": {unsafe.Offsetof(tensor.viewSrc), 232},
		"tensor.data": {unsafe.Offsetof(tensor.data), 248}, "tensor.name": {unsafe.Offsetof(tensor.name), 256},
		"graph": {unsafe.Sizeof(graph), 96}, "graph.nodes": {unsafe.Offsetof(graph.nodes), 16},
		"graph.use_counts": {unsafe.Offsetof(graph.uses), 48}, "graph.uid": {unsafe.Offsetof(graph.ID), 88},
		"device": {unsafe.Sizeof(device), 136}, "device.init_backend": {unsafe.Offsetof(device.initBackend), 40},
		"device.supports_buft": {unsafe.Offsetof(device.supportsBuft), 80},
		"backend":              {unsafe.Sizeof(backend), 152}, "backend.graph_compute": {unsafe.Offsetof(backend.compute), 104},
		"backend.graph_optimize": {unsafe.Offsetof(backend.optimize), 128}, "backend.device": {unsafe.Offsetof(backend.device), 136},
		"device.get_buffer_type": {unsafe.Offsetof(device.bufferType), 48}, "device.buffer_from_host_ptr": {unsafe.Offsetof(device.fromPointer), 64},
		"buft.device": {unsafe.Offsetof(buft.device), 64},
		"buft":        {unsafe.Sizeof(buft), 80}, "buft.get_max_size": {unsafe.Offsetof(buft.maxSize), 32},
		"props.type": {unsafe.Offsetof(props.kind), 32}, "props.device_id": {unsafe.Offsetof(props.id), 40},
	} {
		if c[0] != c[1] {
			t.Errorf("%s = %d, want %d", name, c[0], c[1])
		}
	}
}

// The library reads back what this package wrote into its structs.
func TestLibraryAgreesWithTheMirrors(t *testing.T) {
	dir := os.Getenv("SHALE_TEST_RUNTIME")
	if dir == "" {
		t.Skip("SHALE_TEST_RUNTIME does not name a runtime pack; run `make test`")
	}
	l, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	base, _ := openNamed(dir, "ggml-base")
	heap := l.NewHeap()
	defer heap.Close()
	a, b := heap.Tensor().Define(gguf.Q2_0, 640, 2560, 3), heap.Tensor()
	b.Compute(l.Ops.MulMatID, a)
	g := heap.Graph(2)
	g.Set(nil, 0, a, b)
	graph := uintptr(unsafe.Pointer(g))
	if got := int64(base.find("ggml_nbytes").call(a.handle())); got != 3*460_800 || got != a.Bytes() {
		t.Errorf("ggml_nbytes = %d and Bytes = %d, want %d", got, a.Bytes(), 3*460_800)
	}
	if got := goString(base.find("ggml_op_desc").call(b.handle())); got != "MUL_MAT_ID" {
		t.Errorf("the operation is %s, want MUL_MAT_ID", got)
	}
	if int32(base.find("ggml_graph_n_nodes").call(graph)) != 2 || base.find("ggml_graph_node").call(graph, 1) != b.handle() {
		t.Error("the library sees other nodes in the graph")
	}
	if got := base.find("ggml_tensor_overhead").call() - 32; got != unsafe.Sizeof(*a) { // less its object header
		t.Errorf("the library's tensor has %d bytes, want %d", got, unsafe.Sizeof(*a))
	}
	g.Set(nil, 0, a)
	for i, n := range unsafe.Slice(g.nodes, 1+lookahead)[1:] {
		if n == nil || n.Op != 0 {
			t.Fatalf("node %d past the end is not an idle one", i)
		}
	}
}

func TestBadLibrariesAreNamed(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil || runtime.GOOS != "linux" {
		t.Skip("building the stand-in libraries needs gcc on Linux")
	}
	for name, c := range map[string]struct{ source, want string }{
		"missing":       {"", "libggml-base.so does not load"},
		"wrong version": {`const char *ggml_version(void) { return "0.21.0"; }`, "is version 0.21.0, but Shale needs version " + Version},
		"no version":    {`int other;`, "too old to name its version"},
		"unmet need":    {`int cudaMalloc(void); int f(void) { return cudaMalloc(); }`, "cudaMalloc"},
	} {
		dir := t.TempDir()
		if c.source != "" {
			build := exec.CommandContext(t.Context(), "gcc", "-shared", "-fPIC", "-xc", "-", "-o", filepath.Join(dir, "libggml-base.so"))
			build.Stdin = strings.NewReader(c.source)
			if out, err := build.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
		}
		_, err := Open(dir)
		if !errors.Is(err, fault.Runtime) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "shale setup") {
			t.Errorf("%s: got %v, want a fault with %q and a remedy", name, err, c.want)
		}
	}
}
