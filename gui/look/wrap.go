package look

import "fyne.io/fyne/v2"

// Wrap lines children up like a Row, and begins a new line where the next one does not fit.
func Wrap(gap, lineGap float32, children ...fyne.CanvasObject) *Box {
	b := Row(gap, children...)
	b.wraps, b.lineGap = true, lineGap
	return b
}

// wrap gives put each child's place, and returns the height of all lines.
func (b *Box) wrap(children []fyne.CanvasObject, inner float32, put func(fyne.CanvasObject, fyne.Position, fyne.Size)) (y float32) {
	for len(children) > 0 {
		var sizes []fyne.Size
		var x, height float32
		for _, child := range children {
			width := min(inner, widthOf(child))
			if len(sizes) > 0 && x+width > inner {
				break
			}
			sizes = append(sizes, fyne.NewSize(width, heightOf(child, width)))
			x, height = x+width+b.gap, max(height, sizes[len(sizes)-1].Height)
		}
		x = 0
		for i, size := range sizes {
			put(children[i], fyne.NewPos(x, y+whole((height-size.Height)/2)), size)
			x += size.Width + b.gap
		}
		children, y = children[len(sizes):], y+height+b.lineGap
	}
	return max(0, y-b.lineGap)
}
