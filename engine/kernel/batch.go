package kernel

import (
	"fmt"
	"slices"
	"sync/atomic"
)

// Tasks shrink towards the end of a batch, so that the threads finish together. Work is counted in bytes of weights
// that meet one token.
const (
	minTaskWork = 12 << 10
	maxTaskWork = 128 << 10
	lineRows    = lineBytes / 4 // two tasks should not write to one cache line
)

// A counter has a cache line, and the one fetched with it, to itself.
type counter struct {
	_ [2*lineBytes - 8]byte
	atomic.Int64
	_ [2*lineBytes - 8]byte
}

// An expert is a Job made ready to run. Its slices have one element for each token.
type expert struct {
	gate, up, down weights // gate is zero unless the activation is gated
	activation     Activation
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
	w := &k.expert.up
	switch {
	case k.down:
		w = &k.expert.down
	case k.expert.activation.gated():
		w = &k.expert.gate
	}
	return w.rows(k.from, min(k.from+w.pieceRows, k.to))
}

// work returns the cost of that many bytes of the expert's weights. A further token adds up to half of the first's.
func (e *expert) work(bytes int) int { return bytes * (1 + len(e.out)) / 2 }

// An input names a token's activations, which are quantised once for all the experts that it is routed to.
type input struct {
	first  *float32
	cols   int
	layout layout
}

// A batch is the work of one Start. Only a thread that holds one of its tasks may read it.
type batch struct {
	serial  int
	experts []*expert // in use; more wait in the capacity
	tasks   []task    // all of gate and up come first, so few threads wait for them
	inputs  map[input][]byte
	keys    []input // of inputs
	bytes   arena[byte]
	floats  arena[float32]
}

func (b *batch) reset() {
	b.serial++
	b.experts = b.experts[:0]
	b.tasks = b.tasks[:0]
	// Clearing the map would cost every decode pass as much as the longest prompt.
	for _, key := range b.keys {
		delete(b.inputs, key)
	}
	b.keys = b.keys[:0]
	b.bytes.reset()
	b.floats.reset()
}

// plan replaces the batch, and returns the number of its down tasks.
func (b *batch) plan(jobs []Job, methods []method, threads int) int {
	b.reset()
	left := 0
	for i := range jobs {
		jobs[i].mustFit()
		if len(jobs[i].In) > 0 {
			e := b.add(&jobs[i], methods)
			left += e.work(len(e.gate.data) + len(e.up.data) + len(e.down.data))
		}
	}
	split := func(e *expert, rows, rowBytes, pieceRows int, down bool) int {
		before, unit, rowWork := len(b.tasks), max(lineRows, pieceRows), e.work(rowBytes)
		for from := 0; from < rows; {
			size := min(max(left/(3*threads), minTaskWork), maxTaskWork)
			to := min(from+max(size/rowWork/unit, 1)*unit, rows)
			b.tasks = append(b.tasks, task{e, from, to, down})
			left -= (to - from) * rowWork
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
	e.activation = job.Activation
	e.gate = weights{}
	e.gateIn = e.gateIn[:0]
	if e.activation.gated() {
		e.gate = bind(methods, job.Gate, job.GateBias)
		for _, in := range job.In {
			e.gateIn = append(e.gateIn, b.quantized(in, e.gate.layout))
		}
	}
	e.up = bind(methods, job.Up, job.UpBias)
	e.down = bind(methods, job.Down, job.DownBias)
	e.out = append(e.out[:0], job.Out...)
	e.upIn = e.upIn[:0]
	e.hidden = e.hidden[:0]
	for _, in := range job.In {
		e.upIn = append(e.upIn, b.quantized(in, e.up.layout))
		e.hidden = append(e.hidden, b.floats.take(job.Down.Cols))
	}
	return e
}

func bind(methods []method, matrix Matrix, bias []float32) weights {
	m := find(methods, matrix.Type)
	if m == nil {
		panic(fmt.Sprintf("kernel: type %v is not supported on this CPU", matrix.Type))
	}
	w := m.bind(matrix)
	w.bias = bias
	return w
}

func (b *batch) quantized(values []float32, l layout) []byte {
	key := input{&values[0], len(values), l}
	bytes, done := b.inputs[key]
	if !done {
		bytes = b.bytes.take(l.bytes(len(values)))
		l.quantize(bytes, values)
		b.inputs[key] = bytes
		b.keys = append(b.keys, key)
	}
	return bytes
}
