package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"
)

// A bar's geometry, in pixels.
const (
	barHeight = 26
	barInset  = 3
	blockGap  = 2
	thinBlock = 4 // so that the smallest block can be seen
)

// Block is one part of a Bar.
type Block struct {
	Size  int64
	Color fyne.ThemeColorName
}

// Bar is a room with blocks in it, end to end.
type Bar struct {
	widget.BaseWidget
	blocks []Block
	room   int64
}

// NewBar returns a Bar. Blocks that exceed the room together are scaled down to fit.
func NewBar(room int64, blocks ...Block) *Bar {
	b := &Bar{blocks: blocks}
	for _, block := range blocks {
		b.room += block.Size
	}
	b.room = max(b.room, room, 1)
	b.ExtendBaseWidget(b)
	return b
}

// CreateRenderer implements fyne.Widget.
func (b *Bar) CreateRenderer() fyne.WidgetRenderer {
	r := barRenderer{bar: b}
	for range len(b.blocks) + 1 {
		r.shapes = append(r.shapes, &canvas.Rectangle{})
	}
	r.Refresh()
	return r
}

type barRenderer struct {
	bar    *Bar
	shapes []fyne.CanvasObject // rectangles: the room, then the blocks
}

func (r barRenderer) Destroy()                     {}
func (r barRenderer) Layout(fyne.Size)             { r.Refresh() }
func (r barRenderer) MinSize() fyne.Size           { return fyne.NewSquareSize(barHeight) }
func (r barRenderer) Objects() []fyne.CanvasObject { return r.shapes }

func (r barRenderer) Refresh() {
	draw := func(i int, color fyne.ThemeColorName, radius float32, at fyne.Position, size fyne.Size) {
		shape := r.shapes[i].(*canvas.Rectangle)
		shape.FillColor, shape.CornerRadius = Color(color), min(radius, size.Width/2)
		place(shape, at, size)
	}
	size := r.bar.Size()
	draw(0, Inset, 7, fyne.Position{}, size)
	shared := max(0, size.Width-2*barInset+blockGap-float32(len(r.bar.blocks))*(thinBlock+blockGap))
	at := fyne.NewPos(barInset, barInset)
	for i, block := range r.bar.blocks {
		width := thinBlock + whole(shared*float32(block.Size)/float32(r.bar.room))
		draw(i+1, block.Color, 4, at, fyne.NewSize(width, size.Height-2*barInset))
		at.X += width + blockGap
	}
	canvas.Refresh(r.bar)
}
