package tier

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/policy"
	"shale/engine/tier/transfer"
)

// store is the cache's memory on the card.
type store struct {
	lib       *ggml.Library
	newBuffer func(bytes int64) (ggml.Buffer, error)    // on the card
	overreads func(*ggml.Tensor) bool                   // as ggml.Device.Overreads
	zero      func(t *ggml.Tensor, offset, bytes int64) // past every stream
	layers    []*layer
	classes   []policy.Layer // by layer
	layout    policy.Layout
	chunks    []*chunk
	heap      *ggml.Heap
	to, from  *ggml.Tensor // describe one copy within the card at a time
	// generation changes whenever a pool moves.
	generation uint64
}

// chunk is one allocation. It holds its pools, or while it is a stage, one layer of a prefill.
type chunk struct {
	bytes  int64
	buffer ggml.Buffer
	heap   *ggml.Heap    // nil while the chunk is freed
	raw    *ggml.Tensor  // all its bytes
	stages map[int]*bank // by class
	stage  *bank         // the one that it holds now, or nil
	pools  []*bank
}

func (c *chunk) freed() bool { return c.heap == nil }

// bank is a run of slots of one class: a tensor for each plane, which stands in for the host's in a product.
type bank struct {
	chunk   *chunk
	slots   int
	planes  []*ggml.Tensor
	offsets []int64 // of each plane in the chunk, and of the end
}

func newStore(lib *ggml.Library, device ggml.Device, layers []*layer, classes []policy.Layer) *store {
	heap := lib.NewHeap()
	return &store{
		lib: lib, newBuffer: device.Allocate, overreads: device.Overreads, zero: lib.Zero, layers: layers, classes: classes,
		heap: heap, to: heap.Tensor(), from: heap.Tensor(),
	}
}

// arrange gives the store another layout. It keeps the first chunk's memory, whose size is the same in every layout.
// After an error, some chunks are freed.
func (s *store) arrange(layout policy.Layout) error {
	for i := 1; i < len(s.chunks); i++ {
		s.free(i)
	}
	s.chunks = s.chunks[:min(len(s.chunks), 1)]
	for _, bytes := range layout.Chunks[len(s.chunks):] {
		s.chunks = append(s.chunks, &chunk{bytes: bytes})
	}
	s.layout = layout
	s.chunks[0].pools = nil
	return s.restore()
}

// restore gives every chunk its memory and its pools. Those that it was lent hold nothing.
func (s *store) restore() error {
	for i, c := range s.chunks {
		if c.freed() {
			if err := s.allocate(c); err != nil {
				return err
			}
		}
		if c.pools == nil {
			s.addPools(i)
		} else if c.stage == nil {
			continue
		}
		c.stage = nil
		for _, pool := range c.pools {
			s.wipe(pool)
		}
	}
	return nil
}

func (s *store) allocate(c *chunk) (err error) {
	if c.buffer, err = s.newBuffer(c.bytes); err != nil {
		return err
	}
	c.heap = s.lib.NewHeap()
	c.raw = c.heap.Tensor().Define(gguf.I8, c.bytes, 1, 1).Place(c.buffer, 0)
	c.stages = map[int]*bank{}
	return nil
}

func (s *store) addPools(index int) {
	s.generation++
	c := s.chunks[index]
	for i, p := range s.layout.Pools {
		if p.Chunk != index {
			continue
		}
		pool := s.newBank(c, p.Offset, s.layers[p.Layer], p.Slots)
		c.pools = append(c.pools, pool)
		for _, l := range s.layers {
			if s.layout.PoolOf[l.index] == i {
				l.bank = pool
			}
		}
	}
}

// free gives a chunk's memory back to the driver. No queued work may be using it.
func (s *store) free(index int) {
	c := s.chunks[index]
	if c.freed() {
		return
	}
	for _, l := range s.layers {
		if l.bank != nil && l.bank.chunk == c {
			l.bank = nil
		}
	}
	c.buffer.Close()
	c.heap.Close()
	*c = chunk{bytes: c.bytes}
}

// stage makes a chunk hold all experts of a layer's class, and reports whether it held something else.
func (s *store) stage(index int, l *layer) (b *bank, changed bool) {
	c := s.chunks[index]
	if c.stages[l.class] == nil {
		c.stages[l.class] = s.newBank(c, 0, l, l.experts)
	}
	changed = c.stage != c.stages[l.class]
	c.stage = c.stages[l.class]
	return c.stage, changed
}

// stages is how many chunks can be stages now.
func (s *store) stages() int {
	if s.layout.Stages == 2 && s.chunks[1].freed() {
		return 1
	}
	return s.layout.Stages
}

// slots is the size of a layer's pool.
func (s *store) slots(l *layer) int { return s.layout.Pools[s.layout.PoolOf[l.index]].Slots }

func (s *store) newBank(c *chunk, offset int64, l *layer, slots int) *bank {
	b := &bank{chunk: c, slots: slots, offsets: s.classes[l.index].Offsets(slots)}
	for i := range b.offsets {
		b.offsets[i] += offset
	}
	for i, p := range l.planes {
		w := p.weights
		b.planes = append(b.planes, c.heap.Tensor().Define(w.Type, w.Shape[0], w.Shape[1], int64(slots)).Place(c.buffer, b.offsets[i]))
	}
	return b
}

// wipe readies memory that held something else. A kernel that reads past an expert's end would find bytes of
// another type there, and 0 times a scale that reads as NaN is NaN. No queued work may be using the bank.
func (s *store) wipe(b *bank) {
	for i, p := range b.planes {
		if s.overreads(p) {
			s.zero(b.chunk.raw, b.offsets[i], b.offsets[i+1]-b.offsets[i])
		}
	}
}

// wipeGaps is wipe for a part of a layer's bank whose every slot is about to be filled. It is queued, so earlier work may be
// using the bank.
func (s *store) wipeGaps(link transfer.Link, l *layer, b *bank, part part, zeros []byte) {
	for i, p := range b.planes {
		if end := b.offsets[i] + p.Bytes(); part.has(l, i) && s.overreads(p) {
			link.Upload(b.chunk.raw, end, zeros[:b.offsets[i+1]-end])
		}
	}
}

// upload queues a run of experts from the host into a run of slots.
func (s *store) upload(link transfer.Link, l *layer, expert int32, b *bank, slot int32, count int) {
	s.uploadPart(link, l, wholeExpert, run{expert, count}, b, slot)
}

// run is some experts that follow each other.
type run struct {
	first int32
	count int
}

// uploadPart is upload for some of the planes. Those of one size that are evenly spaced on the host go as one copy: each
// copy costs the link a pause.
func (s *store) uploadPart(link transfer.Link, l *layer, part part, experts run, b *bank, slot int32) {
	for i := 0; i < len(l.planes); {
		if !part.has(l, i) {
			i++
			continue
		}
		first := l.planes[i]
		rows := ggml.Rows{Count: 1, Bytes: first.expertBytes() * int64(experts.count), TensorStride: b.offsets[i+1] - b.offsets[i], HostStride: first.weights.Bytes()}
		for j, p := range l.planes[i+1:] {
			if !part.has(l, i+1+j) || p.buffer != first.buffer || p.expertBytes() != first.expertBytes() || p.offset != first.offset+rows.Count*rows.HostStride {
				break
			}
			rows.Count++
		}
		offset := b.offsets[i] + int64(slot)*first.expertBytes()
		if rows.Count == 1 {
			link.Upload(b.chunk.raw, offset, first.from(experts.first)[:rows.Bytes])
		} else {
			link.UploadRows(b.chunk.raw, offset, first.from(experts.first), rows)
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

// bytes is the cache's size, with the chunks that are freed.
func (s *store) bytes() (bytes int64) {
	for _, c := range s.chunks {
		bytes += c.bytes
	}
	return bytes
}

func (s *store) freedBytes() (bytes int64) {
	for _, c := range s.chunks {
		if c.freed() {
			bytes += c.bytes
		}
	}
	return bytes
}

// lendableBytes is all but the first chunk.
func (s *store) lendableBytes() int64 { return s.bytes() - s.chunks[0].bytes }

func (s *store) close() {
	for i := range s.chunks {
		s.free(i)
	}
	s.heap.Close()
}
