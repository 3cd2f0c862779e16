package policy

import "encoding/binary"

// HotSet says which cells of one layer's streamed KV are on the card. Its slots are a ring: the cells that a pass misses
// go side by side after those of the pass before, so one copy brings them all. A cell that is still in use when the ring
// comes round to it counts as a miss, and moves to the front with the others.
type HotSet struct {
	slotOf []int32 // by cell, or None
	cellOf []int32 // by slot, or None
	next   int     // the slot after the newest

	inUse  []bool // by slot, during Place
	misses []int32
}

// NewHotSet returns an empty set with that many slots, for a context of that many cells.
func NewHotSet(slots, cells int) *HotSet {
	h := &HotSet{slotOf: make([]int32, cells), cellOf: make([]int32, slots), inUse: make([]bool, slots)}
	for _, table := range [][]int32{h.slotOf, h.cellOf} {
		for i := range table {
			table[i] = None
		}
	}
	return h
}

// Drop forgets a cell, whose content has changed.
func (h *HotSet) Drop(cell int32) {
	if slot := h.slotOf[cell]; slot != None {
		h.cellOf[slot] = None
		h.slotOf[cell] = None
	}
}

// Clear forgets every cell.
func (h *HotSet) Clear() {
	for _, cell := range h.cellOf {
		if cell != None {
			h.Drop(cell)
		}
	}
	h.next = 0
}

// Place gives each of some distinct cells a slot; there must be no more of them than slots. It returns those that must be
// copied, which have the slots from first on. The slice is valid until the next call.
func (h *HotSet) Place(cells []int32) (first int, misses []int32) {
	h.misses = h.misses[:0]
	clear(h.inUse)
	for _, cell := range cells {
		if slot := h.slotOf[cell]; slot == None {
			h.misses = append(h.misses, cell)
		} else {
			h.inUse[slot] = true
		}
	}
	first = h.next
	end := h.reach(first)
	if end > len(h.cellOf) {
		first = 0
		end = h.reach(0)
	}
	for slot := first; slot < end; slot++ {
		if h.inUse[slot] {
			h.misses = append(h.misses, h.cellOf[slot])
		}
		if cell := h.cellOf[slot]; cell != None {
			h.Drop(cell)
		}
	}
	for i, cell := range h.misses {
		h.slotOf[cell] = int32(first + i)
		h.cellOf[first+i] = cell
	}
	h.next = end
	return first, h.misses
}

// reach returns where the misses would end if they began at a slot, with the cells in use that they displace.
func (h *HotSet) reach(first int) int {
	end := first + len(h.misses)
	for slot := first; slot < min(end, len(h.inUse)); slot++ {
		if h.inUse[slot] {
			end++
		}
	}
	return end
}

// hidden is minus infinity in half precision, which an attention mask has for a cell that a token does not see.
const hidden = 0xfc00

// Selection is what an attention mask lets the tokens of a pass see. Masks are in half precision, a row for each token,
// and a row's length is a multiple of four.
type Selection struct {
	Cells []int32 // those that any token sees, each once

	seen    []bool // by cell
	entries []maskEntry
}

type maskEntry struct {
	row, cell int32
	value     uint16
}

// Read takes a mask with that many cells in a row.
func (s *Selection) Read(mask []byte, cells int) {
	const fourHidden = hidden * 0x0001_0001_0001_0001
	for _, cell := range s.Cells {
		s.seen[cell] = false
	}
	if len(s.seen) < cells {
		s.seen = make([]bool, 2*cells)
	}
	s.Cells = s.Cells[:0]
	s.entries = s.entries[:0]
	for at := 0; at+8 <= len(mask); at += 8 {
		four := binary.LittleEndian.Uint64(mask[at:])
		if four == fourHidden {
			continue
		}
		for i := range 4 {
			if value := uint16(four >> (16 * i)); value != hidden {
				s.add(maskEntry{row: int32(at / 2 / cells), cell: int32(at/2%cells + i), value: value})
			}
		}
	}
}

func (s *Selection) add(e maskEntry) {
	s.entries = append(s.entries, e)
	if !s.seen[e.cell] {
		s.seen[e.cell] = true
		s.Cells = append(s.Cells, e.cell)
	}
}

// Write makes the mask that shows the same cells in the slots of a hot set, which must have placed them.
func (s *Selection) Write(mask []byte, h *HotSet) {
	binary.LittleEndian.PutUint16(mask, hidden)
	for filled := 2; filled < len(mask); filled *= 2 {
		copy(mask[filled:], mask[:filled])
	}
	for _, e := range s.entries {
		binary.LittleEndian.PutUint16(mask[2*(int(e.row)*len(h.cellOf)+int(h.slotOf[e.cell])):], e.value)
	}
}
