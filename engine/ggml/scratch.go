package ggml

import "unsafe"

// Allocate gives every tensor of the builder its own memory on a device, or reports that there is no room. The caller
// closes the buffer, which has a size and no Bytes.
func (b *Builder) Allocate(d Device) (Buffer, bool) {
	// ggml_backend_buffer_t ggml_backend_alloc_ctx_tensors_from_buft(struct ggml_context *, ggml_backend_buffer_type_t)
	ptr := b.o.allocateAll.call(b.ctx, d.lib.fn.devBuft.call(d.ptr))
	if ptr == 0 {
		return Buffer{}, false
	}
	d.lib.fn.setUsage.call(ptr, usageWeights)
	return Buffer{lib: d.lib, ptr: ptr, size: int64(d.lib.fn.bufferSize.call(ptr))}, true
}

// Scratch is a ggml_gallocr_t: the memory of a graph's inputs and results, each of which is reused once it is spent.
type Scratch struct {
	o   *Operations
	ptr uintptr
}

// NewScratch takes no memory yet. The caller closes it.
func (o *Operations) NewScratch(d Device) Scratch {
	return Scratch{o, o.plannerNew.call(d.lib.fn.devBuft.call(d.ptr))} // ggml_gallocr_t ggml_gallocr_new(buft)
}

// Place gives a graph's tensors memory, and grows if need be. If there is no room, only Close may follow.
func (s Scratch) Place(g *Graph) bool {
	// bool ggml_gallocr_alloc_graph(ggml_gallocr_t, struct ggml_cgraph *)
	return byte(s.o.plan.call(s.ptr, uintptr(unsafe.Pointer(g)))) != 0
}

// Size is the memory held, in bytes.
func (s Scratch) Size() int64 { return int64(s.o.planned.call(s.ptr, 0)) } // size_t ggml_gallocr_get_buffer_size(galloc, int)

// Close frees the memory.
func (s Scratch) Close() { s.o.plannerFree.call(s.ptr) } // void ggml_gallocr_free(ggml_gallocr_t)

// Write copies values to a byte offset of a placed tensor, and waits for that.
func Write[T byte | int32 | float32](o *Operations, to *Tensor, offset int64, values []T) {
	// void ggml_backend_tensor_set(struct ggml_tensor *, const void * data, size_t offset, size_t size)
	o.set.call(to.handle(), uintptr(unsafe.Pointer(&values[0])), uintptr(offset), uintptr(len(values))*unsafe.Sizeof(values[0]))
}

// Read copies a tensor of floats whose stream has been waited for.
func (o *Operations) Read(from *Tensor) []float32 {
	values := make([]float32, from.Bytes()/4)
	// void ggml_backend_tensor_get(const struct ggml_tensor *, void * data, size_t offset, size_t size)
	o.get.call(from.handle(), uintptr(unsafe.Pointer(&values[0])), 0, uintptr(from.Bytes()))
	return values
}

// Host is the memory of a tensor without gaps that was placed on the CPU device.
func (t *Tensor) Host() []byte { return unsafe.Slice(at[byte](t.data), t.Bytes()) }

// Has reports whether the device's backend was built with a feature, such as "AVX512" or "LLAMAFILE".
func (d Device) Has(feature string) bool {
	// struct ggml_backend_feature { const char * name, * value; } * f(ggml_backend_reg_t), up to one without a name
	features := d.procedure("ggml_backend_get_features")
	if features == 0 {
		return false
	}
	for p := features.call(d.lib.fn.devReg.call(d.ptr)); *at[uintptr](p) != 0; p += 2 * unsafe.Sizeof(p) {
		if goString(*at[uintptr](p)) == feature {
			return true
		}
	}
	return false
}
