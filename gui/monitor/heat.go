package monitor

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/driver/desktop"

	"shale/engine"
	"shale/gui/look"
	"shale/internal/units"
)

const (
	heatHeight = 240 // at most, unless that leaves a layer less than minRow
	minRow     = 3
	maxRow     = 10
	// fullHeat is the multiple of the mean use at which the colour is strongest. Scaling to the busiest expert
	// would leave all others pale.
	fullHeat = 4
)

// heatMap has a row for each layer and a cell for each expert. The hue says where the expert is, and the strength
// how much it is used.
type heatMap struct {
	picture
	heat    engine.Heat
	byUse   bool
	order   []int // for each cell, its index in heat
	full    float64
	pointer *fyne.Position // nil while the pointer is elsewhere
	onPoint func(text string)
}

func newHeatMap(onPoint func(string)) *heatMap {
	m := &heatMap{onPoint: onPoint}
	m.init(m, 0, m.draw)
	return m
}

func (m *heatMap) set(heat engine.Heat) {
	if cells := heat.Layers * heat.PerLayer; cells <= 0 || len(heat.Routes) != cells || len(heat.Resident) != cells {
		heat = engine.Heat{}
	}
	if heat.Layers == m.heat.Layers && slices.Equal(heat.Routes, m.heat.Routes) && slices.Equal(heat.Resident, m.heat.Resident) {
		return
	}
	m.heat = heat
	m.height = float32(heat.Layers * min(maxRow, max(minRow, heatHeight/max(1, heat.Layers))))
	var sum float64
	for _, routes := range heat.Routes {
		sum += float64(routes)
	}
	m.full = max(1, fullHeat*sum/float64(max(1, len(heat.Routes))))
	m.sort(m.byUse)
}

func (m *heatMap) sort(byUse bool) {
	m.byUse, m.order = byUse, m.order[:0]
	for i := range m.heat.Routes {
		m.order = append(m.order, i)
	}
	if byUse && len(m.order) > 0 {
		for layer := range slices.Chunk(m.order, m.heat.PerLayer) {
			slices.SortFunc(layer, func(a, b int) int { return cmp.Or(cmp.Compare(m.heat.Routes[b], m.heat.Routes[a]), a-b) })
		}
	}
	m.describe()
	m.Refresh()
}

// shades returns the colour of an expert by its place and its use, from 0 to 1. An unused expert on the card keeps
// some of its hue.
func shades() func(resident bool, use float64) color.NRGBA {
	ground, card, ram := ink(look.Inset), ink(look.ExpertsOnCard), ink(look.ExpertsInRAM)
	return func(resident bool, use float64) color.NRGBA {
		if resident {
			return mix(ground, card, 0.3+0.7*use)
		}
		return mix(ground, ram, use)
	}
}

func (m *heatMap) draw(img *image.NRGBA) {
	layers, experts := m.heat.Layers, m.heat.PerLayer
	width, height := img.Rect.Dx(), img.Rect.Dy()
	shade := shades()
	const roomForSlit = 5 // pixels of a cell
	for layer := range layers {
		top, bottom := layer*height/layers, (layer+1)*height/layers
		if height >= roomForSlit*layers {
			bottom--
		}
		var c color.NRGBA
		sharing := 0 // experts in this column of pixels so far, where there are more experts than pixels
		for column, i := range m.order[layer*experts:][:experts] {
			sharing++
			use := math.Sqrt(clamp(float64(m.heat.Routes[i]) / m.full))
			c = mix(c, shade(m.heat.Resident[i], use), 1/float64(sharing))
			left, right := column*width/experts, (column+1)*width/experts
			if right > left {
				sharing = 0
			}
			if width >= roomForSlit*experts {
				right--
			}
			fill(img, image.Rect(left, top, right, bottom), c)
		}
	}
}

func fill(img *image.NRGBA, area image.Rectangle, c color.NRGBA) {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			img.SetNRGBA(x, y, c)
		}
	}
}

func (m *heatMap) describe() {
	size := m.Size()
	if m.pointer == nil || len(m.order) == 0 || size.Width <= 0 || size.Height <= 0 {
		m.onPoint("Point at an expert for its figures")
		return
	}
	cell := func(at, length float32, cells int) int { return min(cells-1, max(0, int(at/length*float32(cells)))) }
	layer := cell(m.pointer.Y, size.Height, m.heat.Layers)
	i := m.order[layer*m.heat.PerLayer+cell(m.pointer.X, size.Width, m.heat.PerLayer)]
	place := "in RAM"
	if m.heat.Resident[i] {
		place = "on the card"
	}
	m.onPoint(fmt.Sprintf("Layer %d, expert %d: %s, %s", layer, i%m.heat.PerLayer, units.Counted(int64(m.heat.Routes[i]), "use"), place))
}

func (m *heatMap) MouseIn(event *desktop.MouseEvent) { m.MouseMoved(event) }

func (m *heatMap) MouseMoved(event *desktop.MouseEvent) {
	at := event.Position
	m.pointer = &at
	m.describe()
}

func (m *heatMap) MouseOut() {
	m.pointer = nil
	m.describe()
}

// newRamp is the legend of one hue.
func newRamp(resident bool) *picture {
	p := &picture{}
	p.init(p, stackHeight, func(img *image.NRGBA) {
		const steps = 5
		shade, width := shades(), img.Rect.Dx()
		for step := range steps {
			fill(img, image.Rect(step*width/steps, 0, (step+1)*width/steps-1, img.Rect.Dy()), shade(resident, float64(step)/(steps-1)))
		}
	})
	return p
}
