// Package gemm multiplies hundreds of rows by a matrix of floats on the CPU, with AVX2. ggml's kernel widens 16-bit
// values each time it loads them, and rounds the rows to 16 bits; this one widens each weight once, and rounds nothing.
package gemm

import (
	"sync"
	"sync/atomic"

	"shale/engine/gguf"
)

const (
	lanes = 16 // the rows of x in a panel
	group = 6  // the rows of weights in one call of the kernel
	// A task widens band rows of weights, depth columns at a time, which stay in the L2 cache while it goes through
	// the panels. A panel's depth columns stay in L1.
	band  = 96
	depth = 384
)

// Matrix is rows of weights without gaps.
type Matrix struct {
	Type    gguf.Type
	Columns int
	Data    []byte
}

// Takes reports whether Multiply takes such a matrix on this CPU.
func Takes(t gguf.Type, columns, rows int) bool {
	return supported() && (t == gguf.F32 || t == gguf.F16 || t == gguf.BF16) && columns%8 == 0 && rows%8 == 0
}

// Team holds the working memory of some goroutines. It does one product at a time.
type Team struct {
	panels  []float32 // x, each run of lanes rows transposed
	members []member
}

type member struct {
	weights [band * depth]float32
	sums    []float32 // for each panel, band x lanes
	edge    []float32 // the rows of a last panel that is not full
}

// NewTeam returns a team of so many goroutines.
func NewTeam(threads int) *Team { return &Team{members: make([]member, threads)} }

// Multiply sets each row of out to the dot products of that row of x with every row of w.
func (t *Team) Multiply(out, x []float32, w Matrix) {
	columns := w.Columns
	rows, outputs := len(x)/columns, len(w.Data)/int(w.Type.RowBytes(int64(columns)))
	panels := (rows + lanes - 1) / lanes
	t.panels, out = sized(t.panels, panels*lanes*columns), out[:rows*outputs]
	t.share(panels, func(m *member, p int) {
		from := x[p*lanes*columns:]
		if len(from) < lanes*columns {
			m.edge = sized(m.edge, lanes*columns)
			clear(m.edge[copy(m.edge, from):])
			from = m.edge
		}
		transpose(t.panels[p*lanes*columns:], lanes, from, columns, lanes, columns)
	})
	// With few bands, each is cut across the panels too, so that all members end together.
	bands := (outputs + band - 1) / band
	parts := min((6*len(t.members)+bands-1)/bands, panels)
	t.share(bands*parts, func(m *member, task int) {
		first, from, to := task/parts*band, panels*(task%parts)/parts, panels*(task%parts+1)/parts
		count := min(band, outputs-first)
		m.sum(w, first, count, t.panels[from*lanes*columns:to*lanes*columns])
		m.store(out[from*lanes*outputs+first:], outputs, count, min(to*lanes, rows)-from*lanes)
	})
}

// sum multiplies panels by count rows of w.
func (m *member) sum(w Matrix, first, count int, panels []float32) {
	size, n := int(w.Type.RowBytes(1)), len(panels)/(lanes*w.Columns)
	m.sums = sized(m.sums, n*band*lanes)
	clear(m.sums)
	for column := 0; column < w.Columns; column += depth {
		deep := min(depth, w.Columns-column)
		for row := range count {
			widen(m.weights[row*depth:][:deep], w.Data[((first+row)*w.Columns+column)*size:][:deep*size], w.Type)
		}
		for p := range n {
			panel := panels[(p*w.Columns+column)*lanes:][:deep*lanes]
			for row := 0; row < count; row += group { // rows past count give sums that are never stored
				accumulate((*[group * lanes]float32)(m.sums[(p*band+row)*lanes:]), (*[group * depth]float32)(m.weights[row*depth:]), panel)
			}
		}
	}
}

// store transposes the sums into rows of out, which are stride apart.
func (m *member) store(out []float32, stride, count, rows int) {
	for row := 0; row < rows; row += lanes {
		sums := m.sums[row*band:]
		if row+lanes <= rows {
			transpose(out[row*stride:], stride, sums, lanes, count, lanes)
			continue
		}
		for lane := range rows - row {
			for i := range count {
				out[(row+lane)*stride+i] = sums[i*lanes+lane]
			}
		}
	}
}

// share runs tasks on the members, each of which takes the next when it is free.
func (t *Team) share(tasks int, do func(m *member, task int)) {
	var (
		next atomic.Int64
		all  sync.WaitGroup
	)
	for i := range min(len(t.members), tasks) {
		all.Go(func() {
			for task := int(next.Add(1)); task <= tasks; task = int(next.Add(1)) {
				do(&t.members[i], task-1)
			}
		})
	}
	all.Wait()
}

func sized(s []float32, n int) []float32 {
	if cap(s) < n {
		return make([]float32, n)
	}
	return s[:n]
}
