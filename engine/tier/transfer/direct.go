package transfer

import (
	"shale/engine/ggml"
	"shale/engine/gguf"
)

// Direct moves a router's answer and the CPU's rows by kernels that write and read the staging's pinned memory. A queued
// download holds up the card for longer. A queued upload would wait behind the experts on the link, which therefore could not
// prefetch while the CPU computes.
type Direct struct {
	staging *Staging
	window  ggml.Window
	pulls   map[int]*Move // by the number of rows
}

// Move is a node that copies words, with the tensors that describe them.
type Move struct{ node, from, rows *ggml.Tensor }

// NewDirect returns nil if the card's kernels cannot reach the staging's memory. The caller closes it.
func NewDirect(device ggml.Device, s *Staging) *Direct {
	window, ok := device.Window(s.host, s.card)
	if !ok {
		return nil
	}
	return &Direct{staging: s, window: window, pulls: map[int]*Move{}}
}

// NewMove returns a move that does nothing yet.
func NewMove(heap *ggml.Heap) *Move {
	return &Move{node: heap.Tensor(), from: heap.Tensor(), rows: heap.Tensor()}
}

// SendIDs makes m bring a router's ids to Views.HostIDs, and returns its node.
func (d *Direct) SendIDs(m *Move, ids *ggml.Tensor) *ggml.Tensor {
	m.from.Define(gguf.I32, ids.Shape[0], ids.Shape[1], 1).Alias(ids, 0)
	copy(m.from.Stride[:], ids.Stride[:])
	return d.finish(m, d.window.Buffer, d.staging.ids)
}

// SendInputs is SendIDs for Views.HostInputs.
func (d *Direct) SendInputs(m *Move, inputs *ggml.Tensor) *ggml.Tensor {
	return d.send(m, inputs, d.staging.inputs)
}

// SendScores is SendIDs for Views.HostScores.
func (d *Direct) SendScores(m *Move, v *Views) *ggml.Tensor {
	return d.send(m, v.Scores, d.staging.scores)
}

func (d *Direct) send(m *Move, from *ggml.Tensor, offset int64) *ggml.Tensor {
	m.from.Define(gguf.F32, from.Bytes()/4, 1, 1).Alias(from, 0)
	return d.finish(m, d.window.Buffer, offset)
}

// PullRows returns a node that brings the CPU's first rows to the card.
func (d *Direct) PullRows(rows int) *ggml.Tensor {
	s := d.staging
	if d.pulls[rows] == nil {
		m := NewMove(s.heap)
		m.from.Define(gguf.F32, int64(rows*s.shape.Width), 1, 1).Place(d.window.Buffer, s.cpuRows)
		d.finish(m, s.card, s.cpuRows)
		d.pulls[rows] = m
	}
	return d.pulls[rows].node
}

// finish has the node gather all rows of m.from. CUDA would turn a plain copy into a queued one.
func (d *Direct) finish(m *Move, to ggml.Buffer, offset int64) *ggml.Tensor {
	s := d.staging
	m.rows.Define(gguf.I32, m.from.Shape[1], 1, 1).Place(s.card, s.counting)
	return m.node.Define(m.from.Type, m.from.Shape[0], m.from.Shape[1], 1).Place(to, offset).Compute(s.ops.GetRows, m.from, m.rows)
}

// Close follows the last pass.
func (d *Direct) Close() { d.window.Close() }
