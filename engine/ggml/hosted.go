package ggml

import (
	"slices"
	"unsafe"
)

// renamedType copies a buffer type. llama.cpp tells buffer types apart by their names.
func renamedType(heap *Heap, original uintptr, label string) *bufferTypeTable {
	table := (*bufferTypeTable)(heap.take(int(unsafe.Sizeof(bufferTypeTable{}))))
	cloneTable(table, at[bufferTypeTable](original))
	name := heap.take(len(label) + 1)
	copy(unsafe.Slice((*byte)(name), len(label)), label)
	table.name, table.allocN = callback(func(uintptr) uintptr { return uintptr(name) }), 0
	return table
}

// mappedType makes a model file's mapping a buffer type of the proxy's. llama.cpp leaves weights in the mapping only
// if their type is the usual one of its device, so the type gets a copy of the CPU that says so.
func (p *Proxy) mappedType(heap *Heap, cpu Device) uintptr {
	plain, actual := p.lib.fn.cpuBuft.call(), at[deviceTable](cpu.ptr)
	table := renamedType(heap, plain, p.Name+"_Experts_Mapped")
	device := (*deviceTable)(heap.take(int(unsafe.Sizeof(*actual))))
	cloneTable(device, actual)
	table.device = uintptr(unsafe.Pointer(device))
	claim := func(buffer uintptr) uintptr {
		if buffer != 0 {
			p.retype(buffer, p.mapped)
		}
		return buffer
	}
	table.alloc = callback(func(_, bytes uintptr) uintptr { return claim(p.lib.fn.buftAlloc.call(plain, bytes)) })
	device.bufferType = callback(func(uintptr) uintptr { return p.mapped })
	device.fromPointer = callback(func(_, start, bytes, largest uintptr) uintptr {
		return claim(actual.fromPointer.call(cpu.ptr, start, bytes, largest))
	})
	return uintptr(unsafe.Pointer(table))
}

// retype gives a buffer another type.
func (p *Proxy) retype(buffer, to uintptr) {
	was := p.lib.fn.bufferType.call(buffer) // ggml_backend_buffer_type_t ggml_backend_buffer_get_type(buffer)
	// The type is the first word after the buffer's functions, whose number differs between builds.
	words := bufferWords(buffer)
	p.typeWord = slices.Index(words, was)
	words[p.typeWord] = to
}

// setSize changes the size that a buffer claims.
func (p *Proxy) setSize(buffer, bytes uintptr) {
	const sizeWord = 2 // after a buffer's type come its context and its size
	bufferWords(buffer)[p.typeWord+sizeWord] = bytes
}

// The places of a buffer's functions among its words. Those from batchWords on serve several tensors at once, and may be missing.
const freeWord, initWord, fillWord, setWord, getWord, clearWord, batchWords = 0, 2, 3, 4, 5, 9, 11

// bufferWords views a struct ggml_backend_buffer; it is at least this long.
func bufferWords(buffer uintptr) []uintptr {
	return unsafe.Slice(at[uintptr](buffer), 17)
}

// WeightsHandle is the ggml_backend_buffer_type_t for the weights to intercept, for the llama binding.
func (p *Proxy) WeightsHandle(mapped bool) uintptr {
	if mapped {
		return p.mapped
	}
	return p.pinned
}

// typeOf is the type of the buffer of a tensor that has one.
func (p *Proxy) typeOf(t *Tensor) uintptr { return bufferWords(t.buffer)[p.typeWord] }

// hosts reports whether a buffer type is one of the proxy's own.
func (p *Proxy) hosts(bufferType uintptr) bool {
	return bufferType == p.pinned || bufferType == p.unpinned || bufferType == p.mapped
}

// Holds reports whether a tensor lies in the proxy's host memory.
func (p *Proxy) Holds(t *Tensor) bool { return t != nil && t.buffer != 0 && p.hosts(p.typeOf(t)) }

// Maps reports whether a tensor that the proxy Holds lies in its file's mapping.
func (p *Proxy) Maps(t *Tensor) bool { return p.typeOf(t) == p.mapped }

// Locate returns the buffer of a tensor that the proxy Holds, and the tensor's offset in it. The model owns the
// buffer.
func (p *Proxy) Locate(t *Tensor) (Buffer, int64) {
	b := p.lib.buffer(t.buffer, true)
	return b, int64(t.data - b.base)
}
