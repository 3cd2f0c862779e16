package monitor

import (
	"image"
	"math"
	"slices"

	"fyne.io/fyne/v2"

	"shale/gui/look"
)

const stackHeight = 10

// stack is a bar whose parts lie end to end.
type stack struct {
	picture
	colors []fyne.ThemeColorName
	ends   []float64 // of each part, as a share of the bar
}

func newStack(colors []fyne.ThemeColorName) *stack {
	s := &stack{colors: colors}
	s.init(s, stackHeight, s.draw)
	return s
}

// set scales parts that exceed the whole down to fit.
func (s *stack) set(parts []float64, whole float64) {
	ends := make([]float64, len(parts))
	var sum float64
	for i, part := range parts {
		sum += part
		ends[i] = sum
	}
	for i := range ends {
		ends[i] /= max(whole, sum, math.SmallestNonzeroFloat64)
	}
	if !slices.Equal(ends, s.ends) {
		s.ends = ends
		s.Refresh()
	}
}

func (s *stack) draw(img *image.NRGBA) {
	width, height := img.Rect.Dx(), img.Rect.Dy()
	radius, x := float64(height)/2, 0
	fill := func(end int, name fyne.ThemeColorName) {
		for c := ink(name); x < end; x++ {
			intoCap := max(0, radius-float64(min(x, width-1-x))-0.5)
			for y := range height {
				img.SetNRGBA(x, y, faded(c, radius+0.5-math.Hypot(intoCap, float64(y)+0.5-radius)))
			}
		}
	}
	for i, share := range s.ends {
		end := int(math.Round(share * float64(width)))
		if end-x > 2 && end < width {
			fill(end-1, s.colors[i])
			x++ // a slit, so that the parts are told apart without their colours
		}
		fill(end, s.colors[i])
	}
	fill(width, look.Line)
}
