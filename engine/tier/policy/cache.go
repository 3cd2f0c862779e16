package policy

// None is the slot of an expert that is not on the card.
const None = -1

// Cache is a least-recently-used list of slots for each pool. It is not safe for concurrent use.
type Cache struct {
	experts int
	poolOf  []*pool // by layer
	slotOf  []int32 // by key: layer*experts + expert
	pools   []*pool
	loading []*slot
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
	loading    bool   // its copy may not have landed, and nothing waits for it
	step       uint64 // of the last use
}

// NewCache returns an empty cache for a layout whose layers have that many experts each.
func NewCache(layout Layout, experts int) *Cache {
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

func (c *Cache) key(layer int, expert int32) int32 { return int32(layer*c.experts) + expert }

// Slot returns where an expert is, or None. One that is still loading counts as there.
func (c *Cache) Slot(layer int, expert int32) int32 { return c.slotOf[c.key(layer, expert)] }

// Use returns where an expert that is routed to can be read, or None. guessed says that a guess brought it in for this
// very step.
func (c *Cache) Use(layer int, expert int32) (index int32, guessed bool) {
	index = c.Slot(layer, expert)
	if index == None {
		return None, false
	}
	p := c.poolOf[layer]
	s := &p.slots[index]
	guessed = s.guessed && s.step == c.step-1
	s.guessed = false
	p.renew(index, c.step)
	if s.loading {
		return None, false
	}
	return index, guessed
}

// Admit gives the oldest slot to an expert that has none. It returns None if the step holds every slot that is not loading.
func (c *Cache) Admit(layer int, expert int32, guessed bool) int32 {
	p := c.poolOf[layer]
	index := p.oldest()
	if index == None || p.slots[index].step == c.step {
		return None
	}
	s := &p.slots[index]
	if s.key == None {
		p.filled++
	} else {
		c.slotOf[s.key] = None
	}
	s.key = c.key(layer, expert)
	s.guessed = guessed
	c.slotOf[s.key] = index
	p.renew(index, c.step)
	return index
}

// Evictable is how many experts Admit can still take for a layer in this step, or most if that is fewer.
func (c *Cache) Evictable(layer, most int) int {
	p := c.poolOf[layer]
	end := int32(len(p.slots) - 1)
	count := 0
	for i := p.slots[end].next; i != end && count < most && p.slots[i].step != c.step; i = p.slots[i].next {
		if !p.slots[i].loading {
			count++
		}
	}
	return count
}

// StartLoading keeps an admitted expert from use and from eviction until Landed.
func (c *Cache) StartLoading(layer int, expert int32) {
	s := &c.poolOf[layer].slots[c.Slot(layer, expert)]
	s.loading = true
	c.loading = append(c.loading, s)
}

// Landed says that every copy has ended.
func (c *Cache) Landed() {
	for _, s := range c.loading {
		s.loading = false
	}
	c.loading = c.loading[:0]
}

// oldest returns the least recently used slot that is not loading, or None.
func (p *pool) oldest() int32 {
	end := int32(len(p.slots) - 1)
	for i := p.slots[end].next; i != end; i = p.slots[i].next {
		if !p.slots[i].loading {
			return i
		}
	}
	return None
}

// renew makes a slot the most recently used.
func (p *pool) renew(index int32, step uint64) {
	s := &p.slots[index]
	p.slots[s.prev].next = s.next
	p.slots[s.next].prev = s.prev

	end := int32(len(p.slots) - 1)
	s.prev = p.slots[end].prev
	s.next = end
	s.step = step
	p.slots[s.prev].next = index
	p.slots[end].prev = index
}

// Drop empties a pool, whose memory is about to hold something else. It returns the keys of the experts that it held.
func (c *Cache) Drop(index int) (keys []int32) {
	p := c.pools[index]
	for i := range p.slots {
		if s := &p.slots[i]; s.key != None {
			keys = append(keys, s.key)
			c.slotOf[s.key] = None
			s.key = None
		}
	}
	p.filled = 0
	return keys
}

// Filled is the number of slots that hold an expert.
func (c *Cache) Filled() int {
	n := 0
	for _, p := range c.pools {
		n += p.filled
	}
	return n
}
