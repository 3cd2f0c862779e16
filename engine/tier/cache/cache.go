// Package cache decides which expert sits in which slot of the card. It is arithmetic only: the tier moves the bytes.
package cache

// None is the slot of an expert that is not on the card.
const None = -1

// Cache is a least-recently-used list of slots for each pool. It is not safe for concurrent use.
type Cache struct {
	experts int
	poolOf  []*pool // by layer
	slotOf  []int32 // by key: layer*experts + expert
	pools   []*pool
	step    uint64
}

// pool links its slots in a ring, through a last entry that is no slot: after that entry comes the oldest.
type pool struct {
	slots  []slot
	filled int
}

type slot struct {
	key        int32 // or None
	prev, next int32
	guessed    bool   // admitted on a guess, and not used since
	step       uint64 // of the last use
}

// New returns an empty cache for a layout whose layers have that many experts each.
func New(layout Layout, experts int) *Cache {
	c := &Cache{experts: experts, poolOf: make([]*pool, len(layout.PoolOf)), slotOf: make([]int32, len(layout.PoolOf)*experts), step: 1}
	for i := range c.slotOf {
		c.slotOf[i] = None
	}
	for _, p := range layout.Pools {
		slots := make([]slot, p.Slots+1)
		for i := range slots {
			slots[i] = slot{key: None, prev: int32((i + p.Slots) % len(slots)), next: int32((i + 1) % len(slots))}
		}
		c.pools = append(c.pools, &pool{slots: slots})
	}
	for layer, index := range layout.PoolOf {
		c.poolOf[layer] = c.pools[index]
	}
	return c
}

// Step begins a layer's turn. Slots used or filled during a step are safe from eviction until the next.
func (c *Cache) Step() { c.step++ }

// Slot returns where an expert is, or None.
func (c *Cache) Slot(layer int, expert int32) int32 { return c.slotOf[layer*c.experts+int(expert)] }

// Use is Slot for an expert that is routed to. guessed says that a guess brought it in for this very step.
func (c *Cache) Use(layer int, expert int32) (index int32, guessed bool) {
	index = c.Slot(layer, expert)
	if index == None {
		return None, false
	}
	p := c.poolOf[layer]
	guessed, p.slots[index].guessed = p.slots[index].guessed && p.slots[index].step == c.step-1, false
	p.renew(index, c.step)
	return index, guessed
}

// Admit gives the oldest slot to an expert that has none. It returns None if the step holds every slot.
func (c *Cache) Admit(layer int, expert int32, guessed bool) int32 {
	p := c.poolOf[layer]
	index := p.slots[len(p.slots)-1].next
	s := &p.slots[index]
	if s.step == c.step {
		return None
	}
	if s.key == None {
		p.filled++
	} else {
		c.slotOf[s.key] = None
	}
	s.key, s.guessed = int32(layer*c.experts)+expert, guessed
	c.slotOf[s.key] = index
	p.renew(index, c.step)
	return index
}

func (p *pool) renew(index int32, step uint64) {
	s, end := &p.slots[index], int32(len(p.slots)-1)
	p.slots[s.prev].next, p.slots[s.next].prev = s.next, s.prev
	s.prev, s.next, s.step = p.slots[end].prev, end, step
	p.slots[s.prev].next, p.slots[end].prev = index, index
}

// Drop empties a pool, whose memory is about to hold something else.
func (c *Cache) Drop(index int) {
	p := c.pools[index]
	for i := range p.slots {
		if s := &p.slots[i]; s.key != None {
			c.slotOf[s.key], s.key = None, None
		}
	}
	p.filled = 0
}

// Filled is the number of slots that hold an expert.
func (c *Cache) Filled() int {
	n := 0
	for _, p := range c.pools {
		n += p.filled
	}
	return n
}
