package ggml

import "unsafe"

// move is what a proxy knows while one context is replaced with the next. A reply may be waiting for that, so nothing is
// pinned that can do without, and nothing is cleared twice.
type move struct {
	stock  *Stock           // nil between moves
	zeroed map[uintptr]bool // buffers of the streamed KV that came from the stock, until llama.cpp asks to clear them
}

// hostMemory is the buffer type for the tracked context's inputs and outputs. It hands llama.cpp views, so that the memory
// can outlive the context.
type hostMemory struct {
	kind   uintptr
	blocks map[uintptr]Buffer // by view
}

// BeginMove comes before the tracked context's state is saved for the next.
func (p *Proxy) BeginMove(s *Stock) { p.move = move{stock: s, zeroed: map[uintptr]bool{}} }

// EndMove follows the restoring of that state.
func (p *Proxy) EndMove() { p.move = move{} }

func (p *Proxy) newHostMemory(heap *Heap, pinnedType uintptr) hostMemory {
	free := callback(func(view uintptr) uintptr {
		p.freeHost(view)
		return 0
	})
	clearView := callback(func(view, _ uintptr) uintptr { // llama.cpp clears to nothing but zero
		zero(p.lib.buffer(view, true).Bytes())
		return 0
	})
	table := (*bufferTypeTable)(heap.take(int(unsafe.Sizeof(bufferTypeTable{}))))
	cloneTable(table, at[bufferTypeTable](pinnedType))
	table.allocN = 0
	table.alloc = callback(func(_, bytes uintptr) uintptr {
		block := p.hostBlock(pinnedType, int64(bytes))
		if block.ptr == 0 {
			return 0
		}
		view := p.lib.fn.fromPointer.call(block.base, bytes) // ggml_backend_buffer_t ggml_backend_cpu_buffer_from_ptr(void *, size_t)
		p.retype(view, p.lib.fn.bufferType.call(block.ptr))
		bufferWords(view)[freeWord] = uintptr(free)
		bufferWords(view)[clearWord] = uintptr(clearView)
		p.host.blocks[view] = block
		return view
	})
	return hostMemory{kind: uintptr(unsafe.Pointer(table)), blocks: map[uintptr]Buffer{}}
}

// hostBlock gives a new context the memory of the last. Inputs that have outgrown it are left unpinned, since a reply
// would wait for the pinning.
func (p *Proxy) hostBlock(pinnedType uintptr, bytes int64) Buffer {
	stock := p.move.stock
	if stock == nil {
		return p.lib.allocate(pinnedType, bytes, true)
	}
	if block := takeFitting(&stock.spare, bytes); block.ptr != 0 {
		return block
	}
	return p.lib.allocate(p.lib.fn.cpuBuft.call(), bytes, true)
}

func (p *Proxy) freeHost(view uintptr) {
	block := p.host.blocks[view]
	delete(p.host.blocks, view)
	if stock := p.move.stock; stock != nil && p.lib.fn.bufferType.call(block.ptr) != p.lib.fn.cpuBuft.call() {
		stock.spare = append(stock.spare, block)
		return
	}
	block.Close()
}
