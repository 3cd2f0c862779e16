package transfer

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
	"shale/engine/tier/policy"
)

// Shape is what sets the size of a Staging.
type Shape struct {
	Experts, Used, Width int // Width is that of the experts' input and output
	DecodeTokens         int // the most of a decode pass
	ShareTokens          int // the most of a prefill in which the CPU has a share
}

// Staging is the memory through which the CPU and the card tell each other about a layer. One serves all layers: a
// layer's ids arrive only after the layer before has finished with it.
type Staging struct {
	// Rows has the CPU's results, and from CardRow on, the card's of a decode pass.
	Rows    *ggml.Tensor
	CardRow int

	shape      Shape
	ops        ggml.Ops
	vulkan     bool
	heap       *ggml.Heap
	card, host ggml.Buffer
	raw        *ggml.Tensor // all of card
	rowBytes   int64
	views      []*Views // by the number of tokens

	// Offsets of the areas, the same on both sides. Picks lie between slots and rows, to go up with either.
	zero, marks, counting, scores, slots, picks, cpuRows, cardRows int64
	ids, inputs                                                    int64 // on the host only, in the place of cardRows
}

// Views are the areas for a decode pass of some number of tokens.
type Views struct {
	Slots    *ggml.Tensor // the slot of each route
	Picks    *ggml.Tensor // the row of Staging.Rows that holds each route's result
	Scores   *ggml.Tensor // the next layer's router's guess
	CardRows *ggml.Tensor

	HostIDs, HostInputs, HostScores, HostSlots, HostPicks []byte
}

// NewStaging allocates the memory. The caller closes it.
func NewStaging(lib *ggml.Library, device ggml.Device, heap *ggml.Heap, shape Shape) (*Staging, error) {
	routes := int64(shape.DecodeTokens * shape.Used)
	cpuRoutes := 4 * routes
	s := &Staging{
		CardRow: int(cpuRoutes), shape: shape, ops: lib.Ops, vulkan: device.Backend == ggml.Vulkan, heap: heap, rowBytes: 4 * int64(shape.Width),
		views: make([]*Views, shape.DecodeTokens+1),
	}
	var end int64
	area := func(bytes int64) int64 {
		const alignment = 256
		start := end
		end += (bytes + alignment - 1) / alignment * alignment
		return start
	}
	s.zero = area(policy.MostGapBytes)
	s.marks = area(4 * Marks)
	s.counting = area(4 * int64(shape.DecodeTokens))
	s.scores = area(4 * int64(shape.DecodeTokens*shape.Experts))
	s.slots = area(4 * routes)
	s.picks = area(4 * cpuRoutes)
	s.cpuRows = area(cpuRoutes * s.rowBytes)
	s.cardRows = end
	s.ids = area(4 * routes)
	s.inputs = area(int64(max(shape.DecodeTokens, shape.ShareTokens)) * s.rowBytes)

	cardBytes := s.cardRows + routes*s.rowBytes
	var err error
	if s.card, err = device.Allocate(cardBytes); err != nil {
		return nil, err
	}
	if s.host, err = device.AllocatePinned(end + ggml.WindowStep); err != nil {
		s.Close()
		return nil, err
	}
	s.raw = s.onCard(gguf.I8, cardBytes, 1, 0)
	s.Rows = s.onCard(gguf.F32, int64(shape.Width), cpuRoutes+routes, s.cpuRows)
	counting := ggml.View[int32](s.onHost(s.counting, s.scores-s.counting))
	for i := range counting {
		counting[i] = int32(i)
	}
	lib.Write(s.raw, 0, s.onHost(0, s.scores))
	return s, nil
}

func (s *Staging) onCard(typ gguf.Type, columns, rows, offset int64) *ggml.Tensor {
	return s.heap.Tensor().Define(typ, columns, rows, 1).Place(s.card, offset)
}

func (s *Staging) onHost(offset, bytes int64) []byte { return s.host.Bytes()[offset : offset+bytes] }

// Views returns the areas for a decode pass.
func (s *Staging) Views(tokens int) *Views {
	if v := s.views[tokens]; v != nil {
		return v
	}
	n, used, experts := int64(tokens), int64(s.shape.Used), int64(s.shape.Experts)
	s.views[tokens] = &Views{
		Slots:      s.onCard(gguf.I32, used, n, s.slots),
		Picks:      s.onCard(gguf.I32, used*n, 1, s.picks),
		Scores:     s.onCard(gguf.F32, experts, n, s.scores),
		CardRows:   s.onCard(gguf.F32, int64(s.shape.Width), used*n, s.cardRows),
		HostIDs:    s.onHost(s.ids, 4*used*n),
		HostInputs: s.Inputs(tokens),
		HostScores: s.onHost(s.scores, 4*experts*n),
		HostSlots:  s.onHost(s.slots, 4*used*n),
		HostPicks:  s.onHost(s.picks, 4*used*n),
	}
	return s.views[tokens]
}

// Inputs is where the experts' input comes down.
func (s *Staging) Inputs(tokens int) []byte { return s.onHost(s.inputs, int64(tokens)*s.rowBytes) }

// Places takes the place of the picks in a prefill: the route of each of the CPU's rows.
func (s *Staging) Places() []int32 { return ggml.View[int32](s.onHost(s.picks, 4*int64(s.CardRow))) }

// CPURow is where the CPU writes its i-th result of a layer.
func (s *Staging) CPURow(i int) []float32 {
	return ggml.View[float32](s.onHost(s.cpuRows+int64(i)*s.rowBytes, s.rowBytes))
}

// PlaceCPURows puts a tensor where the CPU writes its results.
func (s *Staging) PlaceCPURows(t *ggml.Tensor) *ggml.Tensor { return t.Place(s.host, s.cpuRows) }

// SendSlots queues a pass's slots and its picks.
func (s *Staging) SendSlots(link Link, v *Views) {
	link.Upload(s.raw, s.slots, s.host.Bytes()[s.slots:s.picks+v.Picks.Bytes()])
}

// SendRows queues the picks and the CPU's first rows.
func (s *Staging) SendRows(link Link, rows int) {
	link.Upload(s.raw, s.picks, s.host.Bytes()[s.picks:s.cpuRows+int64(rows)*s.rowBytes])
}

// Scatter makes node put the rows that SendRows sent in their Places of a down product's result. from and at are its inputs.
func (s *Staging) Scatter(node, from, at, down *ggml.Tensor, rows int) *ggml.Tensor {
	from.Define(gguf.F32, down.Shape[0], int64(rows), 1).Place(s.card, s.cpuRows)
	at.Define(gguf.I32, int64(rows), 1, 1).Place(s.card, s.picks)
	return node.Define(gguf.F32, down.Shape[0], down.Shape[1]*down.Shape[2], 1).Alias(down, 0).Compute(s.ops.SetRows, from, at, down)
}

// Barrier makes the copies queued so far visible to the kernels queued next. Vulkan puts a barrier before each copy,
// but none after the last.
func (s *Staging) Barrier(stream ggml.Stream) {
	if s.vulkan {
		stream.Upload(s.raw, s.zero, s.onHost(s.zero, 4))
	}
}

// Zeros are pinned, and enough for the gap behind a plane.
func (s *Staging) Zeros() []byte { return s.onHost(s.zero, policy.MostGapBytes) }

// Marks is how many points of a stream Mark can tell apart.
const Marks = 2

// Mark queues a download of no consequence. Reached then says, without waiting, whether the stream has come that far.
func (s *Staging) Mark(stream ggml.Stream, mark int) {
	word := s.onHost(s.marks+4*int64(mark), 4)
	ggml.Arm(word)
	stream.Download(word, s.raw)
}

// Reached goes with Mark.
func (s *Staging) Reached(mark int) bool { return ggml.Arrived(s.onHost(s.marks+4*int64(mark), 4)) > 0 }

// Close frees the memory.
func (s *Staging) Close() {
	s.card.Close()
	s.host.Close()
}
