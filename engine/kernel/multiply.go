package kernel

import "fmt"

// pieceBytes is about how far prefetching runs ahead. A piece stays in the first cache while every token meets it.
const pieceBytes = 2800

// weights is a matrix with the method that multiplies it.
type weights struct {
	*method
	data      []byte
	stride    int
	pieceRows int
	slack     int // how far a dotFunc reads past the end of a row
	safeRows  int // the rows before this can be read in place, in quads
}

// bind panics if the matrix does not hold what its sizes say.
func (m *method) bind(matrix Matrix) weights {
	stride := m.rowBytes(matrix.Cols)
	if matrix.Rows <= 0 || stride <= 0 || matrix.Cols%m.blockCols != 0 || len(matrix.Data)/stride < matrix.Rows {
		panic(fmt.Sprintf("kernel: %d bytes are no %dx%d matrix of type %v", len(matrix.Data), matrix.Rows, matrix.Cols, m.typ))
	}
	slack := roundUp(stride, m.stepBytes) - stride
	size := matrix.Rows * stride
	return weights{
		method: m, data: matrix.Data[:size], stride: stride, slack: slack,
		pieceRows: roundUp((pieceBytes+stride-1)/stride, quad),
		safeRows:  max(size-slack, 0) / stride / quad * quad,
	}
}

func (w *weights) rows(from, to int) []byte { return w.data[from*w.stride : to*w.stride] }

// firstPiece is what to prefetch before multiplying the rows from from to to.
func (w *weights) firstPiece(from, to int) []byte { return w.rows(from, min(from+w.pieceRows, to)) }

// A multiplier holds one thread's scratch space for products.
type multiplier struct {
	padded arena[byte]
	sums   [quad]float32
}

// multiply sets out[i][at:] to the product of w's rows from from, a multiple of quad, to to with x[i]. It prefetches
// each piece during the one before, and next during the last.
func (p *multiplier) multiply(out [][]float32, at int, w *weights, from, to int, x [][]byte, next []byte) {
	safe := max(from, min(to/quad*quad, w.safeRows))
	for row := from; row < safe; row += w.pieceRows {
		end := min(row+w.pieceRows, safe)
		piece, ahead := w.rows(row, end), w.rows(end, to)
		if len(ahead) == 0 {
			ahead = next
		}
		for i := range x {
			if i > 0 || len(ahead) == 0 {
				ahead = piece
			}
			w.dot(out[i][at+row-from:at+end-from], piece, w.stride, x[i], ahead, w.table)
		}
	}
	// A dotFunc would read past the end of the last rows, so it gets a copy.
	for row := safe; row < to; row += quad {
		end := min(row+quad, to)
		p.padded.reset()
		piece := p.padded.take(quad*w.stride + w.slack)
		clear(piece[copy(piece, w.rows(row, end)):])
		for i := range x {
			w.dot(p.sums[:], piece, w.stride, x[i], piece, w.table)
			copy(out[i][at+row-from:at+end-from], p.sums[:])
		}
	}
}
