package formula

import (
	"bytes"
	"encoding/binary"
	"sync"

	"codeberg.org/go-fonts/stix/stix2mathregular"
	"github.com/go-text/typesetting/font"
	"github.com/go-text/typesetting/font/opentype"
	"github.com/go-text/typesetting/font/opentype/tables"
)

// mathFont is parsed with the first formula. It is a part of the program, so its faults are bugs, which any test shows.
var mathFont = sync.OnceValue(func() *typeface {
	file := must(opentype.NewLoader(bytes.NewReader(stix2mathregular.TTF)))
	table := must(file.RawTable(opentype.MustNewTag("MATH")))
	const variantsOffset = 8
	return &typeface{face: font.NewFace(must(font.NewFont(file))), variants: table[word(table, variantsOffset):]}
})

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func word(table []byte, offset int) int { return int(binary.BigEndian.Uint16(table[offset:])) }

type typeface struct {
	face     *font.Face
	variants []byte // the MathVariants of OpenType's MATH table, which the library does not read
}

func (f *typeface) ems(units float32) float64 { return float64(units) / float64(f.face.Upem()) }

func (f *typeface) has(r rune) bool {
	_, ok := f.face.NominalGlyph(r)
	return ok
}

// glyph is a box of the given size, with the edges of its ink.
func (f *typeface) glyph(id font.GID, size float64) (b box, left, right float64) {
	ink, _ := f.face.GlyphExtents(id)
	left, right = f.ems(ink.XBearing)*size, f.ems(ink.XBearing+ink.Width)*size
	b = box{
		width: f.ems(f.face.HorizontalAdvance(id)) * size, ascent: f.ems(ink.YBearing) * size, descent: -f.ems(ink.YBearing+ink.Height) * size,
		shapes: []shape{{kind: glyphShape, glyph: id, scaleX: size, scaleY: size}},
	}
	b.slant = max(0, right-b.width)
	b.width += b.slant
	return b, left, right
}

// sizes lists the forms of a character from the smallest on, as it grows in height or else in width.
func (f *typeface) sizes(r rune, inHeight bool) []font.GID {
	const tallCoverage, wideCoverage, tallCount, constructions = 2, 4, 6, 10
	id, _ := f.face.NominalGlyph(r)
	coverageAt, before := tallCoverage, 0
	if !inHeight {
		coverageAt, before = wideCoverage, word(f.variants, tallCount)
	}
	coverage, _, err := tables.ParseCoverage(f.variants[word(f.variants, coverageAt):])
	index, found := must(coverage, err).Index(tables.GlyphID(id))
	forms := []font.GID{id}
	if found {
		const countOffset, records, recordBytes = 2, 4, 4
		construction := f.variants[word(f.variants, constructions+2*(before+index)):]
		for i := range word(construction, countOffset) {
			forms = append(forms, font.GID(word(construction, records+i*recordBytes)))
		}
	}
	return forms
}

// tall returns the first form of a character that has the height, or else its last one stretched.
func (f *typeface) tall(r rune, height, size float64) (b box) {
	for _, id := range f.sizes(r, true) {
		b, _, _ = f.glyph(id, size)
		if b.height() >= height {
			return b
		}
	}
	stretch := height / b.height()
	b.shapes[0].scaleY *= stretch
	b.ascent *= stretch
	b.descent *= stretch
	return b
}

// wide returns the ink of a character, stretched from the last form that is within a width. With a width of 0, it is
// the character as it is.
func (f *typeface) wide(r rune, width, size float64) box {
	forms := f.sizes(r, false)
	b, left, right := f.glyph(forms[0], size)
	for _, id := range forms[1:] {
		if next, nextLeft, nextRight := f.glyph(id, size); nextRight-nextLeft <= width {
			b, left, right = next, nextLeft, nextRight
		}
	}
	stretch := max(1, width/(right-left))
	b.shapes[0].scaleX *= stretch
	b.shapes[0].x = -left * stretch
	b.width, b.slant = (right-left)*stretch, 0
	return b
}
