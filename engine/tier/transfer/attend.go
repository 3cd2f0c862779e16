package transfer

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
)

// attentionNodes take the place of one of llama.cpp's attention nodes, and of its inputs.
type attentionNodes struct {
	node, mask *ggml.Tensor
	planes     [2]*ggml.Tensor
}

func newAttentionNodes(heap *ggml.Heap) attentionNodes {
	return attentionNodes{node: heap.Tensor(), mask: heap.Tensor(), planes: [2]*ggml.Tensor{heap.Tensor(), heap.Tensor()}}
}

// attend brings a layer's cells to the card in the cheapest of three ways, and launches its attention on them:
//
//   - While the context is no longer than a hot set, the hot set mirrors it.
//   - A decode pass waits for its mask, and copies the cells that this shows and the hot set lacks.
//   - A prefill sees most cells, so all hot sets together serve as a stage for the whole layer.
func (k *KVStream) attend(launcher *Launcher, n *ggml.Tensor) error {
	s, l := launcher.Stream, k.layers[n.Src[1].Owner()]
	cells := n.Src[1].Shape[1]
	decodes := n.Src[3].Shape[1] <= int64(k.shape.DecodeTokens)
	k.downloadFresh(s, l)
	var read, copied int64
	switch {
	case cells <= int64(k.shape.HotCells):
		read = cells
		copied = k.mirror(s, l, n)
	case decodes && k.selects(s, l, n):
		read = int64(len(k.selection.Cells))
		copied = k.gather(s, l)
	default:
		read = cells
		copied = cells
		k.stage(s, l, n)
	}
	if decodes {
		k.Reads += read
		k.Hits += read - copied
	} else {
		s.Record(k.Uploaded)
	}
	k.staging.Barrier(s)
	return launcher.launch(0, []*ggml.Tensor{k.attention.node}) // it changes from pass to pass, so it gets no id
}

// downloadFresh queues the copies of a pass's new rows to their cells in RAM.
func (k *KVStream) downloadFresh(s ggml.Stream, l *kvLayer) {
	for i, p := range k.planes {
		for _, run := range k.written {
			bytes := run.count * p.rowBytes
			s.Download(l.rows[i][run.cell*p.rowBytes:][:bytes], k.onCard(k.from, p.fresh+run.token*p.rowBytes, bytes))
		}
	}
}

// mirror returns how many cells it has copied.
func (k *KVStream) mirror(s ggml.Stream, l *kvLayer, n *ggml.Tensor) int64 {
	cells := n.Src[1].Shape[1]
	from := min(l.mirrored, cells)
	l.emptyRing()
	l.mirrored = max(l.mirrored, cells)
	k.copyCells(s, l, l.first, from, cells)
	k.point(n, l.first, cells, n.Src[3])
	return cells - from
}

func (k *KVStream) stage(s ggml.Stream, l *kvLayer, n *ggml.Tensor) {
	cells := n.Src[1].Shape[1]
	k.emptyHotSets()
	k.copyCells(s, l, 0, 0, cells)
	k.point(n, 0, cells, n.Src[3])
}

// copyCells queues a range of a layer's cells to the card, where cell 0 has the place first. The pass's new rows come
// from the card itself, since they may not have reached RAM yet.
func (k *KVStream) copyCells(s ggml.Stream, l *kvLayer, first, from, end int64) {
	for i, p := range k.planes {
		if rows := l.rows[i][from*p.rowBytes : end*p.rowBytes]; len(rows) > 0 {
			s.Upload(k.onCard(k.to, p.cells+(first+from)*p.rowBytes, int64(len(rows))), 0, rows)
		}
	}
	k.staging.Barrier(s)
	for _, p := range k.planes {
		for _, run := range k.written {
			bytes := run.count * p.rowBytes
			s.Copy(k.onCard(k.to, p.cells+(first+run.cell)*p.rowBytes, bytes), k.onCard(k.from, p.fresh+run.token*p.rowBytes, bytes))
		}
	}
}

// selects waits for an attention's mask, and reports whether the layer's hot set can serve it.
func (k *KVStream) selects(s ggml.Stream, l *kvLayer, n *ggml.Tensor) bool {
	mask, hotCells := n.Src[3], int64(k.shape.HotCells)
	k.point(n, l.first, hotCells, k.attention.mask.Define(gguf.F16, hotCells, mask.Shape[1], 1).Place(k.card, k.cardMask))
	// CUDA keeps scratch memory behind an attention's result, and llama.cpp has made room only for its own node's.
	if device := k.proxy.Real(); device.AllocatedBytes(k.attention.node) > device.AllocatedBytes(n) {
		return false
	}
	s.Download(k.hostMask[:mask.Bytes()], mask)
	k.await(s)
	k.selection.Read(k.hostMask[:mask.Bytes()], int(mask.Shape[0]))
	return len(k.selection.Cells) <= k.shape.HotCells
}

// gather follows selects, and returns how many cells it has copied.
func (k *KVStream) gather(s ggml.Stream, l *kvLayer) int64 {
	l.mirrored = 0
	l.ringUsed = true
	for _, run := range k.written {
		for i := range run.count {
			l.hot.Drop(int32(run.cell + i))
		}
	}
	first, misses := l.hot.Place(k.selection.Cells)
	for i, p := range k.planes { // the link carries the keys while the values are gathered
		rows := p.misses[:int64(len(misses))*p.rowBytes]
		k.gatherRows(rows, l.rows[i], misses, int(p.rowBytes))
		if len(rows) > 0 {
			s.Upload(k.onCard(k.to, p.cells+(l.first+int64(first))*p.rowBytes, int64(len(rows))), 0, rows)
		}
	}
	mask := k.hotMask[:k.attention.mask.Bytes()]
	k.selection.Write(mask, l.hot)
	s.Upload(k.attention.mask, 0, mask)
	return int64(len(misses))
}

// gatherRows puts the rows of some cells side by side. One thread would be slower than the link.
func (k *KVStream) gatherRows(to, from []byte, cells []int32, rowBytes int) {
	const partCells = 32
	k.selection.Each((len(cells)+partCells-1)/partCells, func(part int) {
		for at := part * partCells; at < min((part+1)*partCells, len(cells)); at++ {
			copy(to[at*rowBytes:], from[int(cells[at])*rowBytes:][:rowBytes])
		}
	})
}

// point makes the stream's own attention node one like n, on that many of the card's cells from first on.
func (k *KVStream) point(n *ggml.Tensor, first, cells int64, mask *ggml.Tensor) {
	own := k.attention.node
	*own = *n
	own.Src[3] = mask
	for i, p := range k.planes {
		like, t := n.Src[1+i], k.attention.planes[i]
		*t = ggml.Tensor{Type: like.Type, Shape: like.Shape, Stride: like.Stride}
		t.Shape[1] = cells
		t.Stride[3] = cells * p.rowBytes
		own.Src[1+i] = t.Place(k.card, p.cells+first*p.rowBytes)
	}
}
