package look

import (
	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"
)

const meterHeight = 6

// Meter is a thin bar that is filled from the left.
type Meter struct {
	widget.BaseWidget
	share float32
	color fyne.ThemeColorName
}

// NewMeter returns an empty Meter.
func NewMeter() *Meter {
	m := &Meter{}
	m.ExtendBaseWidget(m)
	return m
}

// Set fills part of whole in a colour. With no whole the meter is empty.
func (m *Meter) Set(part, whole int64, color fyne.ThemeColorName) {
	var share float32
	if whole > 0 {
		share = min(1, max(0, float32(part)/float32(whole)))
	}
	if share != m.share || color != m.color {
		m.share, m.color = share, color
		m.Refresh()
	}
}

// CreateRenderer implements fyne.Widget.
func (m *Meter) CreateRenderer() fyne.WidgetRenderer {
	r := meterRenderer{m, &canvas.Rectangle{CornerRadius: meterHeight / 2}, &canvas.Rectangle{CornerRadius: meterHeight / 2}}
	r.Refresh()
	return r
}

type meterRenderer struct {
	meter      *Meter
	track, bar *canvas.Rectangle
}

func (r meterRenderer) Destroy()                     {}
func (r meterRenderer) Layout(fyne.Size)             { r.Refresh() }
func (r meterRenderer) MinSize() fyne.Size           { return fyne.NewSquareSize(meterHeight) }
func (r meterRenderer) Objects() []fyne.CanvasObject { return []fyne.CanvasObject{r.track, r.bar} }

func (r meterRenderer) Refresh() {
	size := r.meter.Size()
	r.track.FillColor, r.bar.FillColor = Color(Line), Color(r.meter.color)
	r.track.Resize(size)
	r.bar.Hidden = r.meter.share == 0
	r.bar.Resize(fyne.NewSize(max(meterHeight, size.Width*r.meter.share), size.Height))
	canvas.Refresh(r.meter)
}
