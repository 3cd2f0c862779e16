package transfer

import (
	"encoding/binary"
	"errors"
	"slices"

	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/policy"
)

// KVShape sizes a KVStream.
type KVShape struct {
	HotCells     int // of each layer; a multiple of 256
	PassTokens   int // the most of any pass
	DecodeTokens int // the most of a pass that goes through the hot set

	Each func(count int, part func(int)) // as in policy.Selection
}

// KVCounts say how many cells the attention of decode passes has read, and how many of those were on the card.
type KVCounts struct{ Reads, Hits int64 }

// KVStream lets the card attend to keys and values that lie in RAM. A pass writes its new rows to a small matrix on the
// card, from which they are copied to RAM. Attention then reads the card's own copy of the cells that it needs: see attend.
type KVStream struct {
	KVCounts
	Uploaded ggml.Event // the caller's, which is recorded behind each layer's uploads in a prefill

	lib     *ggml.Library
	proxy   *ggml.Proxy
	staging *Staging
	shape   KVShape
	heap    *ggml.Heap
	layers  map[*ggml.Tensor]*kvLayer // by their keys, and by their values

	card, host ggml.Buffer
	landed     ggml.Event
	planes     [2]kvPlane // keys and values
	counting   *ggml.Tensor
	cardMask   int64 // an offset in card
	// Parts of host.
	hostCells, hostMask, hotMask []byte

	written   []cellRun // by this pass
	selection policy.Selection
	nodes     []*ggml.Tensor
	from, to  *ggml.Tensor // describe one copy at a time
	attention attentionNodes
}

// kvPlane is the memory for the keys of all layers, or for their values.
type kvPlane struct {
	rowBytes int64
	cells    int64  // the offset on the card of the hot sets, which together are also the stage
	fresh    int64  // and of a pass's new rows
	misses   []byte // pinned, where a hot set's misses are gathered
}

// kvLayer is one layer that attends.
type kvLayer struct {
	tensors  [2]*ggml.Tensor // llama.cpp's keys and values
	rows     [2][]byte       // their memory
	writes   [2]*ggml.Tensor // take the place of llama.cpp's nodes
	fresh    [2]*ggml.Tensor
	counting *ggml.Tensor
	first    int64 // its first cell among the hot sets

	// Its slots hold the context's first mirrored cells, or else what hot says.
	mirrored int64
	hot      *policy.HotSet
	ringUsed bool
}

// cellRun says that some tokens of a pass, from token on, go to consecutive cells.
type cellRun struct{ token, cell, count int64 }

// NewKVStream serves the keys and values of one or more layers. The caller closes it, also after an error.
func NewKVStream(lib *ggml.Library, proxy *ggml.Proxy, staging *Staging, attended [][2]*ggml.Tensor, shape KVShape) (*KVStream, error) {
	heap := lib.NewHeap()
	k := &KVStream{
		lib: lib, proxy: proxy, staging: staging, shape: shape, heap: heap, layers: map[*ggml.Tensor]*kvLayer{},
		from: heap.Tensor(), to: heap.Tensor(), attention: newAttentionNodes(heap), selection: policy.Selection{Each: shape.Each},
	}
	cells := attended[0][0].Shape[1]
	for i, tensors := range attended {
		l := &kvLayer{tensors: tensors, counting: heap.Tensor(), first: int64(i * shape.HotCells), hot: policy.NewHotSet(shape.HotCells, int(cells))}
		for plane, t := range tensors {
			if like := attended[0][plane]; t.Type != like.Type || t.Shape != like.Shape || t.Shape[1] != cells {
				return k, errors.New("its layers differ in the size of their keys and values")
			}
			l.rows[plane] = t.Host()
			l.writes[plane] = heap.Tensor()
			l.fresh[plane] = heap.Tensor()
			k.planes[plane].rowBytes = t.Stride[1]
			k.layers[t] = l
		}
	}
	return k, k.allocate(cells, max(cells, int64(len(attended)*shape.HotCells)))
}

// allocate takes the memory for a context of that many cells, and for so many on the card.
func (k *KVStream) allocate(cells, cardCells int64) (err error) {
	const alignment = 256
	var cardBytes, hostBytes int64
	take := func(end *int64, bytes int64) (offset int64) {
		offset = *end
		*end += (bytes + alignment - 1) / alignment * alignment
		return offset
	}
	tokens, hot, decode := int64(k.shape.PassTokens), int64(k.shape.HotCells), int64(k.shape.DecodeTokens)
	var misses [2]int64
	for i := range k.planes {
		p := &k.planes[i]
		p.cells = take(&cardBytes, cardCells*p.rowBytes)
		p.fresh = take(&cardBytes, tokens*p.rowBytes)
		misses[i] = take(&hostBytes, hot*p.rowBytes)
	}
	k.cardMask = take(&cardBytes, 2*decode*hot)
	counting := take(&cardBytes, 8*tokens)
	hostCells := take(&hostBytes, 8*tokens)
	hostMask := take(&hostBytes, 2*decode*cells)
	hotMask := take(&hostBytes, 2*decode*hot)

	device := k.proxy.Real()
	if k.card, err = device.Allocate(cardBytes); err != nil {
		return err
	}
	if k.host, err = device.AllocatePinned(hostBytes); err != nil {
		return err
	}
	if k.landed, err = NewEvent(device); err != nil {
		return err
	}
	host := k.host.Bytes()
	for i := range k.planes {
		k.planes[i].misses = host[misses[i]:][:hot*k.planes[i].rowBytes]
	}
	k.hostCells = host[hostCells:][:8*tokens]
	k.hostMask = host[hostMask:][:2*decode*cells]
	k.hotMask = host[hotMask:][:2*decode*hot]

	k.counting = k.heap.Tensor().Define(gguf.I64, tokens, 1, 1).Place(k.card, counting)
	for i := range tokens {
		binary.LittleEndian.PutUint64(k.hostCells[8*i:], uint64(i))
	}
	k.lib.Write(k.counting, 0, k.hostCells)
	k.Forget()
	return nil
}

// Bytes is what the stream holds on the card.
func (k *KVStream) Bytes() int64 { return k.card.Size() }

// Forget follows any change of the KV but a pass's. The card must be idle. Its cells are zeroed, since attention spreads
// a NaN even from one that is masked.
func (k *KVStream) Forget() {
	k.emptyHotSets()
	k.lib.Zero(k.onCard(k.to, 0, k.cardMask), 0, k.cardMask)
}

func (k *KVStream) emptyHotSets() {
	for _, l := range k.layers {
		l.mirrored = 0
		l.emptyRing()
	}
}

func (l *kvLayer) emptyRing() {
	if l.ringUsed {
		l.hot.Clear()
		l.ringUsed = false
	}
}

func (k *KVStream) onCard(t *ggml.Tensor, offset, bytes int64) *ggml.Tensor {
	return t.Define(gguf.I8, bytes, 1, 1).Place(k.card, offset)
}

func (k *KVStream) writes(n *ggml.Tensor) bool {
	return n != nil && n.Op == k.lib.Ops.SetRows && k.layers[n.Owner()] != nil
}

// Begin comes before the first of a pass's nodes is launched, and learns which cells the pass writes.
func (k *KVStream) Begin(s ggml.Stream, nodes []*ggml.Tensor) {
	k.written = k.written[:0]
	i := slices.IndexFunc(nodes, k.writes)
	if i < 0 {
		return
	}
	cells := nodes[i].Src[1]
	s.Download(k.hostCells[:cells.Bytes()], cells)
	k.await(s)
	for token := range cells.Shape[0] {
		cell := int64(binary.LittleEndian.Uint64(k.hostCells[8*token:]))
		if last := len(k.written) - 1; last >= 0 && k.written[last].cell+k.written[last].count == cell {
			k.written[last].count++
		} else {
			k.written = append(k.written, cellRun{token, cell, 1})
		}
	}
}

func (k *KVStream) await(s ggml.Stream) {
	s.Record(k.landed)
	k.landed.Synchronize()
}

// launch queues some nodes, with its own in the place of those that use the streamed KV.
func (k *KVStream) launch(launcher *Launcher, nodes []*ggml.Tensor) error {
	k.nodes = k.nodes[:0]
	for _, n := range nodes {
		switch {
		case k.writes(n):
			k.nodes = append(k.nodes, k.freshWrite(n))
		case n.Op == k.lib.Ops.Attend && k.layers[n.Src[1].Owner()] != nil:
			if err := launcher.launch(launcher.id, k.nodes); err != nil {
				return err
			}
			k.nodes = k.nodes[:0]
			if err := k.attend(launcher, n); err != nil {
				return err
			}
		default:
			k.nodes = append(k.nodes, n)
		}
	}
	return launcher.launch(launcher.id, k.nodes)
}

// freshWrite returns a node that rounds the same rows in the same way as n, and puts them side by side on the card.
func (k *KVStream) freshWrite(n *ggml.Tensor) *ggml.Tensor {
	l := k.layers[n.Owner()]
	plane := slices.Index(l.tensors[:], n.Owner())
	rows := n.Src[0]
	tokens := rows.Shape[1]
	fresh := l.fresh[plane].Define(n.Type, n.Shape[0], tokens, 1).Place(k.card, k.planes[plane].fresh)
	counting := l.counting.Define(gguf.I64, tokens, 1, 1).Alias(k.counting, 0)
	return l.writes[plane].Define(n.Type, n.Shape[0], tokens, 1).Alias(fresh, 0).Compute(n.Op, rows, counting, fresh)
}

// Close frees the memory. No queued work may be using it.
func (k *KVStream) Close() {
	k.landed.Close()
	k.card.Close()
	k.host.Close()
	k.heap.Close()
}
