//go:build linux && amd64

package kernel

import (
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"shale/engine/gguf"
)

type (
	// tensor is the start of struct ggml_tensor, up to its data.
	tensor struct {
		_    [248]byte
		data unsafe.Pointer
	}
	// typeTraits is struct ggml_type_traits.
	typeTraits struct {
		_       [40]byte
		toFloat uintptr
	}
	initParams struct{ size, _, _ uintptr } // no buffer of ours, and tensors get memory
	poolParams [128]uint64                  // more than struct ggml_threadpool_params
)

// peer is ggml's CPU backend, in the variant that ggml itself would choose.
type peer struct {
	variant string

	traits     func(gguf.Type) *typeTraits
	init       func(initParams) uintptr
	free       func(ctx uintptr)
	setNoAlloc func(ctx uintptr, on bool)
	newTensor  func(ctx uintptr, t gguf.Type, ne0, ne1, ne2 int) *tensor
	mulMat     func(ctx uintptr, w, x *tensor) *tensor
	mulMatID   func(ctx uintptr, w, x, ids *tensor) *tensor
	swiglu     func(ctx uintptr, gate, up *tensor) *tensor
	geglu      func(ctx uintptr, gate, up *tensor) *tensor
	clamped    func(ctx uintptr, gate, up *tensor, limit float32) *tensor
	oai        func(ctx uintptr, gate, up *tensor, alpha, limit float32) *tensor
	relu       func(ctx uintptr, x *tensor) *tensor
	square     func(ctx uintptr, x *tensor) *tensor
	addID      func(ctx uintptr, x, bias, ids *tensor) *tensor
	newGraph   func(ctx uintptr) uintptr
	expand     func(graph uintptr, t *tensor)

	newBackend  func() uintptr
	freeBackend func(backend uintptr)
	setThreads  func(backend uintptr, n int32)
	poolDefault func(p *poolParams, threads int32)
	newPool     func(p *poolParams) uintptr
	freePool    func(pool uintptr)
	setPool     func(backend, pool uintptr)
	compute     func(backend, graph uintptr) int32
}

func openPeer(t testing.TB) *peer {
	t.Helper()
	dir := os.Getenv("SHALE_TEST_RUNTIME")
	if dir == "" {
		t.Skip("SHALE_TEST_RUNTIME does not name a folder with ggml's libraries")
	}
	open := func(path string, scope int) uintptr {
		lib, err := purego.Dlopen(path, purego.RTLD_NOW|scope)
		if err != nil {
			t.Fatal(err)
		}
		return lib
	}
	open(filepath.Join(dir, "libggml-base.so"), purego.RTLD_GLOBAL)
	p := new(peer)
	var best uintptr
	var bestScore int32
	variants, _ := filepath.Glob(filepath.Join(dir, "libggml-cpu-*.so"))
	for _, path := range variants {
		var score func() int32
		lib := open(path, purego.RTLD_LOCAL)
		if purego.RegisterLibFunc(&score, lib, "ggml_backend_score"); score() > bestScore {
			best, bestScore, p.variant = lib, score(), filepath.Base(path)
		}
	}
	if best == 0 {
		t.Fatalf("%s has no CPU library for this machine", dir)
	}
	for name, f := range map[string]any{
		"get_type_traits": &p.traits, "init": &p.init, "free": &p.free, "set_no_alloc": &p.setNoAlloc,
		"new_tensor_3d": &p.newTensor, "mul_mat": &p.mulMat, "mul_mat_id": &p.mulMatID, "swiglu_split": &p.swiglu,
		"geglu_split": &p.geglu, "swiglu_clamp": &p.clamped, "swiglu_oai": &p.oai, "relu": &p.relu, "sqr": &p.square,
		"add_id":    &p.addID,
		"new_graph": &p.newGraph, "build_forward_expand": &p.expand, "backend_cpu_init": &p.newBackend,
		"backend_free": &p.freeBackend, "backend_cpu_set_n_threads": &p.setThreads,
		"threadpool_params_init": &p.poolDefault, "threadpool_new": &p.newPool, "threadpool_free": &p.freePool,
		"backend_cpu_set_threadpool": &p.setPool, "backend_graph_compute": &p.compute,
	} {
		purego.RegisterLibFunc(f, best, "ggml_"+name)
	}
	return p
}

func (p *peer) dequantize(m Matrix) []float32 {
	var toFloat func(src []byte, dst []float32, n int)
	purego.RegisterFunc(&toFloat, p.traits(m.Type).toFloat)
	out := make([]float32, m.Rows*m.Cols)
	toFloat(m.Data, out, len(out))
	return out
}

// context returns a ggml context that lasts as long as the test.
func (p *peer) context(t testing.TB) uintptr {
	ctx := p.init(initParams{size: 16 << 20})
	t.Cleanup(func() { p.free(ctx) })
	return ctx
}

// view returns a tensor whose data the caller sets, with point, and keeps alive.
func (p *peer) view(ctx uintptr, t gguf.Type, ne0, ne1, ne2 int) *tensor {
	p.setNoAlloc(ctx, true)
	defer p.setNoAlloc(ctx, false)
	return p.newTensor(ctx, t, ne0, ne1, ne2)
}

func point[T any](t *tensor, data []T) *tensor {
	t.data = unsafe.Pointer(&data[0])
	return t
}

// runner returns a function that computes result on a lasting pool of threads.
func (p *peer) runner(t testing.TB, ctx uintptr, result *tensor, threads int) func() {
	graph, backend, params := p.newGraph(ctx), p.newBackend(), new(poolParams)
	p.expand(graph, result)
	p.poolDefault(params, int32(threads))
	pool := p.newPool(params)
	p.setThreads(backend, int32(threads))
	p.setPool(backend, pool)
	t.Cleanup(func() {
		p.freeBackend(backend)
		p.freePool(pool)
	})
	return func() {
		if status := p.compute(backend, graph); status != 0 {
			t.Fatalf("ggml's status is %d", status)
		}
	}
}
