package ggml

import (
	"math"
	"unsafe"
)

// computeBuffer follows the memory in which a context keeps its activations. ggml replaces that memory, part by part,
// whenever a graph needs more, and never shrinks it.
type computeBuffer struct {
	kind    uintptr     // the device's buffer type, with an allocator of ours
	owner   Interceptor // of the context
	stream  Stream      // the context's own, for copies
	hostsKV bool        // see HostKV
	standIn standIn

	state  []uintptr // the buffers of its KV and recurrent state
	kvRows []int64   // the size of a row in each layer's keys, and in its values

	parts    []uintptr // ggml_backend_buffer_t
	bytes    int64
	planned  bool // the context has shown a graph. What it allocates before that is its KV
	replaced bool // the next allocation is the first part of a new buffer, and the old parts are freed
}

func (c *computeBuffer) planning() {
	c.planned = true
	c.replaced = true
}

func (p *Proxy) computeType(heap *Heap) uintptr {
	plain := p.lib.fn.devBuft.call(p.real.ptr)
	table := (*bufferTypeTable)(heap.take(int(unsafe.Sizeof(bufferTypeTable{}))))
	cloneTable(table, at[bufferTypeTable](plain))
	table.alloc = callback(func(_, bytes uintptr) uintptr { return p.allocateCompute(plain, bytes) })
	table.allocN = callback(func(_, tensors, count uintptr) uintptr { return p.allocateState(plain, tensors, count) })
	return uintptr(unsafe.Pointer(table))
}

func (p *Proxy) allocateCompute(plain, bytes uintptr) uintptr {
	c := &p.buffer
	if !c.planned {
		return p.lib.fn.buftAlloc.call(plain, bytes)
	}
	if c.replaced {
		c.forget()
		c.replaced = false
	}
	part := p.allocatePart(plain, bytes)
	if part == 0 {
		c.forget() // ggml frees the other parts
		return 0
	}
	c.parts = append(c.parts, part)
	c.bytes += int64(bytes)
	return part
}

func (p *Proxy) allocatePart(plain, bytes uintptr) uintptr {
	c := &p.buffer
	if c.standIn.active {
		return p.allocateStandIn(plain, bytes)
	}
	c.owner.MakeRoom(c.bytes + int64(bytes))
	if part := p.lib.fn.buftAlloc.call(plain, bytes); part != 0 {
		return part
	}
	c.owner.MakeRoom(math.MaxInt64 / 2) // another program has taken some of the room
	return p.lib.fn.buftAlloc.call(plain, bytes)
}

func (c *computeBuffer) forget() {
	c.parts = c.parts[:0]
	c.bytes = 0
}

// TrackCompute is Intercept for the one context whose compute buffer the Interceptor makes room for.
func (p *Proxy) TrackCompute(i Interceptor) {
	p.Intercept(i)
	p.buffer = computeBuffer{kind: p.buffer.kind, owner: i}
}

// ComputeBytes is the size of the tracked context's compute buffer.
func (p *Proxy) ComputeBytes() int64 { return p.buffer.bytes }

// DiscardCompute has ggml take the tracked compute buffer for too small, so that it allocates one of just the right
// size when it next lays out a graph. The context must be made to do that before it runs another pass.
func (p *Proxy) DiscardCompute() {
	for _, part := range p.buffer.parts {
		p.setSize(part, 0)
	}
}
