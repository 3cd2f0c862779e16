package prose

import (
	"cmp"
	"slices"

	"shale/gui/look"
)

func (t *typesetter) table(rows [][]cell) {
	widths := t.columns(rows)
	var total float32
	for _, width := range widths {
		total += width
	}
	left := t.left + t.across(0, total, t.right-t.left)
	for i, row := range rows {
		t.separate(i, '\n')
		back := len(t.marks)
		if i == 0 {
			t.fill(look.Inset, left, t.y, total, 0, 0)
		}
		height := t.row(row, widths)
		if i == 0 {
			t.marks[back].size.Height = height
		}
		t.y += height
		t.fill(look.Line, left, t.y, total, 1, 0)
		t.y++
	}
}

func (t *typesetter) row(row []cell, widths []float32) (height float32) {
	var x float32
	for i, c := range row {
		t.separate(i, '\t')
		room, y := widths[i]-2*cellMarginX, t.y+cellMarginY
		left := t.left + t.across(x+cellMarginX, room, t.right-t.left)
		for _, l := range wrap(c.spans, t.style, room) {
			y += t.line(l, left, room, y, c.align, true)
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
