package ggml

import (
	"cmp"
	"errors"
	"slices"
	"unsafe"
)

// cargo is a context's state on its way to the next. llama.cpp takes it for saved in a Room, but those pages are never
// touched: its tensors lie in the stock's pieces, which the card copies at the link's full speed.
type cargo struct {
	pieceBytes int64
	rooms      []Buffer
	runs       []run // in the order of their addresses, while they are restored
	heldBytes  int64
	givenBytes int64
}

// run is a stretch of a room, and the bytes that stand for it.
type run struct {
	address uintptr
	bytes   []byte
}

func (c *cargo) close() {
	for i := range c.rooms {
		c.rooms[i].Close()
	}
	*c = cargo{}
}

// Room returns memory for llama.cpp to save a sequence in under Proxy.Carry, or nil. It lasts until Drop.
func (s *Stock) Room(bytes int) []byte {
	b := s.lib.allocate(s.lib.fn.cpuBuft.call(), int64(bytes), true)
	s.cargo.rooms = append(s.cargo.rooms, b)
	return b.Bytes()
}

// hold returns the memory that stands for the first of some bytes at an address: at least one of them.
func (s *Stock) hold(address uintptr, bytes int64) []byte {
	c := &s.cargo
	piece, offset := int(c.heldBytes/c.pieceBytes), c.heldBytes%c.pieceBytes
	if piece >= len(s.pieces) || !c.inRoom(address) {
		return unsafe.Slice(at[byte](address), bytes)
	}
	b := s.pieces[piece].Bytes()[offset:min(offset+bytes, c.pieceBytes)]
	c.runs = append(c.runs, run{address, b})
	c.heldBytes += int64(len(b))
	return b
}

func (c *cargo) inRoom(address uintptr) bool {
	return slices.ContainsFunc(c.rooms, func(b Buffer) bool { return address-b.base < uintptr(b.size) })
}

// give is hold's counterpart.
func (s *Stock) give(address uintptr, bytes int64) []byte {
	c := &s.cargo
	i, _ := slices.BinarySearchFunc(c.runs, address+1, func(r run, end uintptr) int { return cmp.Compare(r.address+uintptr(len(r.bytes)), end) })
	if i == len(c.runs) || c.runs[i].address > address {
		if i < len(c.runs) {
			bytes = min(bytes, int64(c.runs[i].address-address))
		}
		return unsafe.Slice(at[byte](address), bytes)
	}
	b := c.runs[i].bytes[address-c.runs[i].address:]
	b = b[:min(int64(len(b)), bytes)]
	c.givenBytes += int64(len(b))
	return b
}

// Unload runs restore, which gives every saved sequence to the proxies' contexts under Proxy.Carry.
func (s *Stock) Unload(restore func() error) error {
	c := &s.cargo
	slices.SortFunc(c.runs, func(a, b run) int { return cmp.Compare(a.address, b.address) })
	c.givenBytes = 0
	if err := restore(); err != nil {
		return err
	}
	if c.givenBytes != c.heldBytes {
		return errors.New("llama.cpp has read a saved state in another way than it wrote it")
	}
	return nil
}

// carrier takes the place of the functions with which llama.cpp reads and writes a context's state.
type carrier struct {
	get, set function
	hooked   map[uintptr][]uintptr // each buffer's own functions
}

func (p *Proxy) newCarrier() carrier {
	// void f(ggml_backend_buffer_t, struct ggml_tensor *, void * data, size_t offset, size_t size)
	hook := func(word int, locate func(*Stock, uintptr, int64) []byte) function {
		return callback(func(buffer, tensor, data, offset, bytes uintptr) uintptr {
			for end := data + bytes; data < end; {
				b := locate(p.move.stock, data, int64(end-data))
				inStock := address(b) != data
				if word == setWord && inStock && p.uploadsFromStock(at[Tensor](tensor)) {
					p.buffer.stream.Upload(at[Tensor](tensor), int64(offset), b)
				} else {
					function(p.carrier.hooked[buffer][word]).call(buffer, tensor, address(b), offset, uintptr(len(b)))
				}
				data += uintptr(len(b))
				offset += uintptr(len(b))
			}
			return 0
		})
	}
	return carrier{get: hook(getWord, (*Stock).hold), set: hook(setWord, (*Stock).give), hooked: map[uintptr][]uintptr{}}
}

// uploadsFromStock reports whether the card can fetch a tensor's state from the stock by itself. A buffer's own function
// would leave that to the CPU on Vulkan, even from pinned memory.
func (p *Proxy) uploadsFromStock(t *Tensor) bool {
	return p.move.stock.pinnedFor == p.real.ptr && !p.HoldsKV(t)
}

// Carry has the tracked context's state go to the stock of the present move when llama.cpp saves it, and come from there
// when it restores it, until the returned function is called. The context must last until then.
func (p *Proxy) Carry() (end func()) {
	for _, buffer := range p.buffer.state {
		words := bufferWords(buffer)[:p.typeWord]
		p.carrier.hooked[buffer] = slices.Clone(words)
		words[setWord] = uintptr(p.carrier.set)
		words[getWord] = uintptr(p.carrier.get)
		clear(words[batchWords:]) // ggml then does their work with those two
	}
	return func() {
		p.buffer.stream.Synchronize()
		for buffer, words := range p.carrier.hooked {
			copy(bufferWords(buffer), words)
		}
		clear(p.carrier.hooked)
	}
}
