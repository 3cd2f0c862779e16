package monitor

import (
	"image"
	"image/color"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/widget"

	"shale/gui/look"
)

// picture is a widget that is painted in the screen's own pixels, again after each Refresh. It is one texture where
// shapes would be thousands of objects.
type picture struct {
	widget.BaseWidget
	height float32
	paint  func(*image.NRGBA)
}

func (p *picture) init(self fyne.Widget, height float32, paint func(*image.NRGBA)) {
	p.height, p.paint = height, paint
	p.ExtendBaseWidget(self)
}

func (p *picture) MinSize() fyne.Size { return fyne.NewSize(0, p.height) }

func (p *picture) CreateRenderer() fyne.WidgetRenderer {
	raster := canvas.NewRaster(func(width, height int) image.Image {
		img := image.NewNRGBA(image.Rect(0, 0, max(1, width), max(1, height)))
		p.paint(img)
		return img
	})
	raster.ScaleMode = canvas.ImageScalePixels
	return widget.NewSimpleRenderer(raster)
}

func ink(name fyne.ThemeColorName) color.NRGBA {
	c, _ := color.NRGBAModel.Convert(look.Color(name)).(color.NRGBA)
	return c
}

// mix goes from a, at share 0, to b, at share 1.
func mix(a, b color.NRGBA, share float64) color.NRGBA {
	channel := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*share + 0.5) }
	return color.NRGBA{R: channel(a.R, b.R), G: channel(a.G, b.G), B: channel(a.B, b.B), A: channel(a.A, b.A)}
}

func faded(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(float64(c.A) * clamp(opacity))
	return c
}

func clamp(share float64) float64 { return min(1, max(0, share)) }
