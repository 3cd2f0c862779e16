package schema

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"shale/engine/grammar/internal/work"
	"shale/engine/jsontree"
)

const (
	maxDepth  = 1000 // of references and combinations within each other
	maxProbes = 12   // how many levels of a value a test for emptiness looks into
)

// node stands for a set of values that is worked out only when it is needed, so that schemas can refer to themselves.
// It is a schema, a conjunction, or the opposite of another node.
type node struct {
	id       int
	schema   *jsontree.Value
	operands []*node // of a conjunction, by id; none of them is one
	opposite *node
	blame    string // the keyword for which it was made, unless it is a schema

	set       *set // nil until it is expanded
	expanding bool
}

func (c *compiler) newNode(n node) *node {
	c.meter.Spend(6 + len(n.operands))
	c.nodeCount++
	n.id = c.nodeCount
	if n.schema == nil {
		n.blame = c.blame
	}
	return &n
}

func (c *compiler) known(s set) *node { return c.newNode(node{set: &s}) }

// node returns a schema's node. An absent schema allows anything.
func (c *compiler) node(schema *jsontree.Value) *node {
	switch {
	case schema.Is(jsontree.Bool) && schema.Text == "false":
		return c.nothing
	case schema == nil || schema.Is(jsontree.Bool) || (schema.Is(jsontree.Object) && len(schema.Keys) == 0):
		return c.anything
	case !schema.Is(jsontree.Object):
		c.cannot("a schema in it is not an object")
		return c.anything
	}
	if n := c.nodes[schema]; n != nil {
		return n
	}
	c.nodes[schema] = c.newNode(node{schema: schema})
	// All references to one schema share its node, so that a value is seen to be no different from itself.
	if c.onlyRefers(schema) && c.depth < maxDepth {
		if target := c.document.resolve(schema); target != nil {
			c.depth++
			c.nodes[schema] = c.node(target)
			c.depth--
		}
	}
	return c.nodes[schema]
}

func (c *compiler) onlyRefers(schema *jsontree.Value) bool {
	if !schema.Get("$ref").Is(jsontree.String) {
		return false
	}
	return c.document.legacy || !slices.ContainsFunc(schema.Keys, func(key string) bool {
		return key != "$ref" && key != "description" && key != "title" && key != "default"
	})
}

func (c *compiler) not(n *node) *node {
	if n.opposite == nil {
		n.opposite = c.newNode(node{opposite: n})
	}
	return n.opposite
}

func (n *node) factors() []*node {
	if n.operands != nil {
		return n.operands
	}
	return []*node{n}
}

func (c *compiler) and(a, b *node) *node {
	switch {
	case a == c.anything || b == c.nothing || a == b:
		return b
	case b == c.anything || a == c.nothing:
		return a
	}
	operands := slices.Concat(a.factors(), b.factors())
	c.meter.Spend(3 + len(operands))
	byID := func(a, b *node) int { return a.id - b.id }
	slices.SortFunc(operands, byID)
	operands = slices.Compact(operands)
	var key []byte
	for _, n := range operands {
		if n.opposite != nil {
			if _, both := slices.BinarySearchFunc(operands, n.opposite, byID); both {
				return c.nothing
			}
		}
		key = binary.AppendUvarint(key, uint64(n.id))
	}
	if c.conjunctions[string(key)] == nil {
		c.conjunctions[string(key)] = c.newNode(node{operands: operands})
	}
	return c.conjunctions[string(key)]
}

// expand returns a node's set. What the values of that hold is still nodes.
func (c *compiler) expand(n *node) set {
	switch {
	case n.set != nil:
		return *n.set
	case n.expanding:
		c.cannot(`its "$ref" leads in a circle`)
		return everything()
	case c.depth >= maxDepth:
		work.Stop(fmt.Errorf(`its "$ref" leads through more than %d schemas`, maxDepth))
	}
	c.meter.Spend(8)
	n.expanding = true
	c.depth++
	blame := c.blame
	c.blame = cmp.Or(n.blame, blame)
	s := everything()
	switch {
	case n.schema != nil:
		s = c.read(n.schema)
	case n.operands != nil:
		s = c.expandAll(n.operands)
	default:
		s = c.subtract(s, c.expand(n.opposite))
	}
	c.blame = cmp.Or(blame, c.blame)
	c.depth--
	n.expanding = false
	n.set = &s
	return s
}

// isNegation reports whether n was made by not.
func (n *node) isNegation() bool { return n.opposite != nil && n.opposite.id < n.id }

// expandAll takes negations last and by subtraction, which splits only the shapes that they touch.
func (c *compiler) expandAll(operands []*node) set {
	s := everything()
	for _, n := range operands {
		if !n.isNegation() {
			s = c.intersect(s, c.expand(n))
		}
	}
	for _, n := range operands {
		if n.isNegation() {
			s = c.subtract(s, c.expand(n.opposite))
		}
	}
	return s
}

// expandable reports whether n can be expanded without a node whose expansion is under way.
func (c *compiler) expandable(n *node, seen map[*node]bool) bool {
	if n.set != nil || seen[n] {
		return true
	}
	c.meter.Spend(4)
	seen[n] = true
	needs := n.operands
	if n.schema != nil {
		needs = c.applied(n.schema)
	} else if n.isNegation() {
		needs = []*node{n.opposite}
	}
	return !n.expanding && !slices.ContainsFunc(needs, func(other *node) bool { return !c.expandable(other, seen) })
}

// empty reports whether n is known to have no value. It only saves work: a shape that is empty all the same is
// dropped from the plan.
func (c *compiler) empty(n *node) bool {
	if n.set == nil && c.probes < maxProbes && c.expandable(n, map[*node]bool{}) {
		c.probes++
		c.expand(n)
		c.probes--
	}
	return n.set != nil && n.set.kinds() == 0
}
