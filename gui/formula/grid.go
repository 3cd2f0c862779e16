package formula

import (
	"slices"
	"strings"
)

// grid is a matrix, or lines that are aligned.
type grid struct {
	rows [][]list
	// columns has l, c or r for each column, and | for a line before one. It repeats for any further columns.
	columns string
	paired  bool  // each second column is the right side of an equation, and has no space before it
	style   style // of the cells, unless the grid is in a script
	ruled   []int // the rows above which a line runs; one more than the last is below it
}

// environment returns a grid without rows, and its delimiters.
func environment(name string) (g grid, left, right rune, ok bool) {
	matrix := grid{columns: "c", style: textStyle}
	switch strings.TrimSuffix(name, "*") {
	case "matrix", "array":
		return matrix, 0, 0, true
	case "smallmatrix":
		return grid{columns: "c", style: scriptStyle}, 0, 0, true
	case "pmatrix":
		return matrix, '(', ')', true
	case "bmatrix":
		return matrix, '[', ']', true
	case "Bmatrix":
		return matrix, '{', '}', true
	case "vmatrix":
		return matrix, '|', '|', true
	case "Vmatrix":
		return matrix, '‖', '‖', true
	case "cases":
		return grid{columns: "l", style: textStyle}, '{', 0, true
	case "dcases":
		return grid{columns: "l"}, '{', 0, true
	case "align", "aligned", "split":
		return grid{columns: "rl", paired: true}, 0, 0, true
	case "equation", "gather", "gathered", "multline":
		return grid{columns: "c"}, 0, 0, true
	}
	return grid{}, 0, 0, false
}

func (g grid) set(s setter) (b box) {
	inner := s.in(g.style)
	if s.style >= scriptStyle {
		inner = s
	}
	size := inner.size()
	cells, widths := g.cells(inner)
	starts, bars, width := g.across(widths, size)
	aligns := strings.ReplaceAll(g.columns, "|", "")
	var y float64
	for i, row := range append(cells, nil) {
		if slices.Contains(g.ruled, i) {
			b.put(rule(width, ruleThickness), 0, y)
		}
		if i == len(cells) {
			break
		}
		line := box{ascent: 0.7 * size, descent: 0.2 * size}
		for k, cell := range row {
			share := float64(strings.IndexByte("lcr", aligns[k%len(aligns)])) / 2
			line.put(cell, starts[k]+share*(widths[k]-cell.width), 0)
		}
		leading := [...]float64{0.22, 0.16, 0.06, 0.06}[inner.style]
		b.put(line, 0, y-leading-line.ascent)
		y -= line.height() + 2*leading
	}
	for _, x := range bars {
		b.put(rule(ruleThickness, -y), x, y)
	}
	b.width, b.descent = width, -y
	return s.onAxis(b)
}

func (g grid) cells(s setter) (cells [][]box, widths []float64) {
	cells = make([][]box, len(g.rows))
	for i, row := range g.rows {
		for k, cell := range row {
			if g.paired && k%2 == 1 { // so that a sign at its start has its space
				cell = append(list{{body: list{}}}, cell...)
			}
			if k == len(widths) {
				widths = append(widths, 0)
			}
			cells[i] = append(cells[i], cell.set(s))
			widths[k] = max(widths[k], cells[i][k].width)
		}
	}
	return cells, widths
}

// across returns where each column starts, where the lines between columns are, and the whole width.
func (g grid) across(widths []float64, size float64) (starts, bars []float64, width float64) {
	margin, between := 0.15*size, 0.9*size
	if strings.Contains(g.columns, "|") {
		margin = between / 2
	}
	x := margin
	for k, columnWidth := range widths {
		if k > 0 && (!g.paired || k%2 == 0) {
			x += between
		}
		starts = append(starts, x)
		x += columnWidth
	}
	width = x + margin
	column := 0
	for _, letter := range g.columns {
		switch {
		case letter != '|':
			column++
		case column < len(starts):
			bars = append(bars, starts[column]-between/2)
		default:
			bars = append(bars, width-ruleThickness)
		}
	}
	return starts, bars, width
}
