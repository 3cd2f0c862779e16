package tier

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
)

// board is the memory through which the CPU and the card tell each other about a layer. One board
// serves all layers: a layer's ids arrive only after the layer before has finished with it.
type board struct {
	heap       *ggml.Heap
	card, host ggml.Buffer
	shape      *layer
	raw        *ggml.Tensor // all of card
	rows       *ggml.Tensor // the CPU's rows, then the card's of a short pass
	byTokens   [windowTokens + 1]*views
	routes     int64 // the most that the CPU computes in a layer
	rowBytes   int64

	// Offsets of the areas, the same on both sides. picks ends where rows begins, so that both go up as one copy.
	fence, slots, scores, picks, cpuRows, cardRows int64
	ids, x                                         int64 // on the host only, in the place of cardRows
}

// views are the board's areas for a pass of some number of tokens.
type views struct {
	slots    *ggml.Tensor // the slot of each route
	picks    *ggml.Tensor // the row of board.rows that holds each route's result
	scores   *ggml.Tensor // the next layer's router's guess
	cardRows *ggml.Tensor

	hostIDs, hostX, hostScores, hostSlots, hostPicks []byte
}

func newBoard(device ggml.Device, heap *ggml.Heap, l *layer) (*board, error) {
	b := &board{heap: heap, shape: l, routes: int64(4 * windowTokens * l.used), rowBytes: 4 * int64(l.width)}
	short := int64(windowTokens * l.used)
	var end int64
	area := func(bytes int64) int64 {
		const alignment = 256
		start := end
		end += (bytes + alignment - 1) / alignment * alignment
		return start
	}
	b.fence, b.slots, b.scores = area(4), area(4*short), area(4*windowTokens*int64(l.experts))
	b.picks, b.cpuRows = area(4*b.routes), area(b.routes*b.rowBytes)
	b.cardRows = end
	cardEnd := b.cardRows + short*b.rowBytes
	b.ids, b.x = area(4*short), area(max(short, spillTokens)*b.rowBytes)
	var err error
	if b.card, err = device.Allocate(cardEnd); err != nil {
		return nil, err
	}
	if b.host, err = device.AllocatePinned(end); err != nil {
		b.close()
		return nil, err
	}
	b.raw = heap.Tensor().Define(gguf.I8, cardEnd, 1, 1).Place(b.card, 0)
	b.rows = heap.Tensor().Define(gguf.F32, int64(l.width), b.routes+short, 1).Place(b.card, b.cpuRows)
	return b, nil
}

func (b *board) views(tokens int) *views {
	if v := b.byTokens[tokens]; v != nil {
		return v
	}
	n, used, experts := int64(tokens), int64(b.shape.used), int64(b.shape.experts)
	card := func(typ gguf.Type, cols, rows, offset int64) *ggml.Tensor {
		return b.heap.Tensor().Define(typ, cols, rows, 1).Place(b.card, offset)
	}
	host := func(offset, bytes int64) []byte { return b.host.Bytes()[offset : offset+bytes] }
	b.byTokens[tokens] = &views{
		slots: card(gguf.I32, used, n, b.slots), picks: card(gguf.I32, used*n, 1, b.picks),
		scores: card(gguf.F32, experts, n, b.scores), cardRows: card(gguf.F32, int64(b.shape.width), used*n, b.cardRows),
		hostIDs: host(b.ids, 4*used*n), hostX: host(b.x, n*b.rowBytes), hostScores: host(b.scores, 4*experts*n),
		hostSlots: host(b.slots, 4*used*n), hostPicks: host(b.picks, 4*used*n),
	}
	return b.byTokens[tokens]
}

// inputs is where a long pass's input to the experts comes down.
func (b *board) inputs(tokens int) []byte { return b.host.Bytes()[b.x:][:int64(tokens)*b.rowBytes] }

// places takes the place of picks in a long pass: the route of each of the CPU's rows.
func (b *board) places() []int32 { return ggml.View[int32](b.host.Bytes()[b.picks:][:4*b.routes]) }

// cpuRow is where the CPU writes its i-th result of a layer.
func (b *board) cpuRow(i int) []float32 {
	return ggml.View[float32](b.host.Bytes()[b.cpuRows+int64(i)*b.rowBytes:][:b.rowBytes])
}

// sendRows queues the picks and the CPU's first rows.
func (b *board) sendRows(s link, rows int) {
	s.Upload(b.raw, b.picks, b.host.Bytes()[b.picks:b.cpuRows+int64(rows)*b.rowBytes])
}

// seal makes the copies queued so far visible to the kernels queued next. Vulkan puts a barrier before each copy,
// but none after the last.
func (b *board) seal(s ggml.Stream) { s.Upload(b.raw, b.fence, b.host.Bytes()[b.fence:][:4]) }

func (b *board) close() {
	b.card.Close()
	b.host.Close()
}
