package monitor

import (
	"image"
	"math"

	"shale/gui/look"
)

const sparklineHeight = 36

// sparkline draws a series from zero up. Where a reading is unknown there is no line.
type sparkline struct {
	picture
	values series
	top    float64
}

func newSparkline() *sparkline {
	s := &sparkline{}
	s.init(s, sparklineHeight, s.draw)
	return s
}

// set puts top at the upper edge, or the highest value if that is more.
func (s *sparkline) set(values series, top float64) {
	for i, v := range values {
		if !v.Known || math.IsNaN(v.Value) || math.IsInf(v.Value, 0) {
			values[i] = reading{}
		}
		top = max(top, values[i].Value)
	}
	if values != s.values || top != s.top {
		s.values, s.top = values, top
		s.Refresh()
	}
}

type point struct{ x, y float64 }

func (s *sparkline) draw(img *image.NRGBA) {
	width, height := float64(img.Rect.Dx()), float64(img.Rect.Dy())
	radius := 0.8 * height / float64(max(sparklineHeight, s.Size().Height)) // half of the line's width
	at := func(i int) point {
		share := clamp(s.values[i].Value / max(s.top, math.SmallestNonzeroFloat64))
		return point{radius + (width-2*radius)*float64(i)/float64(len(s.values)-1), radius + (height-2*radius)*(1-share)}
	}
	opacity := make([]float64, img.Rect.Dx()*img.Rect.Dy())
	for i, v := range s.values {
		switch {
		case !v.Known:
		case i > 0 && s.values[i-1].Known:
			stroke(opacity, img.Rect.Dx(), at(i-1), at(i), radius)
		default:
			stroke(opacity, img.Rect.Dx(), at(i), at(i), radius)
		}
	}
	line, ground := ink(look.Graph), mix(ink(look.Surface), ink(look.Inset), 0.55)
	for i, o := range opacity {
		img.SetNRGBA(i%img.Rect.Dx(), i/img.Rect.Dx(), mix(ground, line, clamp(o)))
	}
}

// stroke adds a smooth line from a to b, and a wash below it, to rows of opacities.
func stroke(opacity []float64, width int, a, b point, radius float64) {
	const wash = 0.16
	dx, dy := b.x-a.x, b.y-a.y
	for x := max(0, int(a.x-radius-1)); x < min(width, int(b.x+radius+2)); x++ {
		for y := range len(opacity) / width {
			px, py := float64(x)+0.5-a.x, float64(y)+0.5-a.y
			along := clamp((px*dx + py*dy) / max(dx*dx+dy*dy, 1e-9))
			o := radius + 0.5 - math.Hypot(px-along*dx, py-along*dy)
			if px >= 0 && px < dx && py > px*dy/dx {
				o = max(o, wash)
			}
			opacity[y*width+x] = max(opacity[y*width+x], o)
		}
	}
}
