package tier

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/cache"
)

// store is the cache's memory on the card.
type store struct {
	lib      *ggml.Library
	device   ggml.Device
	heap     *ggml.Heap
	layout   cache.Layout
	classes  []cache.Layer // by layer
	chunks   []*chunk
	pools    []*bank
	to, from *ggml.Tensor // describe one copy within the card at a time
}

// chunk is one allocation. It holds its pools, or while it is lent, one layer of a prompt.
type chunk struct {
	buffer ggml.Buffer
	raw    *ggml.Tensor  // all its bytes
	stages map[int]*bank // by class
	lentTo *bank
}

// bank is a run of slots of one class: a tensor for each plane, which stands in for the host's in a product.
type bank struct {
	chunk   *chunk
	slots   int
	planes  []*ggml.Tensor
	offsets []int64 // of each plane in the chunk, and of the end
}

func newStore(lib *ggml.Library, device ggml.Device, layers []*layer, classes []cache.Layer, layout cache.Layout) (*store, error) {
	heap := lib.NewHeap()
	s := &store{lib: lib, device: device, heap: heap, layout: layout, classes: classes, to: heap.Tensor(), from: heap.Tensor()}
	for _, bytes := range layout.Chunks {
		buffer, err := device.Allocate(bytes)
		if err != nil {
			s.close()
			return nil, err
		}
		raw := heap.Tensor().Define(gguf.I8, bytes, 1, 1).Place(buffer, 0)
		s.chunks = append(s.chunks, &chunk{buffer: buffer, raw: raw, stages: map[int]*bank{}})
	}
	for _, p := range layout.Pools {
		b := s.newBank(s.chunks[p.Chunk], p.Offset, layers[p.Layer], p.Slots)
		s.wipe(b)
		s.pools = append(s.pools, b)
	}
	for i, l := range layers {
		l.bank = s.pools[layout.PoolOf[i]]
	}
	return s, nil
}

func (s *store) newBank(c *chunk, offset int64, l *layer, slots int) *bank {
	b := &bank{chunk: c, slots: slots, offsets: s.classes[l.index].Offsets(slots)}
	for i := range b.offsets {
		b.offsets[i] += offset
	}
	for i, p := range l.planes {
		w := p.weights
		b.planes = append(b.planes, s.heap.Tensor().Define(w.Type, w.Shape[0], w.Shape[1], int64(slots)).Place(c.buffer, b.offsets[i]))
	}
	return b
}

// wipe readies memory that held something else. A kernel that reads past an expert's end would find bytes of
// another type there, and 0 times a scale that reads as NaN is NaN. No queued work may be using the bank.
func (s *store) wipe(b *bank) {
	for i, p := range b.planes {
		if s.device.Overreads(p) {
			s.lib.Zero(b.chunk.raw, b.offsets[i], b.offsets[i+1]-b.offsets[i])
		}
	}
}

// upload queues a run of experts from the host into a run of slots. Planes of one size that are evenly spaced on
// the host go as one copy: each copy costs the link a pause.
func (s *store) upload(stream link, l *layer, expert int32, b *bank, slot int32, count int) {
	for i := 0; i < len(l.planes); {
		first := l.planes[i]
		rows := ggml.Rows{Count: 1, Bytes: first.expertBytes() * int64(count), TensorStride: b.offsets[i+1] - b.offsets[i], HostStride: first.weights.Bytes()}
		for _, p := range l.planes[i+1:] {
			if p.buffer != first.buffer || p.expertBytes() != first.expertBytes() || p.offset != first.offset+rows.Count*rows.HostStride {
				break
			}
			rows.Count++
		}
		offset := b.offsets[i] + int64(slot)*first.expertBytes()
		if rows.Count == 1 {
			stream.Upload(b.chunk.raw, offset, first.from(expert)[:rows.Bytes])
		} else {
			stream.UploadRows(b.chunk.raw, offset, first.from(expert), rows)
		}
		i += int(rows.Count)
	}
}

// move queues a copy of one expert between two banks of its class.
func (s *store) move(stream ggml.Stream, to *bank, toSlot int32, from *bank, fromSlot int32) {
	for i, p := range to.planes {
		bytes := p.Stride[2]
		s.to.Define(gguf.I8, bytes, 1, 1).Alias(p, int64(toSlot)*bytes)
		s.from.Define(gguf.I8, bytes, 1, 1).Alias(from.planes[i], int64(fromSlot)*bytes)
		stream.Copy(s.to, s.from)
	}
}

func (s *store) bytes() int64 {
	var n int64
	for _, c := range s.chunks {
		n += c.buffer.Size()
	}
	return n
}

func (s *store) close() {
	for _, c := range s.chunks {
		c.buffer.Close()
	}
	s.heap.Close()
}
