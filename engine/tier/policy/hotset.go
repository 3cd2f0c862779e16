package policy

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
