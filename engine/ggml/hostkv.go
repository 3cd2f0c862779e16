package ggml

import (
	"strings"
	"unsafe"
)

// hostedKV is a proxy's buffer type for keys and values in RAM.
type hostedKV struct {
	kind       uintptr
	allocating bool // the keys and values themselves
}

// mostKVPieceBytes is within what every driver pins at once.
const mostKVPieceBytes = 1 << 30

// kvType keeps the CPU's alignment, as unpinnedType does. llama.cpp also asks the type of the keys for memory for the
// rotations of an int8 KV, which the card multiplies by, so those go to the card.
func (p *Proxy) kvType(heap *Heap, hostType uintptr) uintptr {
	table := renamedType(heap, p.lib.fn.cpuBuft.call(), p.Name+"_Streamed")
	table.device = at[bufferTypeTable](hostType).device
	table.maxSize = callback(func(uintptr) uintptr { return mostKVPieceBytes })
	table.alloc = callback(func(_, bytes uintptr) uintptr {
		if !p.kv.allocating {
			return p.lib.fn.buftAlloc.call(p.lib.fn.devBuft.call(p.real.ptr), bytes)
		}
		buffer := p.allocateWeights(hostType, bytes)
		if buffer != 0 {
			p.retype(buffer, p.kv.kind)
		}
		return buffer
	})
	return uintptr(unsafe.Pointer(table))
}

// HostKV follows TrackCompute, and has that context keep its keys and values in the proxy's RAM, of which it may pin so
// many bytes. Its other state stays on the card. The Interceptor must then serve every node that uses them.
func (p *Proxy) HostKV(pinLimitBytes int64) {
	p.buffer.hostsKV = true
	p.StartPinning(pinLimitBytes)
}

// allocateState gives memory to the tensors of one of a context's caches. llama.cpp names those of attention
// "cache_k_l3" and so on, and keeps an indexer's keys and recurrent state in caches of their own.
func (p *Proxy) allocateState(plain, tensors, count uintptr) uintptr {
	kind := plain
	if p.buffer.hostsKV && int32(count) > 0 && strings.HasPrefix((*at[*Tensor](tensors)).Name(), "cache_k_l") {
		kind = p.kv.kind
		p.kv.allocating = true
		defer func() { p.kv.allocating = false }()
	}
	// ggml_backend_buffer_t ggml_backend_buft_alloc_buffer_n(buft, struct ggml_tensor ** tensors, int n_tensors)
	return p.lib.fn.buftAllocN.call(kind, tensors, count)
}

// HoldsKV reports whether a tensor is, or is a view of, keys or values that HostKV has put in RAM.
func (p *Proxy) HoldsKV(t *Tensor) bool {
	return t != nil && t.Owner().buffer != 0 && p.typeOf(t.Owner()) == p.kv.kind
}
