package vision

import "image"

// corners is how many learned positions are blended for one patch.
const corners = 4

// input is a picture as the graph takes it. Patches stand in the order of the tokens that they will merge into.
// Attention does not care about their order, and merging is then only a change of shape.
type input struct {
	patches   int
	pixels    []float32          // for each patch, the planes of red, green and blue
	positions []int32            // for the rotary embedding: all lines, all columns, and both again
	nearest   [corners][]int32   // rows of the table of learned positions
	shares    [corners][]float32 // and the weight of each
}

func (f *File) input(m *image.RGBA) input {
	grid, plane := m.Rect.Size().Div(f.patch), f.patch*f.patch
	n := grid.X * grid.Y
	in := input{patches: n, pixels: make([]float32, n*channels*plane), positions: make([]int32, 4*n)}
	var levels [channels][256]float32
	for c := range levels {
		for v := range levels[c] {
			levels[c][v] = (float32(v)/255 - f.mean[c]) / f.deviation[c]
		}
	}
	for i := range n {
		token, within, across := i/(f.merge*f.merge), i%(f.merge*f.merge), grid.X/f.merge
		x, y := token%across*f.merge+within%f.merge, token/across*f.merge+within/f.merge
		in.positions[i], in.positions[n+i], in.positions[2*n+i], in.positions[3*n+i] = int32(y), int32(x), int32(y), int32(x)
		columns, wide := f.between(x, grid.X)
		lines, high := f.between(y, grid.Y)
		for c := range corners {
			in.nearest[c] = append(in.nearest[c], int32(lines[c/2]*f.side+columns[c%2]))
			in.shares[c] = append(in.shares[c], high[c/2]*wide[c%2])
		}
		for line := range f.patch {
			from, to := m.Pix[(y*f.patch+line)*m.Stride+4*x*f.patch:], in.pixels[i*channels*plane+line*f.patch:]
			for p := range f.patch {
				to[p], to[plane+p], to[2*plane+p] = levels[0][from[4*p]], levels[1][from[4*p+1]], levels[2][from[4*p+2]]
			}
		}
	}
	return in
}

// between places patch i of n on the learned grid, ends on ends, and returns its two neighbours there.
func (f *File) between(i, n int) (places [2]int, shares [2]float32) {
	at := float64(i*(f.side-1)) / float64(max(n-1, 1))
	first := int(at)
	part := float32(at - float64(first))
	return [2]int{first, min(first+1, f.side-1)}, [2]float32{1 - part, part}
}
