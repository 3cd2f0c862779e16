package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	"fyne.io/fyne/v2/widget"
)

// Icon is a square picture of a fixed size.
type Icon struct {
	widget.Icon
	side   float32
	source fyne.Resource
	color  fyne.ThemeColorName
}

// NewIcon returns an SVG picture drawn in one colour, or in its own if the name is empty.
func NewIcon(source fyne.Resource, color fyne.ThemeColorName, side float32) *Icon {
	i := &Icon{side: side}
	i.ExtendBaseWidget(i)
	i.Set(source, color)
	return i
}

// Set changes the picture and its colour.
func (i *Icon) Set(source fyne.Resource, color fyne.ThemeColorName) {
	if source == i.source && color == i.color {
		return
	}
	i.source, i.color = source, color
	if color != "" && source != nil {
		source = theme.NewColoredResource(source, color)
	}
	i.SetResource(source)
}

// MinSize implements fyne.CanvasObject.
func (i *Icon) MinSize() fyne.Size { return fyne.NewSquareSize(i.side) }

// Dot is a small disc that shows a state by its colour.
type Dot struct{ Box }

const dotRadius = 4

// NewDot returns a Dot with no colour.
func NewDot() *Dot {
	d := &Dot{}
	d.init(d, nil)
	d.Pad(dotRadius, dotRadius)
	return d
}

// SetColor changes the colour.
func (d *Dot) SetColor(name fyne.ThemeColorName) { d.Paint(name, "", dotRadius) }
