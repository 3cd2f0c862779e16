package ggml

import "unsafe"

// standIn takes the place of the tracked context's compute buffer while that context is made. llama.cpp lays the buffer
// out for its longest pass, for which the card may have no room. A stand-in has the size, but no memory.
type standIn struct {
	active bool
	copies [5]function // those of the context's stream
}

// voidFunctions are those of a buffer that drops what is written, and reads as zeros.
type voidFunctions struct{ write, read function }

func newVoidFunctions() voidFunctions {
	return voidFunctions{
		write: callback(func(uintptr) uintptr { return 0 }),
		read: callback(func(_, _, data, _, bytes uintptr) uintptr {
			clear(unsafe.Slice(at[byte](data), bytes))
			return 0
		}),
	}
}

// BeginStandIn follows TrackCompute. ComputeBytes is then only claimed, and the Interceptor must compute nothing.
func (p *Proxy) BeginStandIn() { p.buffer.standIn.active = true }

// EndStandIn follows the making of the context, if that succeeded. DiscardCompute must come next.
func (p *Proxy) EndStandIn() {
	if s := p.buffer.standIn; s.active {
		at[backendTable](p.buffer.stream.ptr).copies = s.copies
	}
	p.buffer.standIn = standIn{}
}

// adopt takes away a stream's queued copies, which would reach the driver. ggml then uses each buffer's own functions.
func (s *standIn) adopt(stream *backendTable) {
	s.copies = stream.copies
	clear(stream.copies[:])
}

func (p *Proxy) allocateStandIn(plain, bytes uintptr) uintptr {
	const realBytes = 256
	buffer := p.lib.fn.buftAlloc.call(plain, realBytes)
	if buffer == 0 {
		return 0
	}
	p.retype(buffer, plain) // which finds where its functions end
	words := bufferWords(buffer)
	clear(words[initWord:p.typeWord])
	for _, word := range []int{fillWord, setWord, clearWord} {
		words[word] = uintptr(p.void.write)
	}
	words[getWord] = uintptr(p.void.read)
	p.setSize(buffer, bytes)
	return buffer
}
