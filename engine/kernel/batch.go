package kernel

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// Tasks shrink towards the end of a batch, so that the threads finish together.
const (
	minTaskBytes = 12 << 10
	maxTaskBytes = 128 << 10
	lineRows     = lineBytes / 4 // two tasks should not write to one cache line
)

// A counter has a cache line, and the one fetched with it, to itself.
type counter struct {
	_ [2*lineBytes - 8]byte
	atomic.Int64
	_ [2*lineBytes - 8]byte
}

// An expert is a Job made ready to run. Its slices have one element for each token.
type expert struct {
	gate, up, down weights
	gateIn, upIn   [][]byte
	hidden, out    [][]float32
	gating         counter // tasks that have yet to write their part of hidden
}

// A task is a range of rows: of down, or of both gate and up.
type task struct {
	expert   *expert
	from, to int
	down     bool
}

// firstPiece returns the weights that the task reads first. The zero task has none.
func (k task) firstPiece() []byte {
	if k.expert == nil {
		return nil
	}
	w := &k.expert.gate
	if k.down {
		w = &k.expert.down
	}
	return w.rows(k.from, min(k.from+w.pieceRows, k.to))
}

// An input is a token's activations, quantised once for all the experts that it is routed to.
type input struct {
	first  *float32
	cols   int
	layout layout
	bytes  []byte
}

// A batch is the work of one Start. Only a thread that holds one of its tasks may read it.
type batch struct {
	serial  int
	experts []*expert // in use; more wait in the capacity
	tasks   []task    // all of gate and up come first, so few threads wait for them
	inputs  []input
	bytes   arena[byte]
	floats  arena[float32]
}

// plan replaces the batch, and returns the number of its down tasks.
func (b *batch) plan(jobs []Job, methods []method, threads int) int {
	b.serial++
	b.experts, b.tasks, b.inputs = b.experts[:0], b.tasks[:0], b.inputs[:0]
	b.bytes.reset()
	b.floats.reset()
	left := 0
	for i := range jobs {
		if jobs[i].mustFit(); len(jobs[i].In) > 0 {
			e := b.add(&jobs[i], methods)
			left += len(e.gate.data) + len(e.up.data) + len(e.down.data)
		}
	}
	split := func(e *expert, rows, rowBytes, pieceRows int, down bool) int {
		before, unit := len(b.tasks), max(lineRows, pieceRows)
		for from := 0; from < rows; {
			size := min(max(left/(3*threads), minTaskBytes), maxTaskBytes)
			to := min(from+max(size/rowBytes/unit, 1)*unit, rows)
			b.tasks = append(b.tasks, task{e, from, to, down})
			left -= (to - from) * rowBytes
			from = to
		}
		return len(b.tasks) - before
	}
	for _, e := range b.experts {
		e.gating.Store(int64(split(e, len(e.hidden[0]), e.gate.stride+e.up.stride, e.up.pieceRows, false)))
	}
	downs := 0
	for _, e := range b.experts {
		downs += split(e, len(e.out[0]), e.down.stride, e.down.pieceRows, true)
	}
	return downs
}

func (b *batch) add(job *Job, methods []method) *expert {
	n := len(b.experts)
	b.experts = slices.Grow(b.experts, 1)[:n+1]
	if b.experts[n] == nil {
		b.experts[n] = new(expert)
	}
	e := b.experts[n]
	e.gate, e.up, e.down = bind(methods, job.Gate), bind(methods, job.Up), bind(methods, job.Down)
	e.gateIn, e.upIn, e.hidden, e.out = e.gateIn[:0], e.upIn[:0], e.hidden[:0], append(e.out[:0], job.Out...)
	for _, in := range job.In {
		e.gateIn = append(e.gateIn, b.quantized(in, e.gate.layout))
		e.upIn = append(e.upIn, b.quantized(in, e.up.layout))
		e.hidden = append(e.hidden, b.floats.take(job.Down.Cols))
	}
	return e
}

func bind(methods []method, matrix Matrix) weights {
	m := find(methods, matrix.Type)
	if m == nil {
		panic(fmt.Sprintf("kernel: type %v is not supported on this CPU", matrix.Type))
	}
	return m.bind(matrix)
}

func (b *batch) quantized(values []float32, l layout) []byte {
	for _, in := range b.inputs {
		if in.first == &values[0] && in.cols == len(values) && in.layout == l {
			return in.bytes
		}
	}
	bytes := b.bytes.take(quantizedBytes(len(values)))
	l.quantize(bytes, values)
	b.inputs = append(b.inputs, input{&values[0], len(values), l, bytes})
	return bytes
}
