package prose

import (
	"math"
	"strings"

	"fyne.io/fyne/v2/theme"
	"github.com/go-text/typesetting/segmenter"

	"shale/gui/look"
)

const (
	lineSpacing = 1.55 // of the text size
	// maxWordRunes cuts an endless word into parts that are quick to measure.
	maxWordRunes = 64
)

func (s span) style(base look.Style) look.Style {
	base.Font.Bold = base.Font.Bold || s.bold
	base.Font.Italic = base.Font.Italic || s.italic
	if s.mono {
		base.Font.Monospace, base.Font.Bold, base.Font.Italic = true, false, false
		base.Size = base.TextSize() - 1 // it looks larger than its size
	}
	if s.link != "" {
		base.Color = theme.ColorNameHyperlink
	}
	return base
}

func lineHeight(style look.Style) float32 { return round(style.TextSize() * lineSpacing) }

func round(length float32) float32 { return float32(math.Round(float64(length))) }

// wrapper breaks spans into lines. It measures word by word, which Fyne's cache of sizes makes cheap to repeat.
type wrapper struct {
	style look.Style
	width float32
	lines []line
	x     float32
}

// wrap returns at least one line.
func wrap(spans []span, style look.Style, width float32) []line {
	w := wrapper{style: style, width: width, lines: make([]line, 1)}
	spans, figures := withFigures(spans, style, width)
	var runes []rune
	var owners []int // the span of each rune
	for i, s := range spans {
		if s.math {
			s.text = "\ufffc" // one object, beside which a line may break
		}
		for _, r := range s.text {
			runes, owners = append(runes, r), append(owners, i)
		}
	}
	var breaks segmenter.Segmenter
	breaks.Init(runes)
	var word []piece
	for words := breaks.LineIterator(); words.Next(); {
		next := words.Line()
		word = word[:0]
		for from, end := next.Offset, next.Offset+len(next.Text); from < end; {
			to := from + 1
			for to < end && to-from < maxWordRunes && owners[to] == owners[from] {
				to++
			}
			owner := owners[from]
			word = append(word, w.measure(piece{span: spans[owner], index: owner, figure: figures[owner]}, string(runes[from:to])))
			from = to
		}
		w.addWord(word)
		if next.Text[len(next.Text)-1] == '\n' {
			w.lines[len(w.lines)-1].broken = true
			w.newLine()
		}
	}
	return w.lines
}

func (w *wrapper) measure(p piece, text string) piece {
	if p.figure != nil {
		p.width = p.figure.width()
		return p
	}
	p.text = strings.TrimSuffix(text, "\n")
	p.width = p.style(w.style).Measure(p.text).Width
	return p
}

// ink is the width of a piece without the spaces at its end, which may hang past the margin.
func (w *wrapper) ink(p piece) float32 {
	if p.figure != nil {
		return p.width
	}
	return p.style(w.style).Measure(strings.TrimRight(p.text, " ")).Width
}

func (w *wrapper) addWord(word []piece) {
	width := w.ink(word[len(word)-1])
	for _, p := range word[:len(word)-1] {
		width += p.width
	}
	if w.x > 0 && w.x+width > w.width && width <= w.width {
		w.newLine()
	}
	for _, p := range word {
		if p.figure != nil && w.x > 0 && w.x+p.width > w.width {
			w.newLine()
		}
		if p.figure != nil || w.x+w.ink(p) <= w.width {
			w.add(p)
			continue
		}
		for _, r := range p.text {
			letter := w.measure(p, string(r))
			if w.x > 0 && w.x+letter.width > w.width && r != ' ' {
				w.newLine()
			}
			w.add(letter)
		}
	}
}

func (w *wrapper) add(p piece) {
	l := &w.lines[len(w.lines)-1]
	if ink := w.ink(p); ink > 0 {
		l.width = w.x + ink
	}
	p.x = w.x
	w.x += p.width
	if last := len(l.pieces) - 1; last >= 0 && l.pieces[last].index == p.index {
		if p.x <= w.width { // spaces past the margin would only widen the texture
			l.pieces[last].text += p.text
			l.pieces[last].width += p.width
		}
		return
	}
	l.pieces = append(l.pieces, p)
}

func (w *wrapper) newLine() { w.lines, w.x = append(w.lines, line{}), 0 }

func widest(lines []line) float32 {
	var width float32
	for _, l := range lines {
		width = max(width, l.width)
	}
	return float32(math.Ceil(float64(width))) + 1
}
