package prose

import (
	"slices"
	"strings"
	"unicode/utf8"

	"shale/gui/bidi"
	"shale/gui/look"
)

// piece is the part of a span that is on one line and has one direction.
type piece struct {
	span
	index    int     // of the span
	figure   *figure // nil unless it is a formula
	offset   int     // in bytes of the line's text
	reversed bool    // it reads from the right
	x, width float32
}

type line struct {
	pieces []piece
	width  float32 // without the spaces at the end
	broken bool    // the text has a line break here
}

func (l line) text() string {
	if len(l.pieces) == 1 {
		return l.pieces[0].text
	}
	var text strings.Builder
	for _, p := range l.pieces {
		text.WriteString(p.text)
	}
	return text.String()
}

// displayed reports whether the line is a formula that stands alone.
func (l line) displayed() bool {
	if len(l.pieces) == 0 || l.pieces[0].figure == nil || !l.pieces[0].figure.display {
		return false
	}
	return strings.Trim(l.text()[len(l.pieces[0].text):], " .,") == ""
}

// arrange returns the pieces from the left of the screen on, each where the one before it really ends: a run is not
// quite as wide as the sum of its words.
func (l line) arrange(style look.Style, rightToLeft bool) []piece {
	pieces := l.pieces
	for i := 1; i < len(pieces); i++ {
		pieces[i].offset = pieces[i-1].offset + len(pieces[i-1].text)
	}
	reordered := rightToLeft || slices.ContainsFunc(pieces, func(p piece) bool { return bidi.Needed(p.text) })
	if reordered {
		pieces = inScreenOrder(pieces, rightToLeft)
	}
	var x float32
	for i := range pieces {
		p := &pieces[i]
		if p.figure == nil && (reordered || i < len(pieces)-1) {
			p.width = p.style(style).Measure(shown(p.text, p.reversed)).Width
		}
		p.x = x
		x += p.width
	}
	return pieces
}

// shown is a text as Fyne must get it.
func shown(text string, reversed bool) string {
	if reversed {
		return bidi.Reversed(text)
	}
	return text
}

// inScreenOrder cuts pieces where the direction changes. Code and formulas read from the left as wholes, so letters
// stand in for them.
func inScreenOrder(pieces []piece, rightToLeft bool) (ordered []piece) {
	var text strings.Builder
	for _, p := range pieces {
		if p.math || p.mono && !bidi.Needed(p.text) {
			text.WriteString(strings.Repeat("a", len(p.text)))
		} else {
			text.WriteString(p.text)
		}
	}
	for _, run := range bidi.Runs(strings.TrimRight(text.String(), " "), rightToLeft) {
		first := len(ordered)
		for _, p := range pieces {
			start, end := max(run.Start, p.offset), min(run.End, p.offset+len(p.text))
			if start < end {
				p.text = p.text[start-p.offset : end-p.offset]
				p.offset, p.reversed = start, run.RightToLeft
				ordered = append(ordered, p)
			}
		}
		if run.RightToLeft {
			slices.Reverse(ordered[first:])
		}
	}
	return ordered
}

// readsFromTheRight goes by the words of spans, without their code and formulas.
func readsFromTheRight(spans []span) bool {
	if !slices.ContainsFunc(spans, func(s span) bool { return bidi.Needed(s.text) }) {
		return false
	}
	var text strings.Builder
	for _, s := range spans {
		if !s.mono && !s.math {
			text.WriteString(s.text)
		}
	}
	return bidi.RightToLeft(text.String())
}

// xAt is where on the page a text mark has the gap before one of its bytes.
func (m mark) xAt(offset int) float32 {
	switch {
	case m.kind == formulaMark && offset > 0:
		return m.at.X + m.size.Width
	case m.reversed:
		return m.at.X + m.size.Width - m.style.Measure(shown(m.text[:offset], true)).Width
	}
	return m.at.X + m.style.Measure(m.text[:offset]).Width
}

// gaps lists the offsets in a text mark at which a selection can end.
func (m mark) gaps() (offsets []int) {
	for i := range len(m.text) {
		if utf8.RuneStart(m.text[i]) && (i == 0 || m.kind != formulaMark) {
			offsets = append(offsets, i)
		}
	}
	return append(offsets, len(m.text))
}
