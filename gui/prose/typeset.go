package prose

import (
	"cmp"
	"slices"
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
)

type markKind int

const (
	textMark markKind = iota
	fillMark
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

	selectable bool
	offset     int // of such a text in its block's
}

// setBlock is a block with its place on the page.
type setBlock struct {
	marks  []mark
	bottom float32
	text   string // as a selection copies it
}

// typesetter turns one block into marks, from y downwards and between left and right.
type typesetter struct {
	style          look.Style
	left, right, y float32
	marks          []mark
	block          int
	text           []byte
}

// typeset sets blocks[i] below top.
func typeset(blocks []block, i int, style look.Style, width, top float32) setBlock {
	b := blocks[i]
	t := typesetter{style: style, right: width, y: top, block: i}
	t.left = min(width/2, float32(b.lists*listIndent+b.quotes*quoteIndent))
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
		t.label(b.marker, t.style, max(0, t.left-8-t.style.Measure(b.marker).Width), t.y, lineHeight(t.style))
		t.record()
		t.text = append(t.text, ' ')
	}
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
		t.fill(look.Line, max(0, min(t.left-quoteIndent, float32((b.quotes-1)*quoteIndent))), top, 3, t.y-top, 0)
	}
	return setBlock{t.marks, t.y, string(t.text)}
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

// record makes the last label a part of the block's text.
func (t *typesetter) record() {
	last := &t.marks[len(t.marks)-1]
	last.selectable, last.block, last.offset = true, t.block, len(t.text)
	t.text = append(t.text, last.text...)
}

// separate puts a separator before each part of the block's text but the first.
func (t *typesetter) separate(part int, separator byte) {
	if part > 0 {
		t.text = append(t.text, separator)
	}
}

func (t *typesetter) paragraph(spans []span) {
	for _, l := range wrap(spans, t.style, t.right-t.left) {
		t.line(l, t.left, t.y, true)
		t.y += lineHeight(t.style)
	}
}

func (t *typesetter) line(l line, left, y float32, shadeCode bool) {
	height := lineHeight(t.style)
	l.kern(t.style)
	for _, p := range l.pieces {
		if p.mono && shadeCode {
			t.fill(look.Inset, left+p.x-3, y+2, p.width+6, height-3, 4)
		}
	}
	for _, p := range l.pieces {
		style, x := p.style(t.style), left+p.x
		if p.link != "" {
			t.fill(theme.ColorNameSelection, x, y+height-3, p.width, 1, 0)
		}
		if p.struck {
			t.fill(look.Muted, x, y+round(height/2), p.width, 1, 0)
		}
		t.label(p.text, style, x, y, height)
		last := &t.marks[len(t.marks)-1]
		last.link, last.size.Width = p.link, p.width
		t.record()
	}
	if l.broken {
		t.text = append(t.text, '\n')
	}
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
			t.line(l, t.left+codeMargin, t.y, false)
			t.y += lineHeight(t.style)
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

func (t *typesetter) table(rows [][]cell) {
	widths := t.columns(rows)
	var total float32
	for _, width := range widths {
		total += width
	}
	for i, row := range rows {
		t.separate(i, '\n')
		back := len(t.marks)
		if i == 0 {
			t.fill(look.Inset, t.left, t.y, total, 0, 0)
		}
		height := t.row(row, widths)
		if i == 0 {
			t.marks[back].size.Height = height
		}
		t.y += height
		t.fill(look.Line, t.left, t.y, total, 1, 0)
		t.y++
	}
}

func (t *typesetter) row(row []cell, widths []float32) (height float32) {
	x := t.left
	for i, c := range row {
		t.separate(i, '\t')
		room, y := widths[i]-2*cellMarginX, t.y+cellMarginY
		for _, l := range wrap(c.spans, t.style, room) {
			var shift float32
			switch c.align {
			case extast.AlignRight:
				shift = room - l.width
			case extast.AlignCenter:
				shift = (room - l.width) / 2
			default:
			}
			t.line(l, x+cellMarginX+shift, y, true)
			y += lineHeight(t.style)
		}
		height = max(height, y+cellMarginY-t.y)
		x += widths[i]
	}
	return height
}

// columns gives each column the width that it asks for, narrowest first, and shares what is left among the rest.
func (t *typesetter) columns(rows [][]cell) []float32 {
	widths := make([]float32, len(rows[0]))
	order := make([]int, len(widths))
	for i := range widths {
		order[i] = i
		for _, row := range rows {
			widths[i] = max(widths[i], widest(wrap(row[i].spans, t.style, t.right))+2*cellMarginX)
		}
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(widths[a], widths[b]) })
	room := t.right - t.left
	for done, i := range order {
		widths[i] = min(widths[i], room/float32(len(order)-done))
		room -= widths[i]
	}
	return widths
}
