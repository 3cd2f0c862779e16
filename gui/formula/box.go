package formula

import "github.com/go-text/typesetting/font"

// box is a part of a formula that has been set, in ems.
type box struct {
	width, ascent, descent float64
	slant                  float64 // the part of width by which its last glyph leans out, under which a subscript may go
	shapes                 []shape
}

type shapeKind int

const (
	glyphShape shapeKind = iota
	ruleShape            // its scales are its width and height
	labelShape
)

type shape struct {
	kind           shapeKind
	glyph          font.GID
	text           string
	x, y           float64
	scaleX, scaleY float64
}

func (b box) height() float64 { return b.ascent + b.descent }

// put places another box with the start of its baseline at x and y.
func (b *box) put(other box, x, y float64) {
	for _, s := range other.shapes {
		s.x += x
		s.y += y
		b.shapes = append(b.shapes, s)
	}
	b.width = max(b.width, x+other.width)
	b.ascent = max(b.ascent, other.ascent+y)
	b.descent = max(b.descent, other.descent-y)
}

// add places another box after what is there.
func (b *box) add(other box) {
	end := b.width + other.width // which a negative space moves back
	b.put(other, b.width, 0)
	b.width, b.slant = end, other.slant
}

// centre places another box in the middle of the width.
func (b *box) centre(other box, y float64) { b.put(other, (b.width-other.width)/2, y) }

// rule is a filled rectangle that stands on the baseline.
func rule(width, height float64) box {
	return box{width: width, ascent: height, shapes: []shape{{kind: ruleShape, scaleX: width, scaleY: height}}}
}

// style is one of TeX's four sizes of a formula's parts.
type style int

const (
	displayStyle style = iota
	textStyle
	scriptStyle
	scriptScriptStyle
)

// Lengths of the font, in ems.
const (
	axisHeight    = 0.258 // of the middle of a minus sign
	ruleThickness = 0.068
	xHeight       = 0.48
)

// setter is what a node needs to set itself.
type setter struct {
	font    *typeface
	measure func(string) float64
	style   style
}

// size is that of the style's letters. Scripts are larger than in print, for the sake of a screen's pixels.
func (s setter) size() float64 { return [...]float64{1, 1, 0.75, 0.62}[s.style] }

func (s setter) in(style style) setter {
	s.style = style
	return s
}

func (s setter) script() setter { return s.in(min(max(s.style+1, scriptStyle), scriptScriptStyle)) }

// onAxis centres a box on the height of a minus sign.
func (s setter) onAxis(b box) (centred box) {
	centred.put(b, 0, axisHeight*s.size()-(b.ascent-b.descent)/2)
	centred.slant = b.slant
	return centred
}
