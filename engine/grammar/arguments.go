package grammar

import "shale/engine/jsontree"

// A tool's schema is often not its caller's own, so the functions here pass over what they cannot enforce.

// Arguments is the JSON objects that fit a tool's schema.
func Arguments(schema *jsontree.Value) (*Rule, error) {
	c, rule := newCompiler(schema, false), Choice()
	c.cases(all{}.with(schema), func(a all) { rule.parts = append(rule.parts, c.plain(a, jsontree.Object)) })
	return c.finish(rule)
}

// TaggedArguments is a tool's arguments one after another, each wrapped by tag. A string stands without quotes and
// escapes: as any of text, or, where its length is bounded, as characters other than "<".
func TaggedArguments(schema *jsontree.Value, text *Rule, tag func(name string, value *Rule) *Rule) (*Rule, error) {
	c, rule := newCompiler(schema, false), Choice()
	c.cases(all{}.with(schema), func(a all) {
		fields := Sequence()
		for _, p := range c.properties(a) {
			value := Choice()
			c.cases(p.schemas, func(a all) {
				value.parts = append(value.parts, c.plain(a, anyKind&^jsontree.String), c.bareString(a, text))
			})
			field := tag(p.name, value)
			if !p.required {
				field = Optional(field)
			}
			fields.parts = append(fields.parts, field)
		}
		rule.parts = append(rule.parts, fields)
	})
	return c.finish(rule)
}

func (c *compiler) bareString(a all, text *Rule) *Rule {
	kinds, _ := c.kinds(a)
	values, listed := c.constants(a, kinds&jsontree.String, false)
	if listed || kinds&jsontree.String == 0 {
		rule := Choice()
		for _, v := range values {
			rule.parts = append(rule.parts, Literal(v.Text))
		}
		return rule
	}
	if least, most := a.counts("minLength", "maxLength"); least > 0 || most != Unbounded {
		character := Choice(span(0, 0x7F, "<"), c.wide)
		if most == Unbounded {
			return Sequence(Repeat(character, least, least), text)
		}
		return Repeat(character, least, most)
	}
	return text
}

// ArgumentKinds returns the types that each of a tool's named arguments may have.
func ArgumentKinds(schema *jsontree.Value) map[string]jsontree.Kind {
	c, byName := newCompiler(schema, false), map[string]jsontree.Kind{}
	c.cases(all{}.with(schema), func(a all) {
		for _, p := range c.properties(a) {
			c.cases(p.schemas, func(a all) {
				kinds, whole := c.kinds(a)
				values, listed := c.constants(a, kinds, whole)
				if !listed {
					byName[p.name] |= kinds
				}
				for _, v := range values {
					byName[p.name] |= v.Kind
				}
			})
		}
	})
	return byName
}
