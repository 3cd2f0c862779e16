package prefix

import "slices"

// The functions of this file need c.mu held.

// fit moves conversations out of RAM until the budget holds.
func (c *Cache) fit() {
	budget := c.Budget()
	for c.ramBytes(false) > budget.RAMBytes {
		e := c.victim()
		switch {
		case e == nil:
			return
		case e.file == "" && e.bytes <= budget.DiskBytes && c.ramBytes(true)-c.ramBytes(false) < max(budget.RAMBytes, leastBacklog):
			e.due, e.leaving = true, true
		default:
			if e.file == "" {
				c.counts.Evictions++
			}
			c.release(e)
		}
	}
}

// victim returns the least recently used conversation in RAM, but first one of which a later one has nine tenths. So a
// client that keeps changing the end of its prompt does not push out everyone else.
func (c *Cache) victim() *entry {
	var oldest *entry
	for i, e := range c.entries {
		if e.parked == nil || e.leaving {
			continue
		}
		if slices.ContainsFunc(c.entries[i+1:], func(later *entry) bool {
			return 10*shared(e.outline.Tokens, later.outline.Tokens) >= 9*len(e.outline.Tokens)
		}) {
			return e
		}
		if oldest == nil {
			oldest = e
		}
	}
	return oldest
}

// ramBytes adds up the data in RAM, with or without what only waits for the disk. A shared snapshot counts once.
func (c *Cache) ramBytes(leaving bool) (bytes int64) {
	seen := map[*byte]bool{}
	add := func(parts [][]byte) {
		for _, part := range parts {
			if len(part) > 0 && !seen[&part[0]] {
				seen[&part[0]] = true
				bytes += int64(len(part))
			}
		}
	}
	add(c.live)
	for _, e := range c.entries {
		if e.parked != nil && (leaving || !e.leaving) {
			add(e.parked.parts())
		}
	}
	return bytes
}

// release takes an entry out of RAM, and forgets it unless it is on disk.
func (c *Cache) release(e *entry) {
	if e.parked != nil {
		c.released += e.bytes
	}
	e.parked, e.due, e.leaving = nil, false, false
	if e.file == "" {
		c.entries = slices.DeleteFunc(c.entries, func(other *entry) bool { return other == e })
	}
}

// remove forgets an entry, with its file.
func (c *Cache) remove(e *entry) {
	if e.file != "" {
		c.trash, e.file = append(c.trash, e.file), ""
		c.signal()
	}
	c.release(e)
}
