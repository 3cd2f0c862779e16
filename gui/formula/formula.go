// Package formula typesets the mathematics of LaTeX, as models write it, in the font STIX Two Math. Like all widgets,
// it belongs to Fyne's goroutine.
//
// go-latex does not serve here: it has no subscripts, superscripts, matrices or aligned lines.
package formula

import (
	"errors"
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/font/opentype"
	"golang.org/x/image/vector"
)

// MaxBytes is the longest source that is typeset.
const MaxBytes = 4000

// mostEms bounds a formula's width and height, and so its picture.
const mostEms = 200

// Formula is a formula that has been set. Its lengths are in ems, and y grows upwards from the baseline.
type Formula struct {
	Width, Ascent, Descent float64
	// Labels are the words for which the font has no letters, such as Chinese ones. The caller draws them.
	Labels []Label
	shapes []shape
}

// Label is a text with the start of its baseline.
type Label struct {
	Text       string
	X, Y, Size float64
}

// Typeset sets the source between a formula's delimiters. A display is a formula on a line of its own. measure gives
// the width of a Label's text at the size 1. A source that it cannot set whole is an error.
func Typeset(source string, display bool, measure func(text string) float64) (Formula, error) {
	if len(source) > MaxBytes {
		return Formula{}, errors.New("the formula is too long")
	}
	tree, err := parse(source)
	if err != nil {
		return Formula{}, err
	}
	s := setter{font: mathFont(), measure: measure, style: textStyle}
	if display {
		s.style = displayStyle
	}
	b := tree.set(s)
	if len(b.shapes) == 0 || b.width <= 0 || max(b.width, b.ascent+b.descent) > mostEms {
		return Formula{}, errors.New("the formula is empty or too large")
	}
	f := Formula{Width: b.width, Ascent: b.ascent, Descent: b.descent}
	for _, part := range b.shapes {
		if part.kind == labelShape {
			f.Labels = append(f.Labels, Label{part.text, part.x, part.y, part.scaleY})
		} else {
			f.shapes = append(f.shapes, part)
		}
	}
	return f, nil
}

// Draw paints the formula without its labels. origin is the pixel at which its baseline starts.
func (f Formula) Draw(size, origin image.Point, emPixels float64, ink color.Color) image.Image {
	picture := image.NewRGBA(image.Rectangle{Max: size})
	pen, letters := image.NewUniform(ink), vector.NewRasterizer(size.X, size.Y)
	for _, s := range f.shapes {
		x, y := float64(origin.X)+s.x*emPixels, float64(origin.Y)-s.y*emPixels
		if s.kind == glyphShape {
			mathFont().trace(letters, s.glyph, x, math.Round(y), s.scaleX*emPixels, s.scaleY*emPixels)
			continue
		}
		// A line that lay between two pixels would be grey.
		corner := image.Pt(int(math.Round(x)), int(math.Round(y-s.scaleY*emPixels)))
		extent := image.Pt(max(1, int(math.Round(s.scaleX*emPixels))), max(1, int(math.Round(s.scaleY*emPixels))))
		draw.Draw(picture, image.Rectangle{corner, corner.Add(extent)}, pen, image.Point{}, draw.Over)
	}
	letters.Draw(picture, picture.Rect, pen, image.Point{})
	return picture
}

// trace adds a glyph's outline, with its origin at x and y and so many pixels to the em.
func (f *typeface) trace(to *vector.Rasterizer, glyph font.GID, x, y, emWidth, emHeight float64) {
	outline, _ := f.face.GlyphData(glyph).(font.GlyphOutline)
	for _, segment := range outline.Segments {
		var xs, ys [3]float32
		for i, point := range segment.Args {
			xs[i] = float32(x + f.ems(point.X)*emWidth)
			ys[i] = float32(y - f.ems(point.Y)*emHeight)
		}
		switch segment.Op {
		case opentype.SegmentOpMoveTo:
			to.ClosePath()
			to.MoveTo(xs[0], ys[0])
		case opentype.SegmentOpLineTo:
			to.LineTo(xs[0], ys[0])
		case opentype.SegmentOpQuadTo:
			to.QuadTo(xs[0], ys[0], xs[1], ys[1])
		case opentype.SegmentOpCubeTo:
			to.CubeTo(xs[0], ys[0], xs[1], ys[1], xs[2], ys[2])
		}
	}
	to.ClosePath()
}
