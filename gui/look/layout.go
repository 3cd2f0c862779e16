package look

import (
	"math"
	"slices"

	"fyne.io/fyne/v2"
)

// Flow is an object whose height depends on its width.
type Flow interface {
	// NaturalWidth is the width that the object asks for in a row.
	NaturalWidth() float32
	HeightFor(width float32) float32
}

// NaturalWidth implements Flow.
func (b *Box) NaturalWidth() float32 {
	if b.width > 0 || b.grows {
		return b.width
	}
	var width float32
	for i, child := range b.visible() {
		if b.row && i > 0 {
			width += b.gap + widthOf(child)
		} else {
			width = max(width, widthOf(child))
		}
	}
	return width + 2*b.padX
}

// HeightFor implements Flow.
func (b *Box) HeightFor(width float32) float32 {
	if b.still && b.measured.Width == width && width > 0 {
		return b.measured.Height
	}
	children, inner := b.visible(), b.inner(width)
	var height float32
	switch {
	case b.cell > 0:
		height = b.gridHeight(children, inner)
	case b.wraps:
		height = b.wrap(children, inner, func(fyne.CanvasObject, fyne.Position, fyne.Size) {})
	case b.row:
		for i, width := range b.widths(children, inner) {
			height = max(height, heightOf(children[i], width))
		}
	default:
		for _, child := range children {
			height += heightOf(child, inner)
		}
		height += b.gaps(children)
	}
	b.measured = fyne.NewSize(width, height+2*b.padY)
	return b.measured.Height
}

// Relayout puts the box's children, and theirs, in place. It repaints only if something moves.
func (b *Box) Relayout() {
	if !b.still || !b.arranged {
		b.arrange()
	}
}

func (b *Box) arrange() {
	size := b.Size()
	if size.Width <= 0 {
		return
	}
	b.arranged = true
	place(b.back, fyne.Position{}, size)
	children := b.visible()
	inner := fyne.NewSize(b.inner(size.Width), size.Height-2*b.padY)
	at := fyne.NewPos(whole((size.Width-inner.Width)/2), b.padY)
	if b.cell > 0 {
		b.arrangeGrid(children, at, inner)
		return
	}
	if b.wraps {
		b.wrap(children, inner.Width, func(child fyne.CanvasObject, p fyne.Position, size fyne.Size) { place(child, at.Add(p), size) })
		return
	}
	if !b.row {
		for i, height := range b.heights(children, inner) {
			place(children[i], at, fyne.NewSize(inner.Width, height))
			at.Y += height + b.gap
		}
		return
	}
	for i, width := range b.widths(children, inner.Width) {
		height := inner.Height
		if !b.stretches {
			height = heightOf(children[i], width)
		}
		place(children[i], at.AddXY(0, whole((inner.Height-height)/2)), fyne.NewSize(width, height))
		at.X += width + b.gap
	}
}

func (b *Box) widths(children []fyne.CanvasObject, inner float32) []float32 {
	if b.grows {
		return slices.Repeat([]float32{inner}, len(children))
	}
	widths := make([]float32, len(children))
	for i, child := range children {
		widths[i] = widthOf(child)
	}
	if spare := share(children, widths, inner-b.gaps(children)); spare < 0 && len(widths) > 0 {
		widest := slices.Index(widths, slices.Max(widths))
		widths[widest] = max(0, widths[widest]+spare)
	}
	return widths
}

func (b *Box) heights(children []fyne.CanvasObject, inner fyne.Size) []float32 {
	heights := make([]float32, len(children))
	for i, child := range children {
		heights[i] = heightOf(child, inner.Width)
	}
	short := -share(children, heights, inner.Height-b.gaps(children))
	for i, child := range children { // what can grow gives way too, so that the rest stays in sight
		if box, ok := child.(*Box); ok && box.grows && short > 0 {
			given := min(short, heights[i])
			heights[i] -= given
			short -= given
		}
	}
	return heights
}

// share hands the room that lengths leave to the children that grow. It returns that room, negative if it is short.
func share(children []fyne.CanvasObject, lengths []float32, room float32) float32 {
	var growing []int
	for i, child := range children {
		room -= lengths[i]
		if box, ok := child.(*Box); ok && box.grows {
			growing = append(growing, i)
		}
	}
	for _, i := range growing {
		lengths[i] += whole(max(0, room) / float32(len(growing)))
	}
	return room
}

func (b *Box) visible() []fyne.CanvasObject {
	return slices.DeleteFunc(slices.Clone(b.children), func(child fyne.CanvasObject) bool { return !child.Visible() })
}

func (b *Box) gaps(children []fyne.CanvasObject) float32 {
	return b.gap * float32(max(0, len(children)-1))
}

func (b *Box) inner(width float32) float32 {
	width = max(0, width-2*b.padX)
	if b.limit > 0 {
		return min(width, b.limit)
	}
	return width
}

func widthOf(object fyne.CanvasObject) float32 {
	if flow, ok := object.(Flow); ok {
		return flow.NaturalWidth()
	}
	return -whole(-object.MinSize().Width)
}

func heightOf(object fyne.CanvasObject, width float32) float32 {
	if flow, ok := object.(Flow); ok {
		return flow.HeightFor(width)
	}
	return -whole(-object.MinSize().Height)
}

// whole rounds down. Text and borders blur between pixels.
func whole(length float32) float32 { return float32(math.Floor(float64(length))) }

func place(object fyne.CanvasObject, at fyne.Position, size fyne.Size) {
	if object.Position() != at {
		object.Move(at)
	}
	if object.Size() != size {
		object.Resize(size)
	} else if box, ok := object.(interface{ Relayout() }); ok {
		box.Relayout()
	}
}
