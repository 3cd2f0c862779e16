package prose

import (
	"cmp"
	"math"
	"sort"
	"strings"
	"unicode"
	"unicode/utf8"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/theme"

	"shale/gui/look"
)

// Selection is the text that the user has marked in one of the Views that share it. The zero value is empty.
type Selection struct {
	// OnChange, if set, hears of each click and drag.
	OnChange func()

	view         *View
	anchor, head place // where the drag began, and where it is now
}

// place is a point between two letters. It holds when the text is wrapped anew.
type place struct {
	block  int
	offset int // in bytes of the set block's text
}

func (a place) compare(b place) int {
	return cmp.Or(cmp.Compare(a.block, b.block), cmp.Compare(a.offset, b.offset))
}

func (s *Selection) ends() (from, to place) {
	if s.anchor.compare(s.head) > 0 {
		return s.head, s.anchor
	}
	return s.anchor, s.head
}

func (s *Selection) set(view *View, anchor, head place) {
	before := s.view
	s.view, s.anchor, s.head = view, anchor, head
	if before != nil && before != view {
		before.draw()
	}
	if view != nil {
		view.draw()
	}
	if s.OnChange != nil {
		s.OnChange()
	}
}

// Clear unmarks the text.
func (s *Selection) Clear() {
	if s.view != nil {
		s.set(nil, place{}, place{})
	}
}

// Text returns what is marked as it reads, without Markdown's marks.
func (s *Selection) Text() string {
	if s.view == nil {
		return ""
	}
	doc := &s.view.doc
	doc.heightFor(doc.width)
	from, to := s.ends()
	var out strings.Builder
	for i := from.block; i <= to.block && i < len(doc.set); i++ {
		if i > from.block {
			out.WriteString("\n")
			if gap(doc.blocks[i-1], doc.blocks[i]) >= blockGap {
				out.WriteString("\n")
			}
		}
		start, end := s.within(i, 0, len(doc.set[i].text))
		out.WriteString(doc.set[i].text[start:end])
	}
	// Text that is still being written may have shifted under the selection.
	return strings.ToValidUTF8(strings.ReplaceAll(out.String(), codeMarginSpace, ""), "")
}

// within narrows a range of a block's text to its marked part, which may be empty.
func (s *Selection) within(block, start, end int) (int, int) {
	from, to := s.ends()
	if block < from.block || block > to.block {
		return start, start
	}
	if block == from.block {
		start = min(max(start, from.offset), end)
	}
	if block == to.block {
		end = max(min(end, to.offset), start)
	}
	return start, end
}

// highlights returns a fill for the marked part of each text among marks.
func (s *Selection) highlights(marks []mark) (fills []mark) {
	for _, m := range marks {
		start, end := s.within(m.block, m.offset, m.offset+len(m.text))
		if !m.selectable || start == end {
			continue
		}
		from, to := round(m.xAt(start-m.offset)), round(m.xAt(end-m.offset))
		fills = append(fills, mark{
			kind: fillMark, style: look.Style{Color: theme.ColorNameSelection},
			at: fyne.NewPos(min(from, to), m.at.Y-1), size: fyne.NewSize(max(from-to, to-from), round(m.size.Height)+2),
		})
	}
	return fills
}

func (d *document) end() place {
	if len(d.set) == 0 {
		return place{}
	}
	return place{len(d.set) - 1, len(d.set[len(d.set)-1].text)}
}

// placeAt finds the nearest line to a point, and the nearest gap between letters on it.
func (d *document) placeAt(at fyne.Position) place {
	if at.Y < 0 {
		return place{}
	}
	if at.Y >= d.heightFor(d.width) {
		return d.end()
	}
	block := sort.Search(len(d.set), func(i int) bool { return d.set[i].bottom > at.Y })
	var nearest mark
	least := math.Inf(1)
	for _, m := range d.set[block].marks {
		const lineWeight, leading = 1e4, 2 // any distance along a line is less than a pixel across
		across := max(0, m.at.Y-leading-at.Y, at.Y-m.at.Y-m.size.Height-leading)
		if !m.selectable || float64(across*lineWeight) > least {
			continue
		}
		along := max(0, m.at.X-at.X, at.X-max(m.xAt(0), m.xAt(len(m.text))))
		if distance := float64(across*lineWeight + along); distance < least {
			nearest, least = m, distance
		}
	}
	gaps := nearest.gaps()
	n := sort.Search(len(gaps)-1, func(n int) bool {
		return (nearest.xAt(gaps[n])+nearest.xAt(gaps[n+1]))/2 > at.X != nearest.reversed
	})
	return place{block, nearest.offset + gaps[n]}
}

// around widens a place for as long as the letters on either side belong.
func (d *document) around(at place, belongs func(rune) bool) (from, to place) {
	if at.block >= len(d.set) {
		return at, at
	}
	text := d.set[at.block].text
	return place{at.block, len(strings.TrimRightFunc(text[:at.offset], belongs))},
		place{at.block, len(text) - len(strings.TrimLeftFunc(text[at.offset:], belongs))}
}

func inWord(r rune) bool {
	return r == '_' || r != utf8.RuneError && unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}

func inLine(r rune) bool { return r != '\n' }
