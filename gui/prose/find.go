package prose

// Mark selects the first place for which find returns a range of a block's text, and returns how far down the View
// that is. The View must be selectable, and have its size.
func (v *View) Mark(find func(text string) (start, end int, found bool)) (y float32, found bool) {
	v.doc.heightFor(v.Size().Width)
	for i, b := range v.doc.set {
		start, end, found := find(b.text)
		if !found {
			continue
		}
		v.pointer.selection.set(v, place{i, start}, place{i, end})
		for _, m := range b.marks {
			if m.selectable && m.offset+len(m.text) > start {
				return m.at.Y, true
			}
		}
	}
	return 0, false
}
