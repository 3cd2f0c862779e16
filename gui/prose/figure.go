package prose

import (
	"cmp"
	"image"
	"math"
	"slices"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/canvas"
	"fyne.io/fyne/v2/theme"

	"shale/gui/formula"
	"shale/gui/look"
)

const (
	formulaScale = 1.15 // the font's letters are smaller than those of the text
	leastShrink  = 0.6  // a formula that would have to be smaller than this to fit is shown as its source
	figureMargin = 2    // around the picture, for ink that leans out
)

// figure is a formula at a size. Its lengths are in pixels.
type figure struct {
	formula.Formula
	em      float32
	display bool
}

// newFigure sets a formula, with its delimiters, at the size of a style or as much smaller as the width needs.
func newFigure(source string, style look.Style, width float32) (f *figure, ok bool) {
	inside, display, closed := formulaIn(source)
	if !closed {
		return nil, false
	}
	set, err := formula.Typeset(inside, display, func(text string) float64 {
		return float64(labelStyle(style, 1).Measure(text).Width / style.TextSize())
	})
	if err != nil {
		return nil, false
	}
	em := style.TextSize() * formulaScale
	fitting := float32(math.Floor(float64(width-2*figureMargin)) / set.Width)
	return &figure{set, min(em, fitting), display}, fitting >= em*leastShrink
}

// labelStyle is that of the words in a formula that the window's own font must draw.
func labelStyle(style look.Style, scale float64) look.Style {
	return look.Style{Size: round(style.TextSize() * float32(scale)), Color: style.Color}
}

func (f *figure) pixels(ems float64) float32 { return float32(math.Ceil(ems*float64(f.em) - 0.01)) }
func (f *figure) width() float32             { return f.pixels(f.Width) + 2*figureMargin }
func (f *figure) ascent() float32            { return f.pixels(f.Ascent) + figureMargin }
func (f *figure) descent() float32           { return f.pixels(f.Descent) + figureMargin }

// withFigures sets the formulas among spans. One that cannot be set becomes its source, in the style of code.
func withFigures(spans []span, style look.Style, width float32) ([]span, map[int]*figure) {
	if !slices.ContainsFunc(spans, func(s span) bool { return s.math }) {
		return spans, nil
	}
	spans = slices.Clone(spans)
	figures := map[int]*figure{}
	for i, s := range spans {
		if !s.math {
			continue
		}
		if f, ok := newFigure(s.text, style, width); ok {
			figures[i] = f
		} else {
			spans[i].math, spans[i].mono = false, true
		}
	}
	return spans, figures
}

// figure puts a formula on a baseline. Its source is its text, which a selection copies whole.
func (t *typesetter) figure(p piece, x, baseline float32) {
	f := p.figure
	for _, label := range f.Labels {
		style := labelStyle(t.style, label.Size*float64(f.em/t.style.TextSize()))
		height := style.Measure(" ").Height
		t.label(label.Text, style, x+figureMargin+float32(label.X)*f.em, round(baseline-float32(label.Y)*f.em-style.Baseline()), height)
	}
	t.marks = append(t.marks, mark{
		kind: formulaMark, at: fyne.NewPos(round(x), baseline-f.ascent()), size: fyne.NewSize(f.width(), f.ascent()+f.descent()),
		style: t.style, text: p.text,
	})
}

// newFormulaPicture is drawn for the pixels that the screen gives it, so it is sharp at any scale.
func newFormulaPicture(m mark) fyne.CanvasObject {
	f, _ := newFigure(m.text, m.style, m.size.Width) // it has been set before
	ink := look.Color(cmp.Or(m.style.Color, theme.ColorNameForeground))
	return canvas.NewRaster(func(width, height int) image.Image {
		scale := float32(height) / m.size.Height
		origin := image.Pt(int(round(figureMargin*scale)), int(round(f.ascent()*scale)))
		return f.Draw(image.Pt(width, height), origin, float64(f.em*scale), ink)
	})
}
