package policy

import "encoding/binary"

// hidden is minus infinity in half precision, which an attention mask has for a cell that a token does not see.
const hidden = 0xfc00

// partsInRow is how many threads may read one row of a mask.
const partsInRow = 8

// Selection is what an attention mask lets the tokens of a pass see. Masks are in half precision, a row for each token,
// and a row's length is a multiple of four.
type Selection struct {
	// Each calls part for every number below count, on as many threads as it likes. The card waits meanwhile.
	Each  func(count int, part func(int))
	Cells []int32 // those that any token sees, each once

	seen  []bool // by cell
	rows  int
	parts [][]maskEntry // partsInRow for each row
}

type maskEntry struct {
	cell  int32
	value uint16
}

// Read takes a mask with that many cells in a row.
func (s *Selection) Read(mask []byte, cells int) {
	s.rows = len(mask) / 2 / cells
	for len(s.parts) < s.rows*partsInRow {
		s.parts = append(s.parts, nil)
	}
	s.Each(s.rows*partsInRow, func(i int) {
		row, part := mask[i/partsInRow*2*cells:], i%partsInRow
		first, end := cells/4*part/partsInRow*4, cells/4*(part+1)/partsInRow*4
		s.parts[i] = appendShown(s.parts[i][:0], row[2*first:2*end], first)
	})

	for _, cell := range s.Cells {
		s.seen[cell] = false
	}
	if len(s.seen) < cells {
		s.seen = make([]bool, 2*cells)
	}
	s.Cells = s.Cells[:0]
	for _, entries := range s.parts[:s.rows*partsInRow] {
		for _, e := range entries {
			if !s.seen[e.cell] {
				s.seen[e.cell] = true
				s.Cells = append(s.Cells, e.cell)
			}
		}
	}
}

// appendShown appends the cells that a stretch of a row does not hide. It begins at the cell first.
func appendShown(entries []maskEntry, stretch []byte, first int) []maskEntry {
	const fourHidden = hidden * 0x0001_0001_0001_0001
	for ; len(stretch) >= 8; stretch, first = stretch[8:], first+4 {
		four := binary.LittleEndian.Uint64(stretch)
		if four == fourHidden {
			continue
		}
		for i := range 4 {
			if value := uint16(four >> (16 * i)); value != hidden {
				entries = append(entries, maskEntry{int32(first + i), value})
			}
		}
	}
	return entries
}

// Write makes the mask that shows the same cells in the slots of a hot set, which must have placed them.
func (s *Selection) Write(mask []byte, h *HotSet) {
	rowBytes := 2 * len(h.cellOf)
	s.Each(s.rows, func(i int) {
		row := mask[i*rowBytes:][:rowBytes]
		binary.LittleEndian.PutUint16(row, hidden)
		for filled := 2; filled < len(row); filled *= 2 {
			copy(row[filled:], row[:filled])
		}
		for _, entries := range s.parts[i*partsInRow:][:partsInRow] {
			for _, e := range entries {
				binary.LittleEndian.PutUint16(row[2*h.slotOf[e.cell]:], e.value)
			}
		}
	})
}
