package grammar

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"shale/engine/jsontree"
)

const maxTerms = 128

// all is schemas that a value must fit at once. Without any, every value fits.
type all []term

type term struct {
	schema *jsontree.Value
	opened bool // the schemas of its $ref and allOf are in the list too
	chosen int  // how many of anyOf and oneOf were replaced by one of their branches
}

func (a all) with(schema *jsontree.Value) all {
	if schema == nil || slices.ContainsFunc(a, func(t term) bool { return t.schema == schema }) {
		return a
	}
	return append(slices.Clip(a), term{schema: schema})
}

// each returns a keyword's value in every schema that has it.
func (a all) each(keyword string) []*jsontree.Value {
	var values []*jsontree.Value
	for _, t := range a {
		if v := t.schema.Get(keyword); v != nil {
			values = append(values, v)
		}
	}
	return values
}

// open adds the schemas that $ref and allOf name.
func (c *compiler) open(a all) all {
	a = slices.Clone(a)
	for i := 0; i < len(a); i++ {
		if a[i].opened {
			continue
		}
		a[i].opened = true
		schema := a[i].schema
		c.check(schema)
		if ref := schema.Get("$ref"); ref != nil {
			a = a.with(c.resolve(ref.Text))
		}
		for _, part := range schema.Get("allOf").List() {
			if a = a.with(part); len(a) > maxTerms {
				c.err = fmt.Errorf("it combines more than %d schemas for one value", maxTerms)
				return nil
			}
		}
	}
	return a
}

// branches splits an opened list at its first anyOf or oneOf, if it has one.
func (a all) branches() (branches []all, split bool) {
	for i, t := range a {
		for n, keyword := range []string{"anyOf", "oneOf"} {
			if options := t.schema.Get(keyword); n >= t.chosen && options.Is(jsontree.Array) {
				rest := slices.Clone(a)
				rest[i].chosen = n + 1
				for _, option := range options.Items {
					branches = append(branches, rest.with(option))
				}
				return branches, true
			}
		}
	}
	return nil, false
}

func (c *compiler) check(schema *jsontree.Value) {
	if !schema.Is(jsontree.Object | jsontree.Bool) {
		c.refuse(errors.New("a schema in it is not an object"))
	}
	for _, keyword := range schema.Keys {
		switch keyword {
		case "not", "if", "contains", "dependencies", "dependentRequired", "dependentSchemas", "patternProperties",
			"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef":
			c.refuse(fmt.Errorf("it uses %q", keyword))
		}
	}
}

// resolve follows a JSON pointer within the schema. Nothing is ever fetched.
func (c *compiler) resolve(ref string) *jsontree.Value {
	at := c.root
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		at = nil
	}
	for _, step := range steps[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(at.List()) {
			at = at.Items[i]
		} else {
			at = at.Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		}
	}
	if at == nil {
		c.refuse(fmt.Errorf("its $ref %q points to nothing within it", ref))
	}
	return at
}

const anyKind = jsontree.Object<<1 - 1

// kinds returns the types that all schemas allow, and whether numbers must be whole.
func (c *compiler) kinds(a all) (kinds jsontree.Kind, whole bool) {
	kinds = anyKind
	for _, t := range a {
		if t.schema.Is(jsontree.Bool) && t.schema.Text == "false" {
			return 0, false
		}
		names := t.schema.Get("type")
		if names == nil {
			continue
		}
		list := names.List()
		if list == nil {
			list = []*jsontree.Value{names}
		}
		var named jsontree.Kind
		for _, name := range list {
			named |= c.kindNamed(name.Text)
		}
		if nullable := t.schema.Get("nullable"); nullable != nil && nullable.Text == "true" { // OpenAPI's way
			named |= jsontree.Null
		}
		kinds &= named
		whole = whole || !slices.ContainsFunc(list, func(v *jsontree.Value) bool { return strings.EqualFold(v.Text, "number") })
	}
	// Whoever describes properties or items and names no type means an object or an array.
	if kinds == anyKind && len(a.each("enum"))+len(a.each("const")) == 0 {
		if len(a.each("properties")) > 0 {
			kinds = jsontree.Object
		} else if len(a.each("items")) > 0 {
			kinds = jsontree.Array
		}
	}
	return kinds, whole
}

func (c *compiler) kindNamed(name string) jsontree.Kind {
	switch strings.ToLower(name) { // Google's clients write capitals
	case "null":
		return jsontree.Null
	case "boolean":
		return jsontree.Bool
	case "integer", "number":
		return jsontree.Number
	case "string":
		return jsontree.String
	case "array":
		return jsontree.Array
	case "object":
		return jsontree.Object
	}
	c.refuse(fmt.Errorf("it names the unknown type %q", name))
	return anyKind
}

// constants returns the values of these kinds that every enum and const allows, if there is one.
func (c *compiler) constants(a all, kinds jsontree.Kind, whole bool) (values []*jsontree.Value, listed bool) {
	var lists [][]*jsontree.Value
	for _, v := range a.each("const") {
		lists = append(lists, []*jsontree.Value{v})
	}
	for _, v := range a.each("enum") {
		lists = append(lists, v.List())
	}
	if len(lists) == 0 {
		return nil, false
	}
	inLists := map[string]int{}
	for i, list := range lists {
		if !c.spend(len(list)) {
			return nil, true
		}
		for _, v := range list {
			if text := v.String(); inLists[text] == i {
				inLists[text]++
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(lists[0]), func(v *jsontree.Value) bool {
		return !v.Is(kinds) || inLists[v.String()] < len(lists) || !a.admit(v, whole)
	}), true
}

// admit reports whether a constant keeps the bounds on its size. What it holds is not looked at.
func (a all) admit(v *jsontree.Value, whole bool) bool {
	within := func(n int, leastKeyword, mostKeyword string) bool {
		least, most := a.counts(leastKeyword, mostKeyword)
		return n >= least && (most == Unbounded || n <= most)
	}
	switch {
	case v.Is(jsontree.String):
		return within(utf8.RuneCountInString(v.Text), "minLength", "maxLength")
	case v.Is(jsontree.Array):
		return within(len(v.Items), "minItems", "maxItems")
	case !v.Is(jsontree.Number):
		return true
	}
	n := exact(v)
	beyond := func(side int) func(bound) bool {
		return func(b bound) bool { return n.Cmp(b.value) == side || (b.exclusive && n.Cmp(b.value) == 0) }
	}
	return (!whole || n.IsInt()) && !slices.ContainsFunc(a.bounds("minimum", "exclusiveMinimum"), beyond(-1)) &&
		!slices.ContainsFunc(a.bounds("maximum", "exclusiveMaximum"), beyond(1))
}

// counts returns the tightest bounds that a pair of keywords such as minItems and maxItems sets.
func (a all) counts(leastKeyword, mostKeyword string) (least, most int) {
	count := func(v *jsontree.Value) (int, bool) {
		n, err := strconv.ParseFloat(v.Text, 64)
		return int(max(0, min(n, 1<<30))), err == nil && v.Is(jsontree.Number)
	}
	most = Unbounded
	for _, v := range a.each(leastKeyword) {
		if n, ok := count(v); ok {
			least = max(least, n)
		}
	}
	for _, v := range a.each(mostKeyword) {
		if n, ok := count(v); ok && (most == Unbounded || n < most) {
			most = n
		}
	}
	return least, most
}
