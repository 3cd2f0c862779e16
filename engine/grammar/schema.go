package grammar

import (
	"errors"
	"fmt"

	"shale/engine/jsontree"
	"shale/units"
)

// maxParts bounds the work on one schema, in values, properties and constants. Combined schemas can multiply.
const maxParts = 20_000

// compiler turns one JSON schema into rules. They may allow less than the schema does: properties come in its
// order, for one.
type compiler struct {
	root   *jsontree.Value
	strict bool // what cannot be enforced is an error
	err    error
	parts  int
	rules  map[string]*Rule // by the schemas that they stand for, which closes the circles of $ref
	syntax
}

func newCompiler(root *jsontree.Value, strict bool) *compiler {
	return &compiler{root: root, strict: strict, rules: map[string]*Rule{}, syntax: newSyntax()}
}

func (c *compiler) refuse(err error) {
	if c.strict && c.err == nil {
		c.err = err
	}
}

// spend reports whether the work may go on.
func (c *compiler) spend(parts int) bool {
	if c.parts += parts; c.parts > maxParts && c.err == nil {
		c.err = fmt.Errorf("it unfolds to more than %s parts", units.Count(maxParts))
	}
	return c.err == nil
}

func (c *compiler) finish(rule *Rule) (*Rule, error) {
	if c.err == nil && !prune(rule) {
		c.err = errors.New("no value fits it")
	}
	return rule, c.err
}

// cases calls visit for each way to fit a, with no $ref, allOf, anyOf or oneOf left to follow.
func (c *compiler) cases(a all, visit func(all)) {
	if a = c.open(a); !c.spend(1 + len(a)/4) {
		return
	}
	branches, split := a.branches()
	if !split {
		visit(a)
	}
	for _, branch := range branches {
		c.cases(branch, visit)
	}
}

func (c *compiler) value(a all) *Rule {
	var key []byte
	for _, t := range a {
		key = fmt.Appendf(key, "%p", t.schema)
	}
	if rule, known := c.rules[string(key)]; known {
		return rule
	}
	rule := Choice()
	c.rules[string(key)] = rule
	c.cases(a, func(a all) { rule.parts = append(rule.parts, c.plain(a, anyKind)) })
	return rule
}

// plain is the values of the wanted kinds that fit one case.
func (c *compiler) plain(a all, wanted jsontree.Kind) *Rule {
	kinds, whole := c.kinds(a)
	kinds &= wanted
	rule := Choice()
	if values, listed := c.constants(a, kinds, whole); listed {
		for _, v := range values {
			rule.parts = append(rule.parts, Literal(v.String()))
		}
		return rule
	}
	add := func(kind jsontree.Kind, build func() *Rule) {
		if kinds&kind != 0 {
			rule.parts = append(rule.parts, build())
		}
	}
	add(jsontree.Null, func() *Rule { return Literal("null") })
	add(jsontree.Bool, func() *Rule { return Choice(Literal("true"), Literal("false")) })
	add(jsontree.Number, func() *Rule { return c.number(a, whole) })
	add(jsontree.String, func() *Rule { return c.text(a.counts("minLength", "maxLength")) })
	add(jsontree.Array, func() *Rule { return c.array(a) })
	add(jsontree.Object, func() *Rule { return c.object(a) })
	return rule
}

func (c *compiler) array(a all) *Rule {
	least, most := a.counts("minItems", "maxItems")
	fixed := 1 // the items up to here get a rule each
	for _, t := range a {
		first, _ := itemSchemas(t.schema)
		fixed = max(fixed, len(first))
	}
	if most != Unbounded {
		fixed = min(fixed, most)
	}
	if (most != Unbounded && most < least) || !c.spend(fixed) {
		return Choice()
	}
	if most == 0 {
		return Literal("[]")
	}
	item := func(i int) *Rule {
		var schemas all
		for _, t := range a {
			first, others := itemSchemas(t.schema)
			if i < len(first) {
				others = first[i]
			}
			schemas = schemas.with(others)
		}
		return c.value(schemas)
	}
	rest := Repeat(Sequence(c.comma, item(fixed)), max(0, least-fixed), max(Unbounded, most-fixed))
	for i := fixed - 1; i >= 0; i-- {
		if i == 0 {
			rest = Sequence(c.gap, item(i), rest)
		} else {
			rest = Sequence(c.comma, item(i), rest)
		}
		if i >= least {
			rest = Optional(rest)
		}
	}
	return Sequence(Literal("["), rest, c.gap, Literal("]"))
}

// itemSchemas returns the schemas of an array's first items and that of the others, in today's form or draft 7's.
func itemSchemas(schema *jsontree.Value) (first []*jsontree.Value, others *jsontree.Value) {
	if items := schema.Get("items"); items.Is(jsontree.Array) {
		return items.Items, schema.Get("additionalItems")
	}
	return schema.Get("prefixItems").List(), schema.Get("items")
}
