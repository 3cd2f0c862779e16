package vision

import (
	"crypto/sha256"
	"slices"
)

// cache keeps pictures' rows within a budget, and drops the least recently used first. It holds some hundred at most.
type cache struct {
	budgetBytes, bytes int64
	entries            []entry // oldest first
}

type entry struct {
	key  [sha256.Size]byte
	rows []float32
}

func (e entry) bytes() int64 { return 4 * int64(len(e.rows)) }

// get returns a picture's rows, or nil.
func (c *cache) get(key [sha256.Size]byte) []float32 {
	i := slices.IndexFunc(c.entries, func(e entry) bool { return e.key == key })
	if i < 0 {
		return nil
	}
	found := c.entries[i]
	c.entries = append(slices.Delete(c.entries, i, i+1), found)
	return found.rows
}

// put adds a picture that is not there, unless it alone is past the budget.
func (c *cache) put(e entry) {
	if e.bytes() > c.budgetBytes {
		return
	}
	for c.bytes+e.bytes() > c.budgetBytes {
		c.bytes -= c.entries[0].bytes()
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries, c.bytes = append(c.entries, e), c.bytes+e.bytes()
}
