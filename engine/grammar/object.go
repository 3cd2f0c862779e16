package grammar

import (
	"maps"
	"slices"
	"unicode/utf8"

	"shale/engine/jsontree"
)

type property struct {
	name     string
	required bool
	schemas  all
}

// properties returns those that one case describes or requires, in the order of their first mention.
func (c *compiler) properties(a all) []property {
	var list []property
	places := map[string]int{}
	place := func(name string) int {
		if _, known := places[name]; !known {
			places[name], list = len(list), append(list, property{name: name})
		}
		return places[name]
	}
	for _, described := range a.each("properties") {
		for _, name := range described.Keys {
			place(name)
		}
	}
	for _, required := range a.each("required") {
		for _, name := range required.List() {
			i := place(name.Text)
			list[i].required = true
		}
	}
	if !c.spend(len(list) * len(a)) {
		return nil
	}
	for _, t := range a {
		described, others := t.schema.Get("properties"), t.schema.Get("additionalProperties")
		for i, p := range list {
			schema := described.Get(p.name)
			if schema == nil {
				schema = others
			}
			list[i].schemas = p.schemas.with(schema)
		}
	}
	return list
}

func (c *compiler) object(a all) *Rule {
	properties := c.properties(a)
	// From the last property back: first is what may follow the brace, and later what may follow a member.
	first, later := Sequence(), Sequence()
	// A schema that describes properties and is silent on others gets no others: models would invent them.
	if others := a.each("additionalProperties"); len(others) > 0 || len(a.each("properties")) == 0 {
		var schemas all
		for _, schema := range others {
			schemas = schemas.with(schema)
		}
		if kinds, _ := c.kinds(schemas); kinds != 0 {
			names := make([]string, len(properties))
			for i, p := range properties {
				quoted := jsontree.Quote(p.name)
				names[i] = quoted[1 : len(quoted)-1]
			}
			member := Sequence(Literal(`"`), c.nameBut(names), c.colon, c.value(schemas))
			later = Repeat(Sequence(c.comma, member), 0, Unbounded)
			first = Optional(Sequence(c.gap, member, later))
		}
	}
	for _, p := range slices.Backward(properties) {
		from := Sequence(Literal(jsontree.Quote(p.name)), c.colon, c.value(p.schemas), later)
		if p.required {
			first, later = Sequence(c.gap, from), Sequence(c.comma, from)
		} else {
			first, later = Choice(Sequence(c.gap, from), first), Choice(Sequence(c.comma, from), later)
		}
	}
	return Sequence(Literal("{"), first, c.gap, Literal("}"))
}

// nameBut is the rest of a string, with its closing quote, that is none of names. It parts from them at a plain
// character, since an escape could spell one of them in another way.
func (c *compiler) nameBut(names []string) *Rule {
	rest := Sequence(Repeat(c.character, 0, Unbounded), Literal(`"`))
	if len(names) == 0 || !c.spend(1) {
		return rest
	}
	rule, taken, wide := Choice(), `"\`, true
	if !slices.Contains(names, "") {
		rule.parts = append(rule.parts, Literal(`"`))
	}
	tails := map[string][]string{}
	for _, name := range names {
		if _, size := utf8.DecodeRuneInString(name); size > 0 && name[0] != '\\' {
			tails[name[:size]] = append(tails[name[:size]], name[size:])
			taken, wide = taken+name[:1], wide && size == 1
		}
	}
	for _, head := range slices.Sorted(maps.Keys(tails)) {
		rule.parts = append(rule.parts, Sequence(Literal(head), c.nameBut(tails[head])))
	}
	if wide {
		rule.parts = append(rule.parts, Sequence(c.wide, rest))
	}
	rule.parts = append(rule.parts, Sequence(span(' ', 0x7F, taken), rest))
	return rule
}
