package ggml

import (
	"maps"
	"unsafe"

	"github.com/ebitengine/purego"
)

// deviceTable mirrors struct ggml_backend_device.
type deviceTable struct {
	_            [5]uintptr // name, description, memory, type, props
	initBackend  function
	bufferType   function
	hostType     function
	fromPointer  function
	_            uintptr // supports_op
	supportsBuft function
	_            [6]uintptr // offload_op, three event functions, reg, context
}

// backendTable mirrors struct ggml_backend.
type backendTable struct {
	_        [3]uintptr // guid, name, free
	copies   [5]function
	_        [5]uintptr // synchronize, four plan functions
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
	_       [3]uintptr // two size functions, is_host
	device  uintptr
	_       uintptr // context
}

// Interceptor takes over the graphs that llama.cpp sends to a Proxy. It is called on the goroutine that calls
// llama.cpp.
type Interceptor interface {
	// Prepare sees each new graph before it has memory, and may reorder its nodes. A context shows its graphs as it is
	// created.
	Prepare(g *Graph)
	// Compute queues the graph's work on the context's own stream, and reports whether it could.
	Compute(s Stream, g *Graph) bool
	// MakeRoom comes before llama.cpp allocates a part of the compute buffer, which will then have that many bytes.
	// Nothing is queued on the context's stream. Only an Interceptor given to TrackCompute is asked.
	MakeRoom(computeBytes int64)
}

// Proxy is a GPU as llama.cpp sees it, with one difference: it claims to compute on weights that lie in its own
// kinds of host memory, pinned or mapped from their file, and hands each graph to an Interceptor that makes the claim true. The scheduler then
// sends it whole graphs, with no split at the experts. Without an Interceptor it is the plain device.
//
// Its tables are copies of the real ones, so all other calls go straight to the backend. A proxy serves one model, and
// the goroutine that drives that model's contexts calls its methods.
type Proxy struct {
	Device // stands for the proxy: hand it to llama.cpp

	real     Device
	pinned   uintptr // the three buffer types
	unpinned uintptr
	mapped   uintptr
	kv       hostedKV
	host     hostMemory
	pinner   pinner
	typeWord int // where a buffer keeps its type

	next     Interceptor             // for the next context
	streams  map[uintptr]Interceptor // by ggml_backend_t
	compute  function                // the real backend's, learnt from its first stream
	optimize function
	rough    bool // see Rough
	buffer   computeBuffer
	move     move
	carrier  carrier
	copies   sharedCopies
	void     voidFunctions
}

// Proxy returns a proxy of the device, or false if the device has no pinned memory. The caller closes it.
func (d Device) Proxy(cpu Device) (*Proxy, bool) {
	l := d.lib
	l.mu.Lock()
	defer l.mu.Unlock()
	if idle := l.idleProxies[d.ptr]; len(idle) > 0 {
		l.idleProxies[d.ptr] = idle[1:]
		return idle[0], true
	}
	hostType := l.fn.devHost.call(d.ptr)
	if hostType == 0 {
		return nil, false
	}
	p := &Proxy{Device: d, real: d, streams: map[uintptr]Interceptor{}, copies: sharedCopies{}}
	heap := l.NewHeap()
	p.ptr = p.copyDevice(heap)
	p.pinned = p.pinnedType(heap, hostType)
	p.unpinned = p.unpinnedType(heap, hostType)
	p.mapped = p.mappedType(heap, cpu)
	p.kv.kind = p.kvType(heap, hostType)
	p.buffer.kind = p.computeType(heap)
	p.host = p.newHostMemory(heap, hostType)
	p.carrier = p.newCarrier()
	p.void = newVoidFunctions()
	return p, true
}

// Close follows the freeing of the proxy's model. The proxy is kept for the next model, since callbacks cannot be freed.
func (p *Proxy) Close() {
	l := p.lib
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idleProxies[p.real.ptr] = append(l.idleProxies[p.real.ptr], p)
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
		if p.next != nil {
			p.streams[ptr] = p.next
			p.compute, p.optimize = backend.compute, backend.optimize
			backend.compute, backend.optimize = compute, optimize
		}
		if p.tracksNext() {
			p.buffer.stream = Stream{lib: p.lib, ptr: ptr}
		}
		if p.buffer.standIn.active {
			p.buffer.standIn.adopt(backend)
		}
		return ptr
	})
	table.bufferType = callback(func(uintptr) uintptr {
		if p.tracksNext() {
			return p.buffer.kind
		}
		return actual.bufferType.call(p.real.ptr)
	})
	table.hostType = callback(func(uintptr) uintptr {
		if p.tracksNext() {
			return p.host.kind
		}
		return actual.hostType.call(p.real.ptr)
	})
	table.supportsBuft = callback(func(_, buft uintptr) uintptr {
		if (p.hosts(buft) || buft == p.kv.kind) && p.next != nil {
			return 1
		}
		return actual.supportsBuft.call(p.real.ptr, buft) & 0xff
	})
	return uintptr(unsafe.Pointer(table))
}

func (p *Proxy) tracksNext() bool { return p.next != nil && p.next == p.buffer.owner }

// cloneTable copies bytes, since an assignment may skip blank fields.
func cloneTable[T deviceTable | bufferTypeTable](to, from *T) {
	size := unsafe.Sizeof(*from)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(to)), size), unsafe.Slice((*byte)(unsafe.Pointer(from)), size))
}

type cFunction interface {
	func(uintptr) uintptr | func(_, _ uintptr) uintptr | func(_, _, _ uintptr) uintptr | func(_, _, _, _ uintptr) uintptr | func(_, _, _, _, _ uintptr) uintptr
}

func callback[F cFunction](f F) function {
	return function(purego.NewCallback(f))
}

func (p *Proxy) onOptimize(backend, graph, params uintptr) uintptr {
	if p.optimize != 0 && !p.rough {
		p.optimize.call(backend, graph, params)
	}
	i := p.streams[backend]
	if i == p.buffer.owner {
		p.buffer.planning()
	}
	i.Prepare(at[Graph](graph))
	return 0
}

// Rough says whether the layouts that follow will be discarded. The backend then does not reorder their graphs, which takes
// Vulkan about as long as llama.cpp needs to build them.
func (p *Proxy) Rough(discarded bool) { p.rough = discarded }

func (p *Proxy) onCompute(backend, graph uintptr) uintptr {
	const success, failed = 0, ^uintptr(0) // enum ggml_status
	if !p.streams[backend].Compute(Stream{lib: p.lib, ptr: backend, compute: p.compute}, at[Graph](graph)) {
		return failed
	}
	return success
}

// Intercept gives the contexts that are created from now on to an Interceptor.
func (p *Proxy) Intercept(i Interceptor) { p.next = i }

// Release forgets an Interceptor, whose contexts must have been freed.
func (p *Proxy) Release(i Interceptor) {
	maps.DeleteFunc(p.streams, func(_ uintptr, other Interceptor) bool { return other == i })
	if p.next == i {
		p.next = nil
	}
	if p.buffer.owner == i {
		p.buffer = computeBuffer{kind: p.buffer.kind}
	}
}

// Real is the device behind the proxy.
func (p *Proxy) Real() Device { return p.real }
