package look

import (
	"slices"

	"fyne.io/fyne/v2"
)

// Grid sets children in as many equal columns as are at least cell wide, and evens out its rows: four children make
// two rows of two, not one of three and a stray. The children of a row are equally high, and rows share spare height.
func Grid(gap, cell float32, children ...fyne.CanvasObject) *Box {
	b := Column(gap, children...)
	b.cell = cell
	return b
}

// gridRows returns the children by row, and the distance from one column's left edge to the next one's.
func (b *Box) gridRows(children []fyne.CanvasObject, inner float32) (rows [][]fyne.CanvasObject, pitch float32) {
	if len(children) == 0 {
		return nil, 0
	}
	fit := max(1, int((inner+b.gap)/(b.cell+b.gap)))
	count := (len(children) + fit - 1) / fit
	columns := (len(children) + count - 1) / count
	return slices.Collect(slices.Chunk(children, columns)), (inner + b.gap) / float32(columns)
}

// span is a column's left edge and width in whole pixels. The last column ends where the grid does.
func (b *Box) span(column int, pitch float32) (x, width float32) {
	x = whole(float32(column)*pitch + 0.5)
	return x, max(0, whole(float32(column+1)*pitch+0.5)-x-b.gap)
}

func (b *Box) rowHeight(row []fyne.CanvasObject, pitch float32) (height float32) {
	for i, child := range row {
		_, width := b.span(i, pitch)
		height = max(height, heightOf(child, width))
	}
	return height
}

func (b *Box) gridHeight(children []fyne.CanvasObject, inner float32) (height float32) {
	rows, pitch := b.gridRows(children, inner)
	for _, row := range rows {
		height += b.rowHeight(row, pitch) + b.gap
	}
	return max(0, height-b.gap)
}

func (b *Box) arrangeGrid(children []fyne.CanvasObject, at fyne.Position, inner fyne.Size) {
	rows, pitch := b.gridRows(children, inner.Width)
	spare := max(0, inner.Height-b.gridHeight(children, inner.Width))
	for _, row := range rows {
		height := b.rowHeight(row, pitch) + whole(spare/float32(len(rows)))
		for i, child := range row {
			x, width := b.span(i, pitch)
			place(child, at.AddXY(x, 0), fyne.NewSize(width, height))
		}
		at.Y += height + b.gap
	}
}
