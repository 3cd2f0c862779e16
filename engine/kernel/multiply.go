package kernel

import (
	"fmt"
	"math/bits"
)

// pieceBytes is the least size of a piece: the rows that are multiplied while the next piece is prefetched.
const pieceBytes = 4096

// weights is a matrix with the method that multiplies it.
type weights struct {
	*method
	data      []byte
	bias      []float32 // may be empty
	stride    int
	pieceRows int // a power of two
	pace      int // the bytes of a quad for each step along it
	slack     int // how far a dotFunc reads past the end of a row
	safeRows  int // the rows before this can be read in place, in quads
}

// bind panics if the matrix does not hold what its sizes say.
func (m *method) bind(matrix Matrix) weights {
	stride := m.rowBytes(matrix.Cols)
	if matrix.Rows <= 0 || stride <= 0 || matrix.Cols%m.blockCols() != 0 || len(matrix.Data)/stride < matrix.Rows {
		panic(fmt.Sprintf("kernel: %d bytes are no %dx%d matrix of type %v",
			len(matrix.Data), matrix.Rows, matrix.Cols, m.typ))
	}
	stepBytes := m.rowBytes(m.stepCols())
	slack := roundUp(stride, stepBytes) - stride
	size := matrix.Rows * stride
	return weights{
		method: m, data: matrix.Data[:size], stride: stride, slack: slack,
		pieceRows: max(1<<bits.Len(uint(pieceBytes/stride)), quad),
		pace:      quad * stride * stepBytes / (stride + slack),
		safeRows:  max(size-slack, 0) / stride / quad * quad,
	}
}

func (w *weights) rows(from, to int) []byte { return w.data[from*w.stride : to*w.stride] }

// A multiplier holds one thread's scratch space for products.
type multiplier struct {
	scratch []byte
	padded  arena[byte]
	sums    [quad]float32
	sumsOut [1][]float32
}

// multiply sets out[i][at:] to the product of w's rows from from, a multiple of quad, to to with x[i], plus their
// bias. It prefetches each piece during the one before, and next during the last.
func (p *multiplier) multiply(out [][]float32, at int, w *weights, from, to int, x [][]byte, next []byte) {
	if p.scratch == nil {
		p.scratch = new(arena[byte]).take(scratchBytes)
	}
	dot := w.dotMany
	if len(x) == 1 {
		dot = w.dotOne
	}
	safe := max(from, min(to/quad*quad, w.safeRows))
	for row := from; row < safe; row += w.pieceRows {
		end := min(row+w.pieceRows, safe)
		piece, ahead := w.rows(row, end), w.rows(end, to)
		if len(ahead) == 0 {
			ahead = next
		}
		if len(ahead) == 0 {
			ahead = piece
		}
		for first := 0; first < len(x); first += maxTokens {
			last := min(first+maxTokens, len(x))
			dot(out[first:last], at+row-from, at+end-from, piece, w.stride, x[first:last], w.table, p.scratch, ahead, w.pace)
		}
	}
	for row := safe; row < to; row += quad {
		p.multiplyCopy(out, at+row-from, w, w.rows(row, min(row+quad, to)), x)
	}
	if len(w.bias) > 0 {
		for _, products := range out {
			for r, bias := range w.bias[from:to] {
				products[at+r] += bias
			}
		}
	}
}

// multiplyCopy is for a matrix's last rows, a quad at most, past whose end a dotFunc would read.
func (p *multiplier) multiplyCopy(out [][]float32, at int, w *weights, rows []byte, x [][]byte) {
	p.padded.reset()
	piece := p.padded.take(quad*w.stride + w.slack)
	clear(piece[copy(piece, rows):])
	p.sumsOut[0] = p.sums[:]
	for i := range x {
		w.dotOne(p.sumsOut[:], 0, quad, piece, w.stride, x[i:i+1], w.table, p.scratch, piece, 0)
		copy(out[i][at:], p.sums[:len(rows)/w.stride])
	}
}
