package ggml

import (
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"

	"shale/engine/gguf"
	"shale/internal/fault"
)

// Operations are ggml's functions for building graphs. They take floats, so unlike the others they have Go types.
type Operations struct {
	lib                                    *Library
	init, free, tensorBytes, graphBytes    function
	newGraph, expand, output, accumulate   function
	supports, allocateAll, set, get        function
	plannerNew, plannerFree, plan, planned function

	// Each takes a struct ggml_context * first. The rest is as in ggml.h, with int32 for int and enums.
	tensor    func(c uintptr, typ gguf.Type, cols, rows int64) *Tensor
	add, mul  func(c uintptr, a, b *Tensor) *Tensor
	mulMat    func(c uintptr, a, b *Tensor) *Tensor
	getRows   func(c uintptr, a, ids *Tensor) *Tensor
	gelu      func(c uintptr, a *Tensor) *Tensor
	cont      func(c uintptr, a *Tensor) *Tensor
	cast      func(c uintptr, a *Tensor, typ gguf.Type) *Tensor
	norm      func(c uintptr, a *Tensor, epsilon float32) *Tensor
	concat    func(c uintptr, a, b *Tensor, axis int32) *Tensor
	reshape   func(c uintptr, a *Tensor, cols, rows int64) *Tensor
	view      func(c uintptr, a *Tensor, n0, n1, n2, stride1, stride2, offset int64) *Tensor
	permute   func(c uintptr, a *Tensor, to0, to1, to2, to3 int32) *Tensor
	pad       func(c uintptr, a *Tensor, more0, more1, more2, more3 int32) *Tensor
	softMax   func(c uintptr, a, mask *Tensor, scale, maxBias float32) *Tensor
	attention func(c uintptr, q, k, v, mask *Tensor, scale, maxBias, softCap float32) *Tensor
	rope      func(c uintptr, a, positions, factors *Tensor, dims int32, sections *[4]int32, mode, trained int32,
		base, scale, extension, gain, fast, slow float32) *Tensor
}

// Operations finds the functions.
func (l *Library) Operations() (*Operations, error) {
	base, err := openNamed(l.dir, "ggml-base")
	if err != nil {
		return nil, err
	}
	find := func(name string) function {
		f := base.find("ggml_" + name)
		if f == 0 {
			err = fault.New(fault.Runtime, "The ggml library in %s lacks ggml_%s.", l.dir, name).Fix(reinstall)
		}
		return f
	}
	o := &Operations{
		lib: l, init: find("init"), free: find("free"), tensorBytes: find("tensor_overhead"), graphBytes: find("graph_overhead_custom"),
		newGraph: find("new_graph_custom"), expand: find("build_forward_expand"), output: find("set_output"), accumulate: find("prec_set_acc"),
		supports: find("backend_dev_supports_op"), allocateAll: find("backend_alloc_ctx_tensors_from_buft"),
		set: find("backend_tensor_set"), get: find("backend_tensor_get"), plannerNew: find("gallocr_new"), plannerFree: find("gallocr_free"),
		plan: find("gallocr_alloc_graph"), planned: find("gallocr_get_buffer_size"),
	}
	for name, typed := range map[string]any{
		"new_tensor_2d": &o.tensor, "add": &o.add, "mul": &o.mul, "mul_mat": &o.mulMat, "get_rows": &o.getRows, "gelu": &o.gelu,
		"cont": &o.cont, "cast": &o.cast, "norm": &o.norm, "concat": &o.concat, "reshape_2d": &o.reshape, "view_3d": &o.view,
		"permute": &o.permute, "pad": &o.pad, "soft_max_ext": &o.softMax, "flash_attn_ext": &o.attention, "rope_multi": &o.rope,
	} {
		if f := find(name); f != 0 {
			purego.RegisterFunc(typed, uintptr(f))
		}
	}
	return o, err
}

// Builder is a ggml_context: it describes tensors, and gives them no memory. ggml ends the process if shapes do not
// match or the capacity is passed, so the caller checks both first.
type Builder struct {
	o        *Operations
	ctx      uintptr
	capacity int
}

// NewBuilder has room for so many tensors and one graph of them. The caller closes it.
func (o *Operations) NewBuilder(capacity int) *Builder {
	// size_t ggml_tensor_overhead(void); size_t ggml_graph_overhead_custom(size_t size, bool grads)
	params := [3]uintptr{o.tensorBytes.call()*uintptr(capacity) + o.graphBytes.call(uintptr(capacity), 0), 0, 1}
	// struct ggml_context * ggml_init(struct { size_t mem_size; void * mem_buffer; bool no_alloc; })
	// Windows and Arm take so large a struct by address, and System V on the stack, past six registers. This gives both.
	ctx := o.init.call(uintptr(unsafe.Pointer(&params)), 0, 0, 0, 0, 0, params[0], params[1], params[2])
	return &Builder{o: o, ctx: ctx, capacity: capacity}
}

// Close frees the descriptions.
func (b *Builder) Close() { b.o.free.call(b.ctx) } // void ggml_free(struct ggml_context *)

// Matrix describes a tensor that no operation makes.
func (b *Builder) Matrix(typ gguf.Type, cols, rows int64) *Tensor {
	return b.o.tensor(b.ctx, typ, cols, rows)
}

// Input is a Matrix that has its memory from the start of a graph's run.
func (b *Builder) Input(typ gguf.Type, cols, rows int64) *Tensor {
	const flagInput = 1 // GGML_TENSOR_FLAG_INPUT
	t := b.Matrix(typ, cols, rows)
	t.flags |= flagInput
	return t
}

// Add is x + y, with y repeated to fit.
func (b *Builder) Add(x, y *Tensor) *Tensor { return b.o.add(b.ctx, x, y) }

// Mul is x * y, element by element, with y repeated to fit.
func (b *Builder) Mul(x, y *Tensor) *Tensor { return b.o.mul(b.ctx, x, y) }

// Product multiplies each row of x by the weights.
func (b *Builder) Product(weights, x *Tensor) *Tensor {
	return b.precise(b.o.mulMat(b.ctx, weights, x))
}

// precise has a card sum in 32 bits, since a vision transformer's sums pass the range of 16.
func (b *Builder) precise(t *Tensor) *Tensor {
	const f32 = 10                       // GGML_PREC_F32
	b.o.accumulate.call(t.handle(), f32) // bool ggml_prec_set_acc(struct ggml_tensor *, enum ggml_prec)
	return t
}

// Rows picks rows of a table.
func (b *Builder) Rows(table, ids *Tensor) *Tensor { return b.o.getRows(b.ctx, table, ids) }

// GELU is the approximation by tanh.
func (b *Builder) GELU(x *Tensor) *Tensor { return b.o.gelu(b.ctx, x) }

// Norm gives each row the mean 0 and the variance 1.
func (b *Builder) Norm(x *Tensor, epsilon float32) *Tensor { return b.o.norm(b.ctx, x, epsilon) }

// Join puts each row of y after that of x.
func (b *Builder) Join(x, y *Tensor) *Tensor { return b.o.concat(b.ctx, x, y, 0) }

// Reshape views a tensor without gaps as rows of another length.
func (b *Builder) Reshape(x *Tensor, cols int64) *Tensor {
	return b.o.reshape(b.ctx, x, cols, x.Shape[0]*x.Shape[1]*x.Shape[2]/cols)
}

// Heads views each row of x, from a column on, as count heads: the shape is {size, count, rows}.
func (b *Builder) Heads(x *Tensor, column, size, count int64) *Tensor {
	return b.o.view(b.ctx, x, size, count, x.Shape[1], size*x.Stride[0], x.Stride[1], column*x.Stride[0])
}

// Rotate applies the rotary embedding of pictures to Heads. positions has all lines, all columns, and both again.
func (b *Builder) Rotate(heads, positions *Tensor) *Tensor {
	const vision, base = 24, 10000 // GGML_ROPE_TYPE_VISION
	quarter := int32(heads.Shape[0] / 4)
	return b.o.rope(b.ctx, heads, positions, nil, 2*quarter, &[4]int32{quarter, quarter, quarter, quarter}, vision, 32768, base, 1, 0, 1, 32, 1)
}

// Attend lets every row of Heads attend to every other, with flash attention if the device has it for their size.
func (b *Builder) Attend(d Device, q, k, v *Tensor, scale float32) *Tensor {
	size, padding := q.Shape[0], int32(0)
	if d.Backend == "CUDA" && size == 72 {
		padding = 8 // its kernels for tensor cores take 64 or 80, and zeros change no sum
	}
	padded := func(t *Tensor) *Tensor {
		if padding == 0 {
			return b.byHead(t)
		}
		return b.o.pad(b.ctx, b.o.cont(b.ctx, b.byHead(t)), padding, 0, 0, 0)
	}
	stored := func(t *Tensor) *Tensor {
		if d.Kind == CPU {
			return b.o.cont(b.ctx, padded(t))
		}
		return b.o.cast(b.ctx, padded(t), gguf.F16)
	}
	mixed := b.precise(b.o.attention(b.ctx, padded(q), stored(k), stored(v), nil, scale, 0, 0))
	if !b.supported(d, mixed) {
		return b.attendPlainly(q, k, v, scale)
	}
	if padding != 0 {
		mixed = b.o.cont(b.ctx, b.o.view(b.ctx, mixed, size, q.Shape[1], q.Shape[2], mixed.Stride[1], mixed.Stride[2], 0))
	}
	return b.Reshape(mixed, size*q.Shape[1])
}

// attendPlainly holds every head's scores at once.
func (b *Builder) attendPlainly(q, k, v *Tensor, scale float32) *Tensor {
	scores := b.o.softMax(b.ctx, b.Product(b.byHead(k), b.byHead(q)), nil, scale, 0)
	mixed := b.Product(b.o.cont(b.ctx, b.o.permute(b.ctx, v, 1, 2, 0, 3)), scores)
	return b.Reshape(b.o.cont(b.ctx, b.byHead(mixed)), q.Shape[0]*q.Shape[1])
}

// byHead swaps the axes of heads and rows.
func (b *Builder) byHead(t *Tensor) *Tensor { return b.o.permute(b.ctx, t, 0, 2, 1, 3) }

func (b *Builder) supported(d Device, t *Tensor) bool {
	// bool ggml_backend_dev_supports_op(ggml_backend_dev_t, const struct ggml_tensor *)
	return byte(b.o.supports.call(d.ptr, t.handle())) != 0
}

// Graph lists the operations that lead to a result. It fails if the device lacks one, for which ggml would end the
// process later.
func (b *Builder) Graph(d Device, result *Tensor) (*Graph, error) {
	// struct ggml_cgraph * ggml_new_graph_custom(struct ggml_context *, size_t size, bool grads)
	g := b.o.newGraph.call(b.ctx, uintptr(b.capacity), 0)
	b.o.output.call(result.handle())    // void ggml_set_output(struct ggml_tensor *)
	b.o.expand.call(g, result.handle()) // void ggml_build_forward_expand(struct ggml_cgraph *, struct ggml_tensor *)
	for _, node := range at[Graph](g).Nodes() {
		if !b.supported(d, node) {
			return nil, fmt.Errorf("it cannot compute %s of %v values", goString(d.lib.fn.opName.call(uintptr(node.Op))), node.Src[0].Type)
		}
	}
	return at[Graph](g), nil
}
