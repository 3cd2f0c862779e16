package look

import (
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"
)

const cardRadius = 12

// Box lays its children out in a row or a column, on an optional background. Unlike Fyne's containers it knows that
// the height of wrapped text depends on its width, and it can leave out what is scrolled out of sight.
//
// After a child has changed its size or visibility, call Relayout on the outermost Box.
type Box struct {
	widget.BaseWidget
	self     fyne.Widget // the widget that embeds the box, which is the one that the canvas knows
	children []fyne.CanvasObject
	drawn    []fyne.CanvasObject // the background, then the children within the clip
	back     *canvas.Rectangle

	row, grows, stretches, still bool
	wraps                        bool
	gap, lineGap, padX, padY     float32
	width, limit, cell           float32
	least                        fyne.Size
	fill, stroke                 fyne.ThemeColorName

	measured fyne.Size // of a still Box: the last answer of HeightFor
	arranged bool      // of a still Box: its children are in place
}

// Column stacks children from the top, each as wide as the column.
func Column(gap float32, children ...fyne.CanvasObject) *Box {
	b := &Box{gap: gap}
	b.init(b, children)
	return b
}

// Row lines children up from the left, centred on its height. When they do not fit, the widest gives way.
func Row(gap float32, children ...fyne.CanvasObject) *Box {
	b := Column(gap, children...)
	b.row = true
	return b
}

// Grow wraps an object so that it takes, or shares, the room left in its row or column.
func Grow(child fyne.CanvasObject) *Box {
	b := Row(0, child).Stretch()
	b.grows = true
	return b
}

// Spacer is empty room that grows.
func Spacer() *Box { return Grow(Column(0)) }

// Rule is a thin line across a column.
func Rule() *Box { return Column(0).Pad(0, 0.5).Paint(Line, "", 0) }

func (b *Box) init(self fyne.Widget, children []fyne.CanvasObject) {
	b.self = self
	b.ExtendBaseWidget(self)
	b.back = canvas.NewRectangle(Color(""))
	b.back.Hidden = true
	b.SetChildren(children...)
}

// Pad sets the margins inside the box.
func (b *Box) Pad(x, y float32) *Box { b.padX, b.padY = x, y; return b }

// Stretch makes a row's children as high as the row.
func (b *Box) Stretch() *Box { b.stretches = true; return b }

// Wide fixes the width that the box asks for.
func (b *Box) Wide(width float32) *Box { b.width = width; return b }

// Limit keeps the children within a width, centred.
func (b *Box) Limit(width float32) *Box { b.limit = width; return b }

// AtLeast sets the size that Fyne's own containers and windows give the box.
func (b *Box) AtLeast(size fyne.Size) *Box { b.least = size; return b }

// Still promises that Changed is called whenever the content changes. Until then the box costs nothing to lay out.
func (b *Box) Still() *Box { b.still = true; return b }

// Changed makes a still box measure its content at the next layout.
func (b *Box) Changed() { b.measured, b.arranged = fyne.Size{}, false }

// Card gives the box the background and margins of a card.
func (b *Box) Card() *Box { return b.Pad(16, 14).Paint(Surface, Line, cardRadius) }

// Paint sets the background and the border. Either name may be empty.
func (b *Box) Paint(fill, stroke fyne.ThemeColorName, radius float32) *Box {
	if b.fill != fill || b.stroke != stroke || b.back.CornerRadius != radius {
		b.fill, b.stroke, b.back.CornerRadius = fill, stroke, radius
		b.paint()
		canvas.Refresh(b.self)
	}
	return b
}

func (b *Box) paint() {
	b.back.Hidden = b.fill == "" && b.stroke == ""
	b.back.FillColor, b.back.StrokeColor, b.back.StrokeWidth = Color(b.fill), Color(b.stroke), 0
	if b.stroke != "" {
		b.back.StrokeWidth = 1
	}
	b.back.Refresh()
}

// SetChildren replaces the children.
func (b *Box) SetChildren(children ...fyne.CanvasObject) {
	b.children = children
	b.drawn = append([]fyne.CanvasObject{b.back}, children...)
	b.Changed()
	canvas.Refresh(b.self)
}

// Clipper is an object that draws only a band of itself. Fyne draws all of a scrolled object on every frame.
type Clipper interface {
	// Clip names the band in the object's own coordinates.
	Clip(top, bottom float32)
}

// Clip implements Clipper.
func (b *Box) Clip(top, bottom float32) {
	drawn := []fyne.CanvasObject{b.back}
	for _, child := range b.children {
		y := child.Position().Y
		if !child.Visible() || y > bottom || y+child.Size().Height < top {
			continue
		}
		if clipper, ok := child.(Clipper); ok {
			clipper.Clip(top-y, bottom-y)
		}
		if !slices.Contains(b.drawn, child) {
			child.Refresh() // it may have missed a change of theme
		}
		drawn = append(drawn, child)
	}
	if !slices.Equal(drawn, b.drawn) {
		b.drawn = drawn
		canvas.Refresh(b.self)
	}
}

// MinSize is what AtLeast set. Boxes size each other through Flow instead.
func (b *Box) MinSize() fyne.Size { return b.least }

// CreateRenderer implements fyne.Widget.
func (b *Box) CreateRenderer() fyne.WidgetRenderer { return boxRenderer{b} }

type boxRenderer struct{ *Box }

func (r boxRenderer) Destroy()                     {}
func (r boxRenderer) Layout(fyne.Size)             { r.arrange() }
func (r boxRenderer) Objects() []fyne.CanvasObject { return r.drawn }

func (r boxRenderer) Refresh() {
	r.paint()
	for _, child := range r.drawn[1:] {
		child.Refresh()
	}
}

// SetVisible shows or hides an object, and does nothing if it already is so.
func SetVisible(object fyne.CanvasObject, visible bool) {
	switch {
	case visible == object.Visible():
	case visible:
		object.Show()
	default:
		object.Hide()
	}
}
