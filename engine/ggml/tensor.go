package ggml

import (
	"bytes"
	"unsafe"

	"shale/engine/gguf"
)

// Tensor mirrors struct ggml_tensor. Tensors live in native memory: llama.cpp's, or a Heap's.
type Tensor struct {
	Type     gguf.Type
	buffer   uintptr
	Shape    [4]int64 // ne
	Stride   [4]int64 // nb, in bytes
	Op       Op
	Params   [16]int32
	flags    int32
	Src      [10]*Tensor
	viewSrc  *Tensor
	viewOffs int64
	data     uintptr
	name     [64]byte
	_        [2]uintptr // extra, padding
}

// The values of enum ggml_tensor_flag.
const (
	flagOutput  = 2
	flagCompute = 16
)

func (t *Tensor) handle() uintptr { return uintptr(unsafe.Pointer(t)) }

// Name is the tensor's name.
func (t *Tensor) Name() string {
	name, _, _ := bytes.Cut(t.name[:], []byte{0})
	return string(name)
}

// Bytes is the size of a tensor without gaps.
func (t *Tensor) Bytes() int64 { return t.Shape[3] * t.Stride[3] }

// Computes reports whether a backend would run the node: it is selected and not empty.
func (t *Tensor) Computes() bool {
	return t.flags&flagCompute != 0 && t.Shape[0]*t.Shape[1]*t.Shape[2]*t.Shape[3] != 0
}

// IsOutput reports whether llama.cpp reads the node's result after the pass.
func (t *Tensor) IsOutput() bool { return t.flags&flagOutput != 0 }

// Gapless reports whether the tensor's rows lie back to back.
func (t *Tensor) Gapless() bool {
	row := t.Type.RowBytes(t.Shape[0])
	return t.Stride[1] == row && t.Stride[2] == row*t.Shape[1] && t.Stride[3] == t.Stride[2]*t.Shape[2]
}

// Follows reports whether t's memory begins where that of a tensor without gaps ends.
func (t *Tensor) Follows(before *Tensor) bool {
	return t.buffer == before.buffer && t.data == before.data+uintptr(before.Bytes())
}

// Location is where a tensor's memory is.
type Location struct{ buffer, data uintptr }

// Plus returns the location that many bytes further on.
func (l Location) Plus(bytes int64) Location { return Location{l.buffer, l.data + uintptr(bytes)} }

// Location returns where the tensor's memory is.
func (t *Tensor) Location() Location { return Location{t.buffer, t.data} }

// MoveTo gives the tensor other memory. It copies nothing.
func (t *Tensor) MoveTo(l Location) {
	t.buffer = l.buffer
	t.data = l.data
}

// IsView reports whether the tensor shares another's memory.
func (t *Tensor) IsView() bool { return t.viewSrc != nil }

// Owner is the tensor whose memory t uses: itself, or the one that it views.
func (t *Tensor) Owner() *Tensor {
	if t.viewSrc != nil {
		return t.viewSrc
	}
	return t
}

// ViewOffset is where a view starts in the tensor that it views, in bytes.
func (t *Tensor) ViewOffset() int64 { return t.viewOffs }

// Define makes t a plain tensor without gaps, sources or memory.
func (t *Tensor) Define(typ gguf.Type, cols, rows, depth int64) *Tensor {
	*t = Tensor{Type: typ, Shape: [4]int64{cols, rows, depth, 1}}
	row := typ.RowBytes(cols)
	t.Stride = [4]int64{typ.RowBytes(typ.BlockWeights()), row, row * rows, row * rows * depth}
	return t
}

// Compute makes t the result of an operation.
func (t *Tensor) Compute(op Op, src ...*Tensor) *Tensor {
	t.Op, t.flags, t.Src = op, flagCompute, [10]*Tensor{}
	copy(t.Src[:], src)
	return t
}

// Place puts t at an offset of a buffer. It panics if t does not fit, as ggml would corrupt memory instead.
func (t *Tensor) Place(b Buffer, offset int64) *Tensor {
	if offset < 0 || offset+t.Bytes() > b.size {
		panic("ggml: a tensor does not fit its buffer")
	}
	t.buffer, t.data = b.ptr, b.base+uintptr(offset)
	return t
}

// Alias gives t the memory of another tensor, from an offset on.
func (t *Tensor) Alias(of *Tensor, offset int64) *Tensor {
	t.buffer, t.data = of.buffer, of.data+uintptr(offset)
	return t
}

// Zero fills part of a placed tensor with zeros, and waits for that.
func (l *Library) Zero(t *Tensor, offset, bytes int64) {
	// void ggml_backend_tensor_memset(struct ggml_tensor *, uint8_t value, size_t offset, size_t size)
	l.fn.memset.call(t.handle(), 0, uintptr(offset), uintptr(bytes))
}

// Write copies host memory into a placed tensor, past every stream, and waits for that. It is safe for concurrent use.
func (l *Library) Write(to *Tensor, offset int64, from []byte) {
	// void ggml_backend_tensor_set(struct ggml_tensor *, const void * data, size_t offset, size_t size)
	l.fn.write.call(to.handle(), address(from), uintptr(offset), uintptr(len(from)))
}

// Overreads reports whether the device's kernels read past the end of the matrix's rows. Whatever lies there must
// then be finite when read as the matrix's type, although it is multiplied by zero.
func (d Device) Overreads(t *Tensor) bool { return d.AllocatedBytes(t) > t.Bytes() }

// AllocatedBytes is the memory that the device wants for a tensor, with any padding or scratch memory behind it.
func (d Device) AllocatedBytes(t *Tensor) int64 {
	// size_t ggml_backend_buft_get_alloc_size(ggml_backend_buffer_type_t, const struct ggml_tensor *)
	return int64(d.lib.fn.buftAllocSize.call(d.lib.fn.devBuft.call(d.ptr), t.handle()))
}
