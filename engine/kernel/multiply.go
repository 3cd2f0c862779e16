package kernel

import (
	"fmt"
	"math/bits"
)

// pieceBytes is the least size of a piece: rows that stay in the first cache while every token meets them, and while
// the next piece is prefetched.
const pieceBytes = 4096

// weights is a matrix with the method that multiplies it.
type weights struct {
	*method
	data      []byte
	stride    int
	pieceRows int // a power of two
	pace      int // the bytes of a quad for each step along it
	slack     int // how far a dotFunc reads past the end of a row
	safeRows  int // the rows before this can be read in place, in quads
}

// bind panics if the matrix does not hold what its sizes say.
func (m *method) bind(matrix Matrix) weights {
	stride := m.rowBytes(matrix.Cols)
	if matrix.Rows <= 0 || stride <= 0 || matrix.Cols%m.blockCols != 0 || len(matrix.Data)/stride < matrix.Rows {
		panic(fmt.Sprintf("kernel: %d bytes are no %dx%d matrix of type %v",
			len(matrix.Data), matrix.Rows, matrix.Cols, m.typ))
	}
	slack := roundUp(stride, m.stepBytes) - stride
	size := matrix.Rows * stride
	return weights{
		method: m, data: matrix.Data[:size], stride: stride, slack: slack,
		pieceRows: max(1<<bits.Len(uint(pieceBytes/stride)), quad),
		pace:      quad * stride * m.stepBytes / (stride + slack),
		safeRows:  max(size-slack, 0) / stride / quad * quad,
	}
}

func (w *weights) rows(from, to int) []byte { return w.data[from*w.stride : to*w.stride] }

// A multiplier holds one thread's scratch space for products.
type multiplier struct {
	padded arena[byte]
	sums   [quad]float32
}

// multiply sets out[i][at:] to the product of w's rows from from, a multiple of quad, to to with x[i]. It prefetches
// each piece during the one before, and next during the last.
func (p *multiplier) multiply(out [][]float32, at int, w *weights, from, to int, x [][]byte, next []byte) {
	safe := max(from, min(to/quad*quad, w.safeRows))
	pace, share := (w.pace+len(x)-1)/len(x), w.pieceRows*w.stride/len(x)
	for row := from; row < safe; row += w.pieceRows {
		end := min(row+w.pieceRows, safe)
		piece, ahead := w.rows(row, end), w.rows(end, to)
		if len(ahead) == 0 {
			ahead = next
		}
		if len(ahead) == 0 {
			ahead = piece
		}
		// Each token prefetches its share, so that memory is busy throughout.
		for i := range x {
			w.dot(out[i][at+row-from:at+end-from], piece, w.stride, x[i], w.table, ahead, pace)
			ahead = ahead[min(share, len(ahead)-1):]
		}
	}
	// A dotFunc would read past the end of the last rows, so it gets a copy.
	for row := safe; row < to; row += quad {
		end := min(row+quad, to)
		p.padded.reset()
		piece := p.padded.take(quad*w.stride + w.slack)
		clear(piece[copy(piece, w.rows(row, end)):])
		for i := range x {
			w.dot(p.sums[:], piece, w.stride, x[i], w.table, piece, 0)
			copy(out[i][at+row-from:at+end-from], p.sums[:])
		}
	}
}
