package ggml

import "unsafe"

// mostPieceBytes is the most that is pinned in one piece, so that a limit or a refusal leaves the earlier pieces pinned.
const mostPieceBytes = 4 << 30

// Pinning is what became of the weights that a load put in a proxy's RAM.
type Pinning struct {
	PinnedBytes   int64
	UnpinnedBytes int64
	Refused       bool // the driver refused before the limit was reached
}

// pinner is a proxy's account of the load under way. Only the goroutine that loads uses it.
type pinner struct {
	Pinning
	limitBytes int64
}

// pieceBytes divides the limit evenly, so that whole pieces nearly fill it.
func (a pinner) pieceBytes() int64 {
	if a.limitBytes < mostPieceBytes/4 {
		return mostPieceBytes
	}
	return a.limitBytes / ((a.limitBytes-1)/mostPieceBytes + 1)
}

// pinnedType makes pinned memory under another name. The scheduler must go on copying the graph's inputs, which
// lie in the real pinned type.
func (p *Proxy) pinnedType(heap *Heap, hostType uintptr) uintptr {
	table := renamedType(heap, hostType, p.Name+"_Experts")
	if table.maxSize == 0 {
		table.maxSize = callback(func(uintptr) uintptr { return uintptr(p.pinner.pieceBytes()) })
	}
	table.alloc = callback(func(_, bytes uintptr) uintptr { return p.allocateWeights(hostType, bytes) })
	return uintptr(unsafe.Pointer(table))
}

// unpinnedType is the type of the pieces that are ordinary RAM. It keeps the CPU's alignment: with the driver's, which
// may be a page, ggml would start the tensors late in the piece and run past its end.
func (p *Proxy) unpinnedType(heap *Heap, hostType uintptr) uintptr {
	table := renamedType(heap, p.lib.fn.cpuBuft.call(), p.Name+"_Experts_Unpinned")
	table.device = at[bufferTypeTable](hostType).device
	return uintptr(unsafe.Pointer(table))
}

// allocateWeights pins a piece if it is within the limit. A driver cannot be left to say when to stop: AMD's on Linux
// accepts more than it can use and loses the device later, and after Windows has refused, other allocations fail too.
func (p *Proxy) allocateWeights(hostType, bytes uintptr) uintptr {
	account := &p.pinner
	wanted := hostType
	if account.Refused || account.PinnedBytes+int64(bytes) > account.limitBytes {
		wanted = p.lib.fn.cpuBuft.call()
	}
	buffer := p.lib.fn.buftAlloc.call(wanted, bytes)
	if buffer == 0 {
		return 0
	}
	// A backend that cannot pin returns ordinary memory, of the CPU's type.
	if p.lib.fn.bufferType.call(buffer) == hostType {
		account.PinnedBytes += int64(bytes)
		p.retype(buffer, p.pinned)
		return buffer
	}
	account.UnpinnedBytes += int64(bytes)
	account.Refused = account.Refused || wanted == hostType
	p.retype(buffer, p.unpinned)
	return buffer
}

// StartPinning begins a load, which may pin that many bytes of weights. The rest go to ordinary RAM.
func (p *Proxy) StartPinning(limitBytes int64) { p.pinner = pinner{limitBytes: limitBytes} }

// Pinning says what became of the weights since StartPinning.
func (p *Proxy) Pinning() Pinning { return p.pinner.Pinning }

// Pinned reports whether a tensor that the proxy Holds lies in memory that is pinned for its card, so that the card
// copies it without the CPU's help. It can differ between the tensors of one layer.
func (p *Proxy) Pinned(t *Tensor) bool { return p.typeOf(t) == p.pinned }

// Pins reports whether the backend's pinned memory serves this device. Vulkan's serves only its first one.
func (d Device) Pins() bool {
	hostType := d.lib.fn.devHost.call(d.ptr)
	return hostType != 0 && (d.Backend != Vulkan || d.Name == Vulkan+"0")
}
