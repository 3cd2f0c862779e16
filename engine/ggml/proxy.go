package ggml

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// deviceTable mirrors struct ggml_backend_device.
type deviceTable struct {
	_            [5]uintptr // name, description, memory, type, props
	initBackend  function
	_            [4]uintptr // buffer type, host buffer type, buffer from pointer, supports_op
	supportsBuft function
	_            [6]uintptr // offload_op, three event functions, reg, context
}

// backendTable mirrors struct ggml_backend.
type backendTable struct {
	_        [13]uintptr // guid, name, free, five copies, synchronize, four plan functions
	compute  function
	_        [2]uintptr // event_record, event_wait
	optimize function
	device   uintptr
	_        uintptr // context
}

// bufferTypeTable mirrors struct ggml_backend_buffer_type.
type bufferTypeTable struct {
	name    function
	alloc   function
	allocN  function
	_       uintptr // alignment
	maxSize function
	_       [5]uintptr // two size functions, is_host, device, context
}

// Interceptor takes over the graphs that llama.cpp sends to a Proxy. It is called on the goroutine that calls
// llama.cpp.
type Interceptor interface {
	// Prepare sees each new graph before it has memory, and may reorder its nodes. A context shows its graphs as it is
	// created.
	Prepare(g *Graph)
	// Compute queues the graph's work on the context's own stream, and reports whether it could.
	Compute(s Stream, g *Graph) bool
}

// Proxy is a GPU as llama.cpp sees it, with one difference: it claims to compute on weights that lie in its own
// kind of pinned host memory, and hands each graph to an Interceptor that makes the claim true. The scheduler then
// sends it whole graphs, with no split at the experts. Without an Interceptor it is the plain device.
//
// Its tables are copies of the real ones, so all other calls go straight to the backend.
type Proxy struct {
	Device // stands for the proxy: hand it to llama.cpp

	real        Device
	weights     uintptr // the buffer type
	interceptor atomic.Pointer[Interceptor]
	unpinned    atomic.Int64
	compute     function // the real backend's, learnt from its first stream
	optimize    function
	typeWord    int // where a buffer keeps its type
}

// pinBytes is the most that is pinned in one piece, so that a refusal by the OS leaves earlier pieces pinned.
const pinBytes = 4 << 30

// Proxy returns the device's proxy, or false if the device has no pinned memory. There is one for each device,
// and it is never freed, because callbacks cannot be.
func (d Device) Proxy() (*Proxy, bool) {
	l := d.lib
	l.mu.Lock()
	defer l.mu.Unlock()
	if p := l.proxies[d.ptr]; p != nil {
		return p, true
	}
	hostType := l.fn.devHost.call(d.ptr)
	if hostType == 0 {
		return nil, false
	}
	p := &Proxy{Device: d, real: d}
	heap := l.NewHeap()
	p.ptr = p.copyDevice(heap)
	p.weights = p.copyBufferType(heap, hostType)
	l.proxies[d.ptr] = p
	return p, true
}

func (p *Proxy) copyDevice(heap *Heap) uintptr {
	actual := at[deviceTable](p.real.ptr)
	table := (*deviceTable)(heap.take(int(unsafe.Sizeof(*actual))))
	cloneTable(table, actual)
	compute := callback(func(backend, graph uintptr) uintptr { return p.onCompute(backend, graph) })
	optimize := callback(func(backend, graph, params uintptr) uintptr { return p.onOptimize(backend, graph, params) })
	table.initBackend = callback(func(_, params uintptr) uintptr {
		ptr := actual.initBackend.call(p.real.ptr, params)
		if ptr == 0 {
			return 0
		}
		backend := at[backendTable](ptr)
		backend.device = p.ptr
		if p.interceptor.Load() != nil {
			p.compute, p.optimize = backend.compute, backend.optimize
			backend.compute, backend.optimize = compute, optimize
		}
		return ptr
	})
	table.supportsBuft = callback(func(_, buft uintptr) uintptr {
		if buft == p.weights && p.interceptor.Load() != nil {
			return 1
		}
		return actual.supportsBuft.call(p.real.ptr, buft) & 0xff
	})
	return uintptr(unsafe.Pointer(table))
}

// copyBufferType makes pinned memory under another name. The scheduler must go on copying the graph's inputs, which
// lie in the real pinned type.
func (p *Proxy) copyBufferType(heap *Heap, hostType uintptr) uintptr {
	table := (*bufferTypeTable)(heap.take(int(unsafe.Sizeof(bufferTypeTable{}))))
	cloneTable(table, at[bufferTypeTable](hostType))
	// llama.cpp tells buffer types apart by their names.
	label := p.Name + "_Experts"
	name := heap.take(len(label) + 1)
	copy(unsafe.Slice((*byte)(name), len(label)), label)
	table.name = callback(func(uintptr) uintptr { return uintptr(name) })
	table.allocN = 0
	if table.maxSize == 0 {
		table.maxSize = callback(func(uintptr) uintptr { return pinBytes })
	}
	table.alloc = callback(func(_, bytes uintptr) uintptr {
		buffer := p.lib.fn.buftAlloc.call(hostType, bytes)
		if buffer == 0 {
			return 0
		}
		// A backend that cannot pin returns ordinary memory, of the CPU's type.
		typ := p.lib.fn.bufferType.call(buffer) // ggml_backend_buffer_type_t ggml_backend_buffer_get_type(buffer)
		if typ != hostType {
			p.unpinned.Add(int64(bytes))
		}
		// The type is the first word after the buffer's functions, whose number differs between builds.
		words := bufferWords(buffer)
		p.typeWord = slices.Index(words, typ)
		words[p.typeWord] = p.weights
		return buffer
	})
	return uintptr(unsafe.Pointer(table))
}

// bufferWords views a struct ggml_backend_buffer; it is at least this long.
func bufferWords(buffer uintptr) []uintptr {
	return unsafe.Slice(at[uintptr](buffer), 15)
}

// cloneTable copies bytes, since an assignment may skip blank fields.
func cloneTable[T deviceTable | bufferTypeTable](to, from *T) {
	size := unsafe.Sizeof(*from)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(to)), size), unsafe.Slice((*byte)(unsafe.Pointer(from)), size))
}

func callback[F func(uintptr) uintptr | func(_, _ uintptr) uintptr | func(_, _, _ uintptr) uintptr](f F) function {
	return function(purego.NewCallback(f))
}

func (p *Proxy) onOptimize(backend, graph, params uintptr) uintptr {
	if p.optimize != 0 {
		p.optimize.call(backend, graph, params)
	}
	if i := p.interceptor.Load(); i != nil {
		(*i).Prepare(at[Graph](graph))
	}
	return 0
}

func (p *Proxy) onCompute(backend, graph uintptr) uintptr {
	const success, failed = 0, ^uintptr(0) // enum ggml_status
	i := p.interceptor.Load()
	if i == nil || !(*i).Compute(Stream{lib: p.lib, ptr: backend, compute: p.compute}, at[Graph](graph)) {
		return failed
	}
	return success
}

// Intercept sets the Interceptor for contexts created from now on; nil removes it. Free those contexts first.
func (p *Proxy) Intercept(i Interceptor) {
	if i == nil {
		p.interceptor.Store(nil)
		return
	}
	p.interceptor.Store(&i)
}

// Real is the device behind the proxy.
func (p *Proxy) Real() Device { return p.real }

// WeightsHandle is the ggml_backend_buffer_type_t for the weights to intercept, for the llama binding.
func (p *Proxy) WeightsHandle() uintptr { return p.weights }

// TakeUnpinned returns how many bytes of weights the OS refused to pin since the last call.
func (p *Proxy) TakeUnpinned() int64 { return p.unpinned.Swap(0) }

// Holds reports whether a tensor lies in the proxy's host memory.
func (p *Proxy) Holds(t *Tensor) bool {
	return t != nil && t.buffer != 0 && bufferWords(t.buffer)[p.typeWord] == p.weights
}

// Locate returns the buffer of a tensor that the proxy Holds, and the tensor's offset in it. The model owns the
// buffer.
func (p *Proxy) Locate(t *Tensor) (Buffer, int64) {
	b := p.lib.buffer(t.buffer, true)
	return b, int64(t.data - b.base)
}
