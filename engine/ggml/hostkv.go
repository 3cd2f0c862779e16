package ggml

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unsafe"
)

// hostedKV is a proxy's buffer type for keys and values in RAM.
type hostedKV struct {
	kind uintptr
	// tensorBytes is 0 unless the keys and values themselves are being allocated. Each tensor gets a buffer of its own,
	// which a Stock can foresee.
	tensorBytes int64
}

// kvType keeps the CPU's alignment, as unpinnedType does. llama.cpp also asks the type of the keys for memory for the
// rotations of an int8 KV, which the card multiplies by, so those go to the card.
func (p *Proxy) kvType(heap *Heap, hostType uintptr) uintptr {
	table := renamedType(heap, p.lib.fn.cpuBuft.call(), p.Name+"_Streamed")
	table.device = at[bufferTypeTable](hostType).device
	table.maxSize = callback(func(uintptr) uintptr { return uintptr(cmp.Or(p.kv.tensorBytes, math.MaxInt64)) })
	clearKV := callback(func(buffer, _ uintptr) uintptr { // llama.cpp clears to nothing but zero
		if !p.move.zeroed[buffer] {
			zero(p.lib.buffer(buffer, true).Bytes())
		}
		delete(p.move.zeroed, buffer)
		return 0
	})
	table.alloc = callback(func(_, bytes uintptr) uintptr {
		if p.kv.tensorBytes == 0 {
			return p.lib.fn.buftAlloc.call(p.lib.fn.devBuft.call(p.real.ptr), bytes)
		}
		buffer := p.allocateKV(hostType, bytes)
		if buffer != 0 {
			p.retype(buffer, p.kv.kind)
			bufferWords(buffer)[clearWord] = uintptr(clearKV)
		}
		return buffer
	})
	return uintptr(unsafe.Pointer(table))
}

func (p *Proxy) allocateKV(hostType, bytes uintptr) uintptr {
	if stock := p.move.stock; stock != nil {
		if b := takeFitting(&stock.kv, int64(bytes)); b.ptr != 0 {
			p.move.zeroed[b.ptr] = true
			return b.ptr
		}
	}
	buffer := p.allocateWeights(hostType, bytes)
	delete(p.move.zeroed, buffer) // it may have the address of one that was freed
	return buffer
}

// KVBytes returns the sizes that the tracked context's keys and values would have with that many cells.
func (p *Proxy) KVBytes(cells int64) (sizes []int64) {
	for _, rowBytes := range p.buffer.kvRows {
		sizes = append(sizes, rowBytes*cells)
	}
	return sizes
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
	all := unsafe.Slice(at[*Tensor](tensors), int32(count))
	attends := len(all) > 0 && strings.HasPrefix(all[0].Name(), "cache_k_l")
	kind := plain
	if attends && p.buffer.hostsKV {
		kind = p.kv.kind
		for _, t := range all {
			p.kv.tensorBytes = max(p.kv.tensorBytes, t.Bytes())
		}
		defer func() { p.kv.tensorBytes = 0 }()
	}
	// ggml_backend_buffer_t ggml_backend_buft_alloc_buffer_n(buft, struct ggml_tensor ** tensors, int n_tensors)
	buffer := p.lib.fn.buftAllocN.call(kind, tensors, count)
	if buffer != 0 && !p.buffer.planned {
		p.noteState(all, attends)
	}
	return buffer
}

func (p *Proxy) noteState(tensors []*Tensor, attends bool) {
	c := &p.buffer
	for _, t := range tensors {
		if t.IsView() || t.buffer == 0 {
			continue
		}
		if !slices.Contains(c.state, t.buffer) {
			c.state = append(c.state, t.buffer)
			p.shareCopies(t)
		}
		if attends {
			c.kvRows = append(c.kvRows, t.Stride[1])
		}
	}
}

// shareCopies has threads save and restore the state in a tensor's buffer where the CPU may do the work: in RAM, and in a
// write to the card, which Vulkan makes through the BAR at about 3 GB/s a thread.
func (p *Proxy) shareCopies(t *Tensor) {
	words := bufferWords(t.buffer)
	p.copies.replace(&words[setWord])
	if p.HoldsKV(t) {
		p.copies.replace(&words[getWord])
	}
}

// HoldsKV reports whether a tensor is, or is a view of, keys or values that HostKV has put in RAM.
func (p *Proxy) HoldsKV(t *Tensor) bool {
	return t != nil && t.Owner().buffer != 0 && p.typeOf(t.Owner()) == p.kv.kind
}
