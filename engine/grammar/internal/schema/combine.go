package schema

import "shale/engine/jsontree"

var dependencyKeywords = []string{"dependencies", "dependentRequired", "dependentSchemas"}

// read returns the values that fit a schema.
func (c *compiler) read(schema *jsontree.Value) set {
	for _, keyword := range []string{"$dynamicRef", "$recursiveRef"} {
		if schema.Get(keyword) != nil {
			c.cannot("it uses %q", keyword)
		}
	}
	s := c.own(schema)
	if ref := schema.Get("$ref"); ref.Is(jsontree.String) {
		target := c.document.resolve(schema)
		if target == nil {
			c.cannot("its $ref %.80q points to nothing within it", ref.Text)
		}
		s = c.intersect(s, c.values(target))
	}
	for _, part := range schema.Get("allOf").List() {
		c.blame = "allOf"
		s = c.intersect(s, c.values(part))
	}
	if options := schema.Get("anyOf"); options.Is(jsontree.Array) {
		s = c.intersect(s, c.union(c.branches("anyOf", options, everything())...))
	}
	options := schema.Get("oneOf")
	switch {
	case !options.Is(jsontree.Array):
	case c.Rigor == Plain:
		s = c.intersect(s, c.union(c.branches("oneOf", options, everything())...))
	default:
		// The keywords beside it are often what keeps the branches apart.
		s = c.exactlyOne(c.branches("oneOf", options, s))
	}
	if c.Rigor == Plain {
		return s
	}
	if banned := schema.Get("not"); banned != nil {
		values := c.values(banned)
		c.blame = "not"
		s = c.subtract(s, values)
	}
	return c.depend(c.branch(s, schema), schema)
}

func (c *compiler) values(schema *jsontree.Value) set { return c.expand(c.node(schema)) }

func (c *compiler) branches(keyword string, options *jsontree.Value, within set) []set {
	c.meter.Spend(4 * len(options.Items))
	sets := make([]set, len(options.Items))
	for i, option := range options.Items {
		values := c.values(option)
		c.blame = keyword
		sets[i] = c.intersect(within, values)
	}
	return sets
}

// branch narrows s by if, then and else.
func (c *compiler) branch(s set, schema *jsontree.Value) set {
	if schema.Get("if") == nil {
		return s
	}
	test, then, otherwise := c.values(schema.Get("if")), c.values(schema.Get("then")), c.values(schema.Get("else"))
	c.blame = "if"
	return c.union(c.intersect(c.intersect(s, test), then), c.intersect(c.subtract(s, test), otherwise))
}

// depend narrows s by what the presence of a property demands.
func (c *compiler) depend(s set, schema *jsontree.Value) set {
	for _, keyword := range dependencyKeywords {
		dependencies := schema.Get(keyword)
		if !dependencies.Is(jsontree.Object) {
			continue
		}
		for i, name := range dependencies.Keys {
			with := objectWith(property{name: name, value: c.anything, required: true})
			demanded := everything()
			switch demand := dependencies.Items[i]; demand.Kind {
			case jsontree.Array:
				c.meter.Spend(4 * len(demand.Items))
				for _, other := range demand.Items {
					with.put(property{name: other.Text, value: c.anything, required: true})
				}
			default:
				demanded = c.values(demand)
			}
			c.blame = keyword
			either := everything()
			either.objects = c.intersect(set{objects: []*objectShape{with}}, demanded).objects
			either.objects = append(either.objects, objectWith(property{name: name, value: c.nothing}))
			s = c.intersect(s, either)
		}
	}
	return s
}

// applied returns the schemas that read expands along with this one.
func (c *compiler) applied(schema *jsontree.Value) []*node {
	c.meter.Spend(len(schema.Keys))
	var schemas []*jsontree.Value
	if schema.Get("$ref").Is(jsontree.String) {
		schemas = append(schemas, c.document.resolve(schema))
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		schemas = append(schemas, schema.Get(keyword).List()...)
	}
	for _, keyword := range []string{"not", "if", "then", "else", "propertyNames"} {
		schemas = append(schemas, schema.Get(keyword))
	}
	for _, keyword := range dependencyKeywords {
		if dependencies := schema.Get(keyword); dependencies.Is(jsontree.Object) {
			schemas = append(schemas, dependencies.Items...)
		}
	}
	c.meter.Spend(len(schemas))
	var nodes []*node
	for _, other := range schemas {
		if other.Is(jsontree.Object | jsontree.Bool) {
			nodes = append(nodes, c.node(other))
		}
	}
	return nodes
}
