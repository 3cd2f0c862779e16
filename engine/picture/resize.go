package picture

import (
	"image"
	"math"
	"runtime"
	"slices"
	"sync"
)

// Filter is a way to resample. Each gives the very pixels that Pillow gives, with which the encoders were trained.
// golang.org/x/image/draw does not, and needs 32 bytes of scratch for each pixel of its first pass.
type Filter int

// The filters.
const (
	Bicubic Filter = iota
	Lanczos
)

func (f Filter) radius() float64 { return 2 + float64(f) }

func (f Filter) weight(x float64) float64 {
	switch x = math.Abs(x); {
	case x >= f.radius():
		return 0
	case x == 0:
		return 1
	case f == Lanczos:
		x *= math.Pi
		return 3 * math.Sin(x) * math.Sin(x/3) / (x * x)
	case x < 1:
		return (1.5*x-2.5)*x*x + 1
	}
	return ((2.5-0.5*x)*x-4)*x + 2
}

const fractionBits = 22

// taps are the fixed-point weights of the source pixels, from first on, that make one pixel of the result.
type taps struct {
	first   int
	weights []int32
}

func (f Filter) taps(from, to int) []taps {
	step := float64(from) / float64(to)
	width, all := max(step, 1), make([]taps, to)
	var weights []float64
	for i := range all {
		centre := (float64(i) + 0.5) * step
		first, end := max(int(centre-f.radius()*width+0.5), 0), min(int(centre+f.radius()*width+0.5), from)
		sum := 0.0
		weights = weights[:0]
		for x := first; x < end; x++ {
			weights = append(weights, f.weight((float64(x)+0.5-centre)/width))
			sum += weights[x-first]
		}
		all[i] = taps{first, make([]int32, len(weights))}
		for x, w := range weights {
			all[i].weights[x] = int32(math.Round(w / sum * (1 << fractionBits)))
		}
	}
	return all
}

func level(sum int32) byte { return byte(min(max((sum+1<<(fractionBits-1))>>fractionBits, 0), 255)) }

// Resize returns new pixels of exactly the given size, which must be positive. m must be opaque, and no sub-image.
func (f Filter) Resize(m *image.RGBA, size image.Point) *image.RGBA {
	from := m.Rect.Size()
	switch {
	case from == size:
		return &image.RGBA{Pix: slices.Clone(m.Pix), Stride: m.Stride, Rect: m.Rect}
	case from.Y > 100*from.X && size.Y < from.Y: // or widening first would take memory without bound
		return resizeRows(resizeColumns(m, size.Y, f), size.X, f)
	}
	return resizeColumns(resizeRows(m, size.X, f), size.Y, f)
}

func resizeRows(m *image.RGBA, width int, f Filter) *image.RGBA {
	if m.Rect.Dx() == width {
		return m
	}
	out, all := image.NewRGBA(image.Rect(0, 0, width, m.Rect.Dy())), f.taps(m.Rect.Dx(), width)
	inBands(out.Rect.Dy(), func(top, bottom int) {
		for y := top; y < bottom; y++ {
			from, to := m.Pix[y*m.Stride:], out.Pix[y*out.Stride:]
			for x, t := range all {
				var r, g, b int32
				for i, w := range t.weights {
					pixel := (*[4]byte)(from[4*(t.first+i):])
					r, g, b = r+w*int32(pixel[0]), g+w*int32(pixel[1]), b+w*int32(pixel[2])
				}
				*(*[4]byte)(to[4*x:]) = [4]byte{level(r), level(g), level(b), 255}
			}
		}
	})
	return out
}

func resizeColumns(m *image.RGBA, height int, f Filter) *image.RGBA {
	if m.Rect.Dy() == height {
		return m
	}
	out, all := image.NewRGBA(image.Rect(0, 0, m.Rect.Dx(), height)), f.taps(m.Rect.Dy(), height)
	inBands(height, func(top, bottom int) {
		sums := make([]int32, out.Stride)
		for y := top; y < bottom; y++ {
			clear(sums)
			for i, w := range all[y].weights {
				for x, v := range m.Pix[(all[y].first+i)*m.Stride:][:len(sums)] {
					sums[x] += w * int32(v)
				}
			}
			for x, sum := range sums {
				out.Pix[y*out.Stride+x] = level(sum)
			}
		}
	})
	return out
}

// inBands shares rows among the cores.
func inBands(rows int, do func(top, bottom int)) {
	var group sync.WaitGroup
	bands := min(runtime.GOMAXPROCS(0), 1+rows/64)
	for i := range bands {
		group.Go(func() { do(rows*i/bands, rows*(i+1)/bands) })
	}
	group.Wait()
}
