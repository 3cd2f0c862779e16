package prose

import (
	"cmp"
	"strings"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"
	extast "github.com/yuin/goldmark/extension/ast"

	"shale/gui/look"
)

// Distances, in pixels.
const (
	blockGap    = 12
	itemGap     = 5
	headingGap  = 20
	listIndent  = 26
	quoteIndent = 16
	codeMargin  = 14
	codeHead    = 32
	cellMarginX = 10
	cellMarginY = 6

	displayMargin = 5 // above and below a formula on a line of its own
)

type markKind int

const (
	textMark markKind = iota
	fillMark
	formulaMark
	copyMark // the button of a code block
	pointerMark
)

// mark is one thing to draw. Equal marks look the same, so a mark is the key of its canvas object.
type mark struct {
	kind   markKind
	at     fyne.Position
	size   fyne.Size
	style  look.Style // a fill uses only the colour
	radius float32
	text   string
	link   string
	block  int // of a copy button, or of a text that is selectable

	reversed   bool // a text that reads from the right
	selectable bool
	offset     int // of such a text in its block's
}

// setBlock is a block with its place on the page.
type setBlock struct {
	marks  []mark
	bottom float32
	text   string // as a selection copies it
	start  int    // of the block's own text in that, after its bullet
}

// typesetter turns one block into marks, from y downwards and between left and right.
type typesetter struct {
	style          look.Style
	left, right, y float32
	marks          []mark
	block          int
	text           []byte
	rightToLeft    bool // the block reads from the right
}

// typeset sets blocks[i] below top.
func typeset(blocks []block, i int, style look.Style, width, top float32) setBlock {
	b := blocks[i]
	t := typesetter{style: style, right: width, y: top, block: i, rightToLeft: b.readsFromTheRight()}
	indent := min(width/2, float32(b.lists*listIndent+b.quotes*quoteIndent))
	t.left = t.across(indent, width-indent, width)
	t.right = t.left + width - indent
	if i > 0 {
		t.y += gap(blocks[i-1], b)
	}
	if i == 0 || blocks[i-1].quotes == 0 {
		top = t.y
	}
	if b.quotes > 0 {
		t.style.Color = look.Muted
	}
	if b.marker != "" {
		t.marker(b.marker, indent, width)
	}
	start := len(t.text)
	switch b.kind {
	case paragraph, plainLine:
		t.paragraph(b.spans)
	case heading:
		t.style.Size = t.style.TextSize() + max(0, float32(9-2*b.level))
		t.paragraph(b.spans)
	case code:
		t.code(b, i)
	case table:
		t.table(b.rows)
	case rule:
		t.fill(look.Line, t.left, t.y+4, t.right-t.left, 1, 0)
		t.y += 9
	}
	if b.quotes > 0 {
		const barWidth = 3
		x := max(0, min(indent-quoteIndent, float32((b.quotes-1)*quoteIndent)))
		t.fill(look.Line, t.across(x, barWidth, width), top, barWidth, t.y-top, 0)
	}
	return setBlock{t.marks, t.y, string(t.text), start}
}

func (b block) readsFromTheRight() bool {
	if b.kind != table {
		return readsFromTheRight(b.spans)
	}
	var head []span
	for _, c := range b.rows[0] {
		head = append(append(head, c.spans...), span{text: " "})
	}
	return readsFromTheRight(head)
}

// across returns where in a room something of a width goes that is x away from the side at which the block begins.
func (t *typesetter) across(x, width, room float32) float32 {
	if t.rightToLeft {
		return room - x - width
	}
	return x
}

// marker puts a bullet or a number into the indent.
func (t *typesetter) marker(marker string, indent, room float32) {
	width := t.style.Measure(marker).Width
	l := line{pieces: []piece{{span: span{text: marker}}}}
	t.line(l, t.across(max(0, indent-8-width), width, room), width, t.y, extast.AlignNone, false)
	t.text = append(t.text, ' ')
}

func gap(above, b block) float32 {
	switch {
	case b.kind == plainLine:
		return 0
	case b.kind == heading:
		return headingGap
	case above.kind == heading, above.kind == paragraph && b.kind == paragraph && above.lists > 0 && b.lists > 0:
		return itemGap
	}
	return blockGap
}

func (t *typesetter) fill(color fyne.ThemeColorName, x, y, width, height, radius float32) {
	t.marks = append(t.marks, mark{
		kind: fillMark, at: fyne.NewPos(round(x), y), size: fyne.NewSize(round(width), height),
		style: look.Style{Color: color}, radius: radius,
	})
}

// label centres text on a line of the given height.
func (t *typesetter) label(text string, style look.Style, x, y, height float32) {
	own := style.Measure(" ").Height
	t.marks = append(t.marks, mark{at: fyne.NewPos(round(x), y+round((height-own)/2)), size: fyne.NewSize(0, own), style: style, text: text})
}

// separate puts a separator before each part of the block's text but the first.
func (t *typesetter) separate(part int, separator byte) {
	if part > 0 {
		t.text = append(t.text, separator)
	}
}

func (t *typesetter) paragraph(spans []span) {
	for i, l := range wrap(spans, t.style, t.right-t.left) {
		align := extast.AlignNone
		if l.displayed() {
			align = extast.AlignCenter
		}
		if above, _ := t.overhang(l); i == 0 { // the bullet stays on the first baseline
			for k := range t.marks {
				t.marks[k].at.Y += above
			}
		}
		t.y += t.line(l, t.left, t.right-t.left, t.y, align, true)
	}
}

// baseline is how far below the top of a line of text that lies.
func (t *typesetter) baseline() float32 {
	return round((lineHeight(t.style)-t.style.Measure(" ").Height)/2) + t.style.Baseline()
}

// overhang is how much more room than text a line's formulas take.
func (t *typesetter) overhang(l line) (above, below float32) {
	for _, p := range l.pieces {
		if p.figure == nil {
			continue
		}
		var margin float32
		if p.figure.display {
			margin = displayMargin
		}
		above = max(above, p.figure.ascent()+margin-t.baseline())
		below = max(below, p.figure.descent()+margin-(lineHeight(t.style)-t.baseline()))
	}
	return above, below
}

// line sets a line within a room that begins at left, and returns its height.
func (t *typesetter) line(l line, left, room, y float32, align extast.Alignment, shadeCode bool) float32 {
	height := lineHeight(t.style)
	above, below := t.overhang(l)
	y += above
	start := len(t.text)
	t.text = append(t.text, l.text()...)
	if l.broken {
		t.text = append(t.text, '\n')
	}
	pieces := l.arrange(t.style, t.rightToLeft)
	if last := len(pieces) - 1; t.rightToLeft && last >= 0 {
		l.width = pieces[last].x + pieces[last].width
	}
	switch {
	case align == extast.AlignCenter:
		left += (room - l.width) / 2
	case align == extast.AlignRight, t.rightToLeft:
		left += room - l.width
	}
	for _, p := range pieces {
		if p.mono && shadeCode {
			t.fill(look.Inset, left+p.x-3, y+2, p.width+6, height-3, 4)
		}
	}
	for _, p := range pieces {
		t.piece(p, left+p.x, y, height)
		last := &t.marks[len(t.marks)-1]
		last.selectable, last.block, last.offset = true, t.block, start+p.offset
	}
	return above + height + below
}

// piece ends with the mark that holds the piece's text.
func (t *typesetter) piece(p piece, x, y, height float32) {
	if p.figure != nil {
		t.figure(p, x, y+t.baseline())
		return
	}
	if p.link != "" {
		t.fill(theme.ColorNameSelection, x, y+height-3, p.width, 1, 0)
	}
	if p.struck {
		t.fill(look.Muted, x, y+round(height/2), p.width, 1, 0)
	}
	t.label(p.text, p.style(t.style), x, y, height)
	last := &t.marks[len(t.marks)-1]
	last.link, last.size.Width, last.reversed = p.link, p.width, p.reversed
}

// code wraps long lines: a block that scrolled sideways would swallow the mouse wheel.
func (t *typesetter) code(b block, index int) {
	top, width := t.y, t.right-t.left
	back := len(t.marks)
	t.fill(look.Inset, t.left, top, width, 0, 10)
	t.fill(look.Line, t.left, top+codeHead, width, 1, 0)
	language := []rune(cmp.Or(b.language, "text"))
	t.label(string(language[:min(len(language), 24)]), look.Small(), t.left+codeMargin, top, codeHead)
	t.marks = append(t.marks, mark{kind: copyMark, at: fyne.NewPos(t.right-6, top+4), size: fyne.NewSize(0, codeHead-8), block: index})

	t.y += codeHead + 10
	for i, source := range strings.Split(printable(b.code), "\n") {
		t.separate(i, '\n')
		for _, l := range wrapCode(source, t.style, width-2*codeMargin) {
			t.y += t.line(l, t.left+codeMargin, width-2*codeMargin, t.y, extast.AlignNone, false)
		}
	}
	t.y += 10
	t.marks[back].size.Height = t.y - top
}

// wrapCode spares the usual line, which fits, the search for places to break.
func wrapCode(source string, style look.Style, width float32) []line {
	s := span{text: source, mono: true}
	if len(source) <= 4*maxWordRunes && s.style(style).Measure(source).Width <= width {
		return []line{{pieces: []piece{{span: s}}}}
	}
	return wrap([]span{s}, style, width)
}
